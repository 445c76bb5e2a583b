// SPDX-License-Identifier: LGPL-2.1-or-later
/* The results as Lua sees them: a table of values, or of text. */
#include <inttypes.h>
#include <stdio.h>

#include "agents/lua/vm.h"
#include "libutil/clock.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define DEFAULT_ROWS 20
#define ROW_BYTES 2048

static void drop_result(lua_State *L, int holder)
{
	struct opvm_result **result = lua_touserdata(L, holder);

	if (result)
		opvm_result_free(op_take(*result));
}

static int free_result(lua_State *L)
{
	drop_result(L, 1);
	return 0;
}

/* Pushes a userdata that holds it, in case an error is raised while it is in use. */
static const struct opvm_result *take_result(lua_State *L, struct oplua_vm *vm)
{
	struct opvm_result **result = lua_newuserdata(L, sizeof(void *));
	int status;

	*result = NULL;
	lua_newtable(L);
	lua_pushcfunction(L, free_result);
	lua_setfield(L, -2, "__gc");
	lua_setmetatable(L, -2);
	status = opvm_result(vm->profiler, result);
	if (status)
		luaL_error(L, "cannot get the result: %s", opvm_strerror(status));
	return *result;
}

static void set_count(lua_State *L, const char *key, uint64_t count)
{
#if LUA_VERSION_NUM >= 503
	lua_pushinteger(L, (lua_Integer)count);
#else
	lua_pushnumber(L, (lua_Number)count);
#endif
	lua_setfield(L, -2, key);
}

static void set_seconds(lua_State *L, const char *key, uint64_t ns)
{
	lua_pushnumber(L, (lua_Number)ns / OP_NS_PER_S);
	lua_setfield(L, -2, key);
}

static void set_text(lua_State *L, const char *key, const char *text)
{
	lua_pushstring(L, text);
	lua_setfield(L, -2, key);
}

static void push_entry(lua_State *L, const struct opvm_entry *entry)
{
	lua_newtable(L);
	set_text(L, "name", entry->name);
	if (entry->file) {
		set_text(L, "file", entry->file);
		set_count(L, "line", entry->line);
	}
	set_count(L, "calls", entry->calls);
	set_count(L, "tail_calls", entry->tail_calls);
	set_count(L, "samples", entry->samples);
	set_seconds(L, "seconds", entry->ns);
	set_count(L, "total_samples", entry->total_samples);
	set_seconds(L, "total_seconds", entry->total_ns);
	lua_newtable(L);
	for (size_t i = 0; i < entry->n_places; i++) {
		if (!entry->places[i]->line)
			continue;
		lua_pushinteger(L, (lua_Integer)entry->places[i]->samples);
		lua_rawseti(L, -2, (int)entry->places[i]->line);
	}
	lua_setfield(L, -2, "lines");
}

int oplua_result(lua_State *L)
{
	const struct opvm_result *result = take_result(L, oplua_check_vm(L));
	int holder = lua_gettop(L);

	lua_newtable(L);
	for (size_t i = 0; i < result->n_entries; i++) {
		push_entry(L, result->entries[i]);
		lua_rawseti(L, -2, (int)i + 1);
	}
	set_count(L, "samples", result->samples);
	set_seconds(L, "seconds", result->ns);
	set_count(L, "calls", result->calls);
	set_count(L, "idle_samples", result->idle_samples);
	set_count(L, "lost_samples", result->lost_samples);
	set_count(L, "lost_calls", result->lost_calls);
	drop_result(L, holder);
	return 1;
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void write_row(struct op_buffer *row, const struct oplua_vm *vm,
		      const struct opvm_result *result, const struct opvm_entry *entry)
{
	if (vm->options.clock != OPVM_NO_SAMPLING)
		op_buffer_printf(row, "%7.2f %7.2f %9.3f %8" PRIu64 " ",
				 percent(entry->ns, result->ns),
				 percent(entry->total_ns, result->ns),
				 (double)entry->ns / OP_NS_PER_S, entry->samples);
	if (vm->options.count_calls)
		op_buffer_printf(row, "%11" PRIu64 " ", entry->calls);
	op_buffer_add_text(row, " ");
	op_add_printable(row, entry->name);
	if (entry->file) {
		op_buffer_add_text(row, " (");
		op_add_printable(row,
				 *entry->file == '[' ? entry->file : op_base_name(entry->file));
		op_buffer_printf(row, ":%" PRIu32 ")", entry->line);
	}
}

static void add_line(luaL_Buffer *text, struct op_buffer *line)
{
	luaL_addlstring(text, (char *)line->bytes, line->len);
	luaL_addchar(text, '\n');
	*line = op_buffer_over(line->bytes, line->capacity);
}

int oplua_report(lua_State *L)
{
	struct oplua_vm *vm = oplua_check_vm(L);
	lua_Number max_rows = luaL_optnumber(L, 1, DEFAULT_ROWS);
	const struct opvm_result *result = take_result(L, vm);
	char storage[ROW_BYTES];
	struct op_buffer line = op_buffer_over(storage, sizeof(storage));
	int holder = lua_gettop(L);
	luaL_Buffer text;
	size_t n_rows;

	luaL_buffinit(L, &text);
	op_buffer_printf(
		&line, "%s%s function",
		vm->options.clock == OPVM_NO_SAMPLING ? "" : " self % total %   seconds  samples ",
		vm->options.count_calls ? "      calls " : "");
	add_line(&text, &line);
	for (n_rows = 0; n_rows < result->n_entries && (lua_Number)n_rows < max_rows; n_rows++) {
		write_row(&line, vm, result, result->entries[n_rows]);
		add_line(&text, &line);
	}
	if (n_rows < result->n_entries) {
		op_buffer_printf(&line, "and %zu more", result->n_entries - n_rows);
		add_line(&text, &line);
	}
	if (result->lost_samples || result->lost_calls) {
		op_buffer_printf(&line, "%" PRIu64 " samples and %" PRIu64 " calls were lost",
				 result->lost_samples, result->lost_calls);
		add_line(&text, &line);
	}
	luaL_pushresult(&text);
	drop_result(L, holder);
	return 1;
}

int oplua_print(lua_State *L)
{
	oplua_report(L);
	fputs(lua_tostring(L, -1), stdout);
	fflush(stdout);
	return 0;
}
