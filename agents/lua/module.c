// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * require "opscope". A bad argument raises an error; any other failure returns nil and a message.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agents/lua/vm.h"
#include "agents/vm/profiler.h"
#include "libutil/text.h"

#define DEFAULT_DEPTH 1024

static const char *const state_names[] = {
	[OPVM_INACTIVE] = "inactive", [OPVM_RUNNING] = "running", [OPVM_PAUSED] = "paused"
};

/* Its address is the key, in the registry, of the userdata that holds the state's VM. */
static char holder_key;

struct oplua_vm *oplua_check_vm(lua_State *L)
{
	struct oplua_vm **holder = lua_touserdata(L, lua_upvalueindex(1));

	if (!holder || !*holder)
		luaL_error(L, "the Lua state is being closed");
	return holder ? *holder : NULL;
}

static int finish(lua_State *L, struct oplua_vm *vm, const char *action, int status)
{
	const char *cause = strerror(errno);

	oplua_vm_set_standing(vm);
	if (!status) {
		lua_pushboolean(L, true);
		return 1;
	}
	lua_pushnil(L);
	if (status == OPVM_ERR_STATE)
		lua_pushfstring(L, "cannot %s: the profiler is %s", action,
				state_names[opvm_state(vm->profiler)]);
	else if (status == OPVM_ERR_SYSTEM || status == OPVM_ERR_SESSION)
		lua_pushfstring(L, "cannot %s: %s: %s", action, opvm_strerror(status), cause);
	else
		lua_pushfstring(L, "cannot %s: %s", action, opvm_strerror(status));
	return 2;
}

static bool check_flag(lua_State *L, const char *key)
{
	if (!lua_isboolean(L, -1))
		luaL_error(L, "the option \"%s\" must be true or false", key);
	return lua_toboolean(L, -1);
}

static uint32_t check_number(lua_State *L, const char *key, int max)
{
	lua_Number value = lua_tonumber(L, -1);

	if (!(value >= 1 && value <= max) || value != (int)value)
		luaL_error(L, "the option \"%s\" must be a whole number from 1 to %d", key, max);
	return (uint32_t)value;
}

/* Returns the session directory, or NULL. */
static const char *read_options(lua_State *L, struct opvm_options *options)
{
	bool samples = true, is_wall = false;
	const char *dir = NULL;

	luaL_checktype(L, 1, LUA_TTABLE);
	for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
		const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "?";

		if (!strcmp(key, "calls"))
			options->count_calls = check_flag(L, key);
		else if (!strcmp(key, "wall"))
			is_wall = check_flag(L, key);
		else if (!strcmp(key, "sample"))
			samples = check_flag(L, key);
		else if (!strcmp(key, "frequency"))
			options->frequency_hz = check_number(L, key, OPVM_MAX_FREQUENCY_HZ);
		else if (!strcmp(key, "depth"))
			options->max_depth = check_number(L, key, OPVM_MAX_DEPTH);
		else if (!strcmp(key, "dir") && lua_type(L, -1) == LUA_TSTRING)
			dir = lua_tostring(L, -1);
		else if (!strcmp(key, "dir"))
			luaL_error(L, "the option \"dir\" must be a string");
		else
			luaL_error(L, "unknown option \"%s\"; there are %s", key,
				   "calls, wall, sample, frequency, depth and dir");
	}
	options->clock = !samples ? OPVM_NO_SAMPLING : is_wall ? OPVM_WALL_TIME : OPVM_CPU_TIME;
	return dir;
}

int oplua_start(struct oplua_vm *vm, lua_State *L, const struct opvm_options *options)
{
	int status;

	vm->options = *options;
	vm->options.max_depth = options->max_depth ?: DEFAULT_DEPTH;
	free(vm->frames);
	vm->frames = calloc(vm->options.max_depth + 1, sizeof(*vm->frames));
	if (!vm->frames || !oplua_threads_follow(vm, L))
		return OPVM_ERR_MEMORY;
	if (options->clock == OPVM_WALL_TIME)
		oplua_calls_guard();
	status = opvm_start(vm->profiler, &vm->options);
	oplua_vm_set_standing(vm);
	return status;
}

static int resume(lua_State *L)
{
	struct oplua_vm *vm = oplua_check_vm(L);

	if (opvm_state(vm->profiler) == OPVM_PAUSED && !oplua_threads_follow(vm, L))
		return finish(L, vm, "resume", OPVM_ERR_MEMORY);
	return finish(L, vm, "resume", opvm_resume(vm->profiler));
}

static bool are_alike(const struct opvm_options *a, const struct opvm_options *b)
{
	return a->clock == b->clock && a->count_calls == b->count_calls &&
	       a->frequency_hz == b->frequency_hz && a->max_depth == b->max_depth;
}

