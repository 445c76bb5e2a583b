# One module for each version of Lua, with libopvm inside. Lua's functions come from the host.
LUA_MODULE_SRC = \
	agents/lua/allocator.c \
	agents/lua/definitions.c \
	agents/lua/definitions.h \
	agents/lua/exports.c \
	agents/lua/fingerprints.c \
	agents/lua/functions.c \
	agents/lua/hooks.c \
	agents/lua/launch.c \
	agents/lua/launch.h \
	agents/lua/layout.c \
	agents/lua/layout.h \
	agents/lua/module.c \
	agents/lua/report.c \
	agents/lua/sample.c \
	agents/lua/slots.h \
	agents/lua/sources.c \
	agents/lua/threads.c \
	agents/lua/trace.c \
	agents/lua/vm.c \
	agents/lua/vm.h
LUA_MODULE_LINK = $(AGENT_LINK_OPTIONS) -module -avoid-version \
	-Wl,--version-script=$(srcdir)/agents/lua/opscope.map
EXTRA_DIST += agents/lua/opscope.map

if HAVE_LUA51
lua51dir = $(libdir)/lua/5.1
lua51_LTLIBRARIES = agents/lua/5.1/opscope.la
agents_lua_5_1_opscope_la_SOURCES = $(LUA_MODULE_SRC)
agents_lua_5_1_opscope_la_CFLAGS = $(AGENT_CFLAGS) -fvisibility=hidden $(LUA51_CFLAGS)
agents_lua_5_1_opscope_la_LDFLAGS = $(LUA_MODULE_LINK)
agents_lua_5_1_opscope_la_LIBADD = agents/vm/libvm.la agents/common/libagent.la
endif

if HAVE_LUA52
lua52dir = $(libdir)/lua/5.2
lua52_LTLIBRARIES = agents/lua/5.2/opscope.la
agents_lua_5_2_opscope_la_SOURCES = $(LUA_MODULE_SRC)
agents_lua_5_2_opscope_la_CFLAGS = $(AGENT_CFLAGS) -fvisibility=hidden $(LUA52_CFLAGS)
agents_lua_5_2_opscope_la_LDFLAGS = $(LUA_MODULE_LINK)
agents_lua_5_2_opscope_la_LIBADD = agents/vm/libvm.la agents/common/libagent.la
endif

if HAVE_LUA53
lua53dir = $(libdir)/lua/5.3
lua53_LTLIBRARIES = agents/lua/5.3/opscope.la
agents_lua_5_3_opscope_la_SOURCES = $(LUA_MODULE_SRC)
agents_lua_5_3_opscope_la_CFLAGS = $(AGENT_CFLAGS) -fvisibility=hidden $(LUA53_CFLAGS)
agents_lua_5_3_opscope_la_LDFLAGS = $(LUA_MODULE_LINK)
agents_lua_5_3_opscope_la_LIBADD = agents/vm/libvm.la agents/common/libagent.la
endif

if HAVE_LUA54
lua54dir = $(libdir)/lua/5.4
lua54_LTLIBRARIES = agents/lua/5.4/opscope.la
agents_lua_5_4_opscope_la_SOURCES = $(LUA_MODULE_SRC)
agents_lua_5_4_opscope_la_CFLAGS = $(AGENT_CFLAGS) -fvisibility=hidden $(LUA54_CFLAGS)
agents_lua_5_4_opscope_la_LDFLAGS = $(LUA_MODULE_LINK)
agents_lua_5_4_opscope_la_LIBADD = agents/vm/libvm.la agents/common/libagent.la
endif
