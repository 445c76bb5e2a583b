agent_LTLIBRARIES += agents/trace/liboptrace.la
agents_trace_liboptrace_la_SOURCES = \
	agents/common/dlclose.c \
	agents/common/exec.c \
	agents/common/exec.h \
	agents/common/jumps.c \
	agents/common/jumps.h \
	agents/common/landing.c \
	agents/common/original.h \
	agents/common/presence.c \
	agents/common/roots.c \
	agents/common/roots.h \
	agents/lua/embed.c \
	agents/trace/api.c \
	agents/trace/control.h \
	agents/trace/cost.c \
	agents/trace/hooks.c \
	agents/trace/hooks.h \
	agents/trace/jumps.c \
	agents/trace/lane.c \
	agents/trace/lane.h \
	agents/trace/paths.c \
	agents/trace/record.h \
	agents/trace/repair.c \
	agents/trace/scopes.h \
	agents/trace/tracer.c \
	agents/trace/tracer.h
agents_trace_liboptrace_la_CFLAGS = $(AGENT_CFLAGS) -fvisibility=hidden -fno-plt
agents_trace_liboptrace_la_LIBADD = agents/common/libagent.la
agents_trace_liboptrace_la_LDFLAGS = $(AGENT_LINK_OPTIONS) -module -avoid-version
include_HEADERS += agents/trace/optrace.h
pkgconfig_DATA += agents/trace/optrace.pc