/* Under oplua, a program that starts the profiler itself has chosen what is to be profiled. */
static void take_over(struct oplua_vm *vm)
{
	opvm_stop(vm->profiler);
	opvm_reset(vm->profiler);
	vm->is_launched = false;
}

static int start(lua_State *L)
{
	struct oplua_vm *vm = oplua_check_vm(L);
	struct opvm_options options = { .size = sizeof(options), .max_depth = DEFAULT_DEPTH };
	bool has_options = !lua_isnoneornil(L, 1);
	const char *dir = has_options ? read_options(L, &options) : NULL;
	enum opvm_state state;
	int status;

	if (vm->is_launched) {
		options = has_options ? options : vm->options;
		take_over(vm);
	}
	state = opvm_state(vm->profiler);
	if (state == OPVM_PAUSED && (!has_options || are_alike(&options, &vm->options)))
		return resume(L);
	if (state != OPVM_INACTIVE)
		return finish(L, vm,
			      state == OPVM_PAUSED ? "change options without a reset" : "start",
			      OPVM_ERR_STATE);
	status = dir ? vm_session_move(dir) : OPVM_OK;
	if (status == OPVM_ERR_STATE) {
		lua_pushnil(L);
		lua_pushliteral(L, "cannot start: another state's profiler uses another directory");
		return 2;
	}
	return finish(L, vm, "start", status ?: oplua_start(vm, L, &options));
}

static int stop(lua_State *L)
{
	struct oplua_vm *vm = oplua_check_vm(L);

	return finish(L, vm, "stop", opvm_stop(vm->profiler));
}

/* One that is running goes on from nothing. */
static int reset(lua_State *L)
{
	struct oplua_vm *vm = oplua_check_vm(L);
	bool was_running = !opvm_stop(vm->profiler);
	int status = opvm_reset(vm->profiler);

	oplua_functions_release(&vm->functions);
	if (!status && was_running)
		status = opvm_start(vm->profiler, &vm->options);
	return finish(L, vm, "reset", status);
}

static int get_state(lua_State *L)
{
	lua_pushstring(L, state_names[opvm_state(oplua_check_vm(L)->profiler)]);
	return 1;
}

static const luaL_Reg exports[] = {
	{ "start", start },	    { "stop", stop },	      { "resume", resume },
	{ "reset", reset },	    { "state", get_state },   { "result", oplua_result },
	{ "report", oplua_report }, { "print", oplua_print },
};

bool oplua_is_own(lua_CFunction function)
{
	for (size_t i = 0; i < OP_COUNT(exports); i++)
		if (function == exports[i].func)
			return true;
	return function == luaopen_opscope || function == opscope_launch;
}

static int close_vm(lua_State *L)
{
	struct oplua_vm **holder = lua_touserdata(L, 1);

	if (holder) {
		oplua_vm_destroy(*holder);
		*holder = NULL;
	}
	return 0;
}

static struct oplua_vm *push_holder(lua_State *L)
{
	struct oplua_vm **holder;

	lua_pushlightuserdata(L, &holder_key);
	lua_rawget(L, LUA_REGISTRYINDEX);
	holder = lua_touserdata(L, -1);
	if (holder)
		return *holder;
	lua_pop(L, 1);
	holder = lua_newuserdata(L, sizeof(void *));
	*holder = NULL;
	lua_newtable(L);
	lua_pushcfunction(L, close_vm);
	lua_setfield(L, -2, "__gc");
	lua_setmetatable(L, -2);
	lua_pushlightuserdata(L, &holder_key);
	lua_pushvalue(L, -2);
	lua_rawset(L, LUA_REGISTRYINDEX);
	oplua_hook_hide(L);
	*holder = oplua_vm_create(L);
	return *holder;
}

struct oplua_vm *oplua_open(lua_State *L)
{
	struct oplua_vm *vm;

#if LUA_VERSION_NUM > 501
	luaL_checkversion(L);
#endif
	if (!oplua_layout_measure())
		luaL_error(L, "opscope needs the stock " LUA_VERSION "; for LuaJIT, use operf");
	vm = push_holder(L);
	if (!vm)
		luaL_error(L, "opscope is out of memory, or the Lua state is being closed");
	lua_createtable(L, 0, OP_COUNT(exports));
	for (size_t i = 0; i < OP_COUNT(exports); i++) {
		lua_pushvalue(L, -2);
		lua_pushcclosure(L, exports[i].func, 1);
		lua_setfield(L, -2, exports[i].name);
	}
	lua_remove(L, -2);
	return vm;
}

int luaopen_opscope(lua_State *L)
{
	oplua_trace_start(oplua_open(L), L);
	return 1;
}
