# These run inside other people's programs, which have no sanitizer's run-time library.
AGENT_CFLAGS = $(filter-out -fsanitize=% -fno-sanitize%,$(AM_CFLAGS))
agentdir = $(libdir)/oprofile
pkgconfigdir = $(libdir)/pkgconfig

include agents/common/Makefile.inc

agent_LTLIBRARIES = agents/jit/libopagent.la
agents_jit_libopagent_la_SOURCES = agents/jit/format.h agents/jit/opagent.c
agents_jit_libopagent_la_CFLAGS = $(AGENT_CFLAGS)
agents_jit_libopagent_la_LDFLAGS = $(AM_LDFLAGS) -version-info 1:0:0 \
	-Wl,--version-script=$(srcdir)/agents/jit/opagent.map
include_HEADERS = agents/jit/opagent.h
pkgconfig_DATA = agents/jit/opagent.pc
EXTRA_DIST += agents/jit/opagent.map

include agents/mem/Makefile.inc
include agents/trace/Makefile.inc

# It has libopagent inside, so that it is the one file to copy into a container.
if HAVE_JDK
agent_LTLIBRARIES += agents/jvmti/libjvmti_oprofile.la
agents_jvmti_libjvmti_oprofile_la_SOURCES = agents/jvmti/agent.c agents/jvmti/methods.c \
	agents/jvmti/methods.h agents/jit/opagent.c libutil/buffer.c libutil/array.c
agents_jvmti_libjvmti_oprofile_la_CPPFLAGS = $(AM_CPPFLAGS) $(JDK_CPPFLAGS)
agents_jvmti_libjvmti_oprofile_la_CFLAGS = $(AGENT_CFLAGS)
agents_jvmti_libjvmti_oprofile_la_LDFLAGS = $(AM_LDFLAGS) -module -avoid-version \
	-export-symbols-regex '^Agent_'
endif

include agents/vm/Makefile.inc
include agents/lua/Makefile.inc
