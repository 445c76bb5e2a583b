// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Part of the tracer: loads the Lua module into each state of a program that links Lua as a shared
 * library, so that the program needs no change.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "agents/common/agent.h"

struct lua_State;
AGENT_EXPORT void luaL_openlibs(struct lua_State *L);

/* By the first function that each release has added. */
static const char *version_of(void *library)
{
	if (dlsym(library, "lua_newuserdatauv"))
		return "5.4";
	if (dlsym(library, "lua_rotate"))
		return "5.3";
	return dlsym(library, "lua_version") ? "5.2" : "5.1";
}

static void *handle_of(const void *address)
{
	Dl_info info;

	return dladdr(address, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* A plugin may have a Lua of its own, which only it can see. */
static void *find_original(const void *caller)
{
	void *plugin = handle_of(caller);
	void *original = plugin ? dlsym(plugin, "luaL_openlibs") : NULL;

	if (plugin)
		dlclose(plugin);
	return original && original != (void *)luaL_openlibs ? original
							     : dlsym(RTLD_NEXT, "luaL_openlibs");
}

/* Returns why it could not, or NULL. */
static const char *load_module(struct lua_State *L, void *original)
{
	void *library = handle_of(original), *module;
	const char *(*attach)(struct lua_State * L);
	char path[PATH_MAX];
	Dl_info tracer;

	if (!library || !dladdr(agent_name, &tracer))
		return "its library cannot be found";
	snprintf(path, sizeof(path), "%.*s../lua/%s/opscope.so",
		 (int)(strlen(tracer.dli_fname) - strlen(basename(tracer.dli_fname))),
		 tracer.dli_fname, version_of(library));
	dlclose(library);
	if (dlsym(RTLD_NEXT, "luaL_openlibs") != original)
		return "it was loaded with RTLD_LOCAL; require \"opscope\" there";
	module = dlopen(path, RTLD_NOW);
	attach = module ? dlsym(module, "opscope_attach") : NULL;
	return attach ? attach(L) : dlerror();
}

void luaL_openlibs(struct lua_State *L)
{
	void (*original)(struct lua_State * L) = find_original(__builtin_return_address(0));
	static bool has_warned;
	const char *why;
	int saved;

	if (original)
		original(L);
	saved = errno;
	why = original ? load_module(L, (void *)original) : "luaL_openlibs() cannot be found";
	if (why && agent_lock()) {
		if (!has_warned)
			agent_warn("Lua's calls are not traced: %s", why);
		has_warned = true;
		agent_unlock();
	}
	dlerror();
	errno = saved;
}
