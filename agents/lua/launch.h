// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * How oplua reaches into the stock interpreter: through LUA_INIT, so that its command line, and
 * with it "arg" and every message, stays as it is. The module then puts the environment back.
 */
#pragma once

/* The folder that has a folder for each version, with the module in it. */
#define OPLUA_ENV_MODULES "OPSCOPE_LUA_MODULES"
/* Three numbers: the opvm_clock, whether to count calls, and the frequency or 0. */
#define OPLUA_ENV_OPTIONS "OPSCOPE_LUA_OPTIONS"
/* Followed by the name of a variable that oplua has replaced, it has the user's value. */
#define OPLUA_ENV_SAVED "OPSCOPE_SAVED_"

/* From 5.2 on, the one with the version wins. The first is always replaced; the others if set. */
#define OPLUA_INIT_VARIABLES "LUA_INIT", "LUA_INIT_5_2", "LUA_INIT_5_3", "LUA_INIT_5_4"

#define OPLUA_INIT_CODE                                                                            \
	"local launch, why = package.loadlib(os.getenv('" OPLUA_ENV_MODULES "') .. '/' .. "        \
	"_VERSION:sub(5) .. '/opscope.so', 'opscope_launch') "                                     \
	"if not launch then io.stderr:write('oplua: there is no module for ', _VERSION, ': ', "    \
	"why, '\\n') os.exit(1) end launch()"
