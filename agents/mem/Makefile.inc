agent_LTLIBRARIES += agents/mem/libopmem.la
agents_mem_libopmem_la_SOURCES = \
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
	agents/mem/bounds.c \
	agents/mem/bounds.h \
	agents/mem/gauge.c \
	agents/mem/gauge.h \
	agents/mem/hooks.h \
	agents/mem/hooks_cxx.c \
	agents/mem/hooks_descriptors.c \
	agents/mem/hooks_exit.c \
	agents/mem/hooks_heap.c \
	agents/mem/hooks_leaving.c \
	agents/mem/hooks_mappings.c \
	agents/mem/hooks_pool.c \
	agents/mem/lane.c \
	agents/mem/lane.h \
	agents/mem/ledger.c \
	agents/mem/ledger.h \
	agents/mem/next.c \
	agents/mem/next.h \
	agents/mem/ranges.c \
	agents/mem/ranges.h \
	agents/mem/record.c \
	agents/mem/record.h \
	agents/mem/rows.c \
	agents/mem/rows.h \
	agents/mem/sampler.c \
	agents/mem/sampler.h \
	agents/mem/settings.c \
	agents/mem/settings.h \
	agents/mem/spin.c \
	agents/mem/spin.h \
	agents/mem/start.c \
	agents/mem/table.c \
	agents/mem/table.h \
	agents/mem/walk.c \
	agents/mem/walk.h \
	agents/mem/walk_slow.c \
	agents/mem/walk_slow.h \
	libdb/blocks.c
# Exceptions pass through the hooks, and stacks are walked through them.
agents_mem_libopmem_la_CFLAGS = $(AGENT_CFLAGS) -fvisibility=hidden -fno-plt -fno-builtin-malloc \
	-fasynchronous-unwind-tables
agents_mem_libopmem_la_LIBADD = agents/common/libagent.la
agents_mem_libopmem_la_LDFLAGS = $(AGENT_LINK_OPTIONS) -module -avoid-version \
	-Wl,--wrap=mmap,--wrap=munmap
include_HEADERS += agents/mem/opmem.h
pkgconfig_DATA += agents/mem/opmem.pc
