noinst_LTLIBRARIES += agents/vm/libvm.la
agents_vm_libvm_la_CFLAGS = $(AGENT_CFLAGS) -fvisibility=hidden
agents_vm_libvm_la_SOURCES = \
	agents/vm/code.c \
	agents/vm/helper.c \
	agents/vm/profiler.c \
	agents/vm/profiler.h \
	agents/vm/result.c \
	agents/vm/ring.h \
	agents/vm/sampler.c \
	agents/vm/session.c \
	agents/vm/tally.c \
	agents/vm/timer.c

agent_LTLIBRARIES += agents/vm/libopvm.la
agents_vm_libopvm_la_SOURCES = agents/vm/name.c
agents_vm_libopvm_la_CFLAGS = $(AGENT_CFLAGS)
agents_vm_libopvm_la_LIBADD = agents/vm/libvm.la agents/common/libagent.la
agents_vm_libopvm_la_LDFLAGS = $(AGENT_LINK_OPTIONS) -version-info 1:0:0 \
	-Wl,--version-script=$(srcdir)/agents/vm/opvm.map
include_HEADERS += agents/vm/opvm.h
pkgconfig_DATA += agents/vm/opvm.pc
EXTRA_DIST += agents/vm/opvm.map
