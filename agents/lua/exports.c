// SPDX-License-Identifier: LGPL-2.1-or-later
/* Names functions after where the loaded modules have them. It calls no metamethod. */
#include <stdio.h>
#include <string.h>

#include "agents/lua/vm.h"
#include "libutil/text.h"

/* A module may be a huge table of data. */
#define MAX_FIELDS 20000
#define MAX_SEARCHERS 8

/* Other modules often have the standard functions too, and globals are often short for fields. */
enum rank {
	STANDARD,
	GLOBAL,
	MODULE,
	METHOD,
	NONE,
};

struct search {
	lua_State *L;
	int function;
	enum rank rank;
	char name[256];
};

static bool is_among(const char *word, size_t len, const char *words)
{
	for (const char *at = words; (at = memmem(at, strlen(at), word, len)) && len; at += len)
		if (at > words && at[-1] == ' ' && at[len] == ' ')
			return true;
	return false;
}

static bool is_standard(const char *module, size_t len)
{
	return is_among(module, len,
			" bit32 coroutine debug file io math os package string table utf8 ");
}

bool oplua_is_standard(const char *name)
{
	return is_standard(name, strcspn(name, ".:")) ||
	       is_among(
		       name, strlen(name),
		       " assert collectgarbage dofile error getfenv getmetatable ipairs load loadfile "
		       "loadstring next pairs pcall print rawequal rawget rawlen rawset require select "
		       "setfenv setmetatable tonumber tostring type unpack warn xpcall ");
}

/* The order of a table's fields differs from run to run, and the choice must not. */
static void offer(struct search *search, enum rank rank, const char *owner, const char *field)
{
	char name[sizeof(search->name)];

	if (rank == GLOBAL || !field)
		op_copy_text(name, sizeof(name), field ?: owner);
	else
		snprintf(name, sizeof(name), "%s%c%s", owner, rank == METHOD ? ':' : '.', field);
	if ((OP_COMPARE(rank, search->rank) ?: OP_COMPARE(strlen(name), strlen(search->name))
					    ?: strcmp(name, search->name)) >= 0)
		return;
	search->rank = rank;
	memcpy(search->name, name, sizeof(name));
}

/* Goes on to the next field that has a name, in the table at @table. Start with nil on top. */
static const char *next_field(lua_State *L, int table, size_t *n_seen)
{
	lua_settop(L, table + 1);
	while (++*n_seen <= MAX_FIELDS && lua_next(L, table)) {
		if (lua_type(L, -2) == LUA_TSTRING)
			return lua_tostring(L, -2);
		lua_pop(L, 1);
	}
	lua_settop(L, table);
	return NULL;
}

/* Where require() compiles a module. */
static void search_searchers(struct search *search, const char *field)
{
	char item[32];

	for (int i = 1; i <= MAX_SEARCHERS; i++) {
		lua_rawgeti(search->L, -1, i);
		snprintf(item, sizeof(item), "%.12s[%d]", field, i);
		if (lua_rawequal(search->L, -1, search->function))
			offer(search, STANDARD, "package", item);
		lua_pop(search->L, 1);
	}
}

/* In the table on top of the stack. With @index, also in its __index table. */
/* NOLINTNEXTLINE(misc-no-recursion): one level. */
static void search_table(struct search *search, enum rank rank, const char *owner, bool index)
{
	lua_State *L = search->L;
	int table = lua_gettop(L);
	const char *field;

	for (size_t n_seen = 0; (field = next_field(L, table, &n_seen));) {
		if (lua_rawequal(L, -1, search->function))
			offer(search, rank, owner, field);
		else if (index && lua_istable(L, -1) && !strcmp(field, "__index"))
			search_table(search, rank, owner, false);
		else if (lua_istable(L, -1) && !strcmp(owner, "package") &&
			 !strcmp(field, LUA_VERSION_NUM == 501 ? "loaders" : "searchers"))
			search_searchers(search, field);
	}
}

static void search_modules(struct search *search)
{
	lua_State *L = search->L;
	int loaded = lua_gettop(L);
	const char *module;

	for (size_t n_seen = 0; (module = next_field(L, loaded, &n_seen));) {
		enum rank rank = is_standard(module, strlen(module)) ? STANDARD : MODULE;

		if (lua_rawequal(L, -1, search->function))
			offer(search, MODULE, module, NULL);
		else if (lua_istable(L, -1))
			search_table(search, strcmp(module, "_G") ? rank : GLOBAL, module, false);
	}
}

/* C libraries keep the metatables of their classes in the registry, by name. */
bool oplua_find_export(lua_State *L, char *name, size_t capacity)
{
	struct search search = { .L = L, .function = lua_gettop(L), .rank = NONE };
	const char *key;

	lua_pushvalue(L, LUA_REGISTRYINDEX);
	for (size_t n_seen = 0; (key = next_field(L, search.function + 1, &n_seen));) {
		if (!lua_istable(L, -1))
			continue;
		if (!strcmp(key, "_LOADED"))
			search_modules(&search);
		else if (*key != '_')
			search_table(&search, METHOD, strcmp(key, "FILE*") ? key : "file", true);
	}
	lua_settop(L, search.function);
	op_copy_text(name, capacity, search.name);
	return search.rank != NONE;
}
