# An agent links this with AGENT_LINK_OPTIONS, which give all of its code a heap of its own.
AGENT_LINK_OPTIONS = $(AM_LDFLAGS) -Wl,--gc-sections,-z,now,-z,nodelete \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=free,--wrap=strdup

noinst_LTLIBRARIES += agents/common/libagent.la
agents_common_libagent_la_CFLAGS = $(AGENT_CFLAGS) -fvisibility=hidden -ffunction-sections \
	-fdata-sections
agents_common_libagent_la_SOURCES = \
	agents/common/agent.h \
	agents/common/clock.c \
	agents/common/clock.h \
	agents/common/heap.c \
	agents/common/link.c \
	agents/common/modules.c \
	agents/common/modules.h \
	agents/common/process.c \
	agents/common/process.h \
	agents/common/protocol.h \
	agents/common/segment.c \
	libdb/calls.c \
	libdb/counters.c \
	libdb/definition.c \
	libdb/epoch.c \
	libdb/index.c \
	libdb/live.c \
	libdb/origin.c \
	libdb/space.c \
	libdb/writer.c \
	libdb/writer_rows.c \
	$(libutil_libutil_a_SOURCES) \
	$(libimage_libunwinder_a_SOURCES)
