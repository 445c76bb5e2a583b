// SPDX-License-Identifier: LGPL-2.1-or-later
/* The ways into a program that does not ask for the module: from oplua, and from optrace. */
#include "agents/lua/launch.h"

#include <stdlib.h>
#include <string.h>

#include "agents/lua/vm.h"

static const char *const variables[] = { OPLUA_INIT_VARIABLES };

static struct opvm_options take_options(void)
{
	struct opvm_options options = { .size = sizeof(options) };
	char *at = getenv(OPLUA_ENV_OPTIONS);

	if (at) {
		options.clock = strtoul(at, &at, 10);
		options.count_calls = (int)strtol(at, &at, 10);
		options.frequency_hz = strtoul(at, &at, 10);
	}
	unsetenv(OPLUA_ENV_OPTIONS);
	unsetenv(OPLUA_ENV_MODULES);
	return options;
}

static void restore_variables(lua_State *L)
{
	for (size_t i = 0; i < OP_COUNT(variables); i++) {
		const char *saved = lua_pushfstring(L, OPLUA_ENV_SAVED "%s", variables[i]);
		const char *value = getenv(saved);

		if (value)
			setenv(variables[i], value, 1);
		else
			unsetenv(variables[i]);
		unsetenv(saved);
		lua_pop(L, 1);
	}
}

/* As the interpreter would have. */
static void run_users_init(lua_State *L)
{
	const char *variable = variables[LUA_VERSION_NUM - 501], *init = getenv(variable);

	if (!init)
		init = getenv(variable = variables[0]);
	if (!init)
		return;
	if (*init == '@'
		    ? luaL_loadfile(L, init + 1)
		    : luaL_loadbuffer(L, init, strlen(init), lua_pushfstring(L, "=%s", variable)))
		lua_error(L);
	lua_call(L, 0, 0);
}

static lua_CFunction outermost_function(lua_State *L)
{
	lua_CFunction function = NULL;
	lua_Debug ar;

	for (int level = 0; lua_getstack(L, level, &ar) && lua_getinfo(L, "f", &ar); level++) {
		function = lua_tocfunction(L, -1);
		lua_pop(L, 1);
	}
	return function;
}

/* So that require() finds this copy, wherever it is installed. */
static void preload(lua_State *L)
{
	lua_getglobal(L, "package");
	lua_getfield(L, -1, "preload");
	lua_pushcfunction(L, luaopen_opscope);
	lua_setfield(L, -2, "opscope");
}

static int attach(lua_State *L)
{
	preload(L);
	return luaopen_opscope(L);
}

const char *opscope_attach(lua_State *L)
{
	struct oplua_vm *vm;

	if (!oplua_layout_measure())
		return "it is not the stock " LUA_VERSION;
	if (!lua_checkstack(L, 1))
		return "its stack is full";
	lua_pushcfunction(L, attach);
	if (lua_pcall(L, 0, 0, 0))
		lua_pop(L, 1);
	vm = oplua_vm_find(oplua_global_of(L));
	return vm && vm->is_traced ? NULL : "out of memory";
}

int opscope_launch(lua_State *L)
{
	struct opvm_options options = take_options();
	struct oplua_vm *vm;
	int status;

	restore_variables(L);
	vm = oplua_open(L);
	vm->interpreter = outermost_function(L);
	preload(L);
	status = oplua_start(vm, L, &options);
	vm->is_launched = !status;
	if (status && status != OPVM_ERR_SESSION && agent_lock()) {
		agent_warn("nothing is recorded: %s", opvm_strerror(status));
		agent_unlock();
	}
	/* The time so far is ours, not the script's. */
	opvm_sample(vm->profiler, NULL, 0);
	run_users_init(L);
	return 0;
}
