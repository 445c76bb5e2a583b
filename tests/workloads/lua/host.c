// SPDX-License-Identifier: GPL-2.0-or-later
/* Embeds Lua: "host SCRIPT [THREADS]" runs the script, in a state for each thread. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))
#define MAX_THREADS 8

static lua_State *main_thread_of(lua_State *L)
{
	lua_State *main_thread;

	lua_getglobal(L, "main_thread");
	main_thread = lua_tothread(L, -1);
	lua_pop(L, 1);
	return main_thread;
}

static KEPT void c_leaf(void)
{
	__asm__ volatile("");
}

static int c_burn(lua_State *L)
{
	for (volatile long left = (long)luaL_checknumber(L, 1); left > 0; left--)
		;
	return 0;
}

static int c_call(lua_State *L)
{
	lua_call(L, 0, 0);
	c_leaf();
	return 0;
}

static int c_catch(lua_State *L)
{
	lua_pcall(L, 0, 0, 0);
	c_leaf();
	return 0;
}

static int c_fail(lua_State *L)
{
	return luaL_error(L, "as asked");
}

/* As event loops do: calls back on the main thread, from within any coroutine. */
static int c_call_on_main(lua_State *L)
{
	lua_State *main_thread = main_thread_of(L);

	lua_xmove(L, main_thread, 1);
	lua_pcall(main_thread, 0, 0, 0);
	c_leaf();
	return 0;
}

/* Makes a coroutine that Lua code never sees, and resumes it until it ends. */
static int c_drive(lua_State *L)
{
	lua_State *coroutine = lua_newthread(L);
	int status;

	lua_pushvalue(L, 1);
	lua_xmove(L, coroutine, 1);
	do {
#if LUA_VERSION_NUM == 501
		status = lua_resume(coroutine, 0);
#elif LUA_VERSION_NUM < 504
		status = lua_resume(coroutine, L, 0);
#else
		status = lua_resume(coroutine, L, 0, &(int){ 0 });
#endif
		c_leaf();
	} while (status == LUA_YIELD);
	return 0;
}

static void *other_allocator(void *context, void *old, size_t old_bytes, size_t bytes)
{
	(void)context;
	(void)old_bytes;
	if (bytes)
		return realloc(old, bytes);
	free(old);
	return NULL;
}

static int c_change_allocator(lua_State *L)
{
	lua_setallocf(L, other_allocator, NULL);
	return 0;
}

static const luaL_Reg functions[] = {
	{ "burn", c_burn },
	{ "call", c_call },
	{ "catch", c_catch },
	{ "fail", c_fail },
	{ "drive", c_drive },
	{ "call_on_main", c_call_on_main },
	{ "change_allocator", c_change_allocator },
};

static void *run_script(void *path)
{
	static int n_started;
	lua_State *L = luaL_newstate();

	luaL_openlibs(L);
	for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++)
		lua_register(L, functions[i].name, functions[i].func);
	lua_pushthread(L);
	lua_setglobal(L, "main_thread");
	lua_pushinteger(L, __atomic_add_fetch(&n_started, 1, __ATOMIC_RELAXED));
	lua_setglobal(L, "number");
	if (luaL_dofile(L, path)) {
		fprintf(stderr, "%s\n", lua_tostring(L, -1));
		exit(1);
	}
	lua_close(L);
	return NULL;
}

int main(int argc, char **argv)
{
	long n_threads = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	pthread_t threads[MAX_THREADS];

	if (!n_threads)
		run_script(argv[1]);
	for (long i = 0; i < n_threads; i++)
		pthread_create(&threads[i], NULL, run_script, argv[1]);
	for (long i = 0; i < n_threads; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
