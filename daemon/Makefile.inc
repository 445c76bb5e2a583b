# The collector, which operf shares with the daemon.
noinst_LIBRARIES += daemon/libcollector.a
LIBCOLLECTOR = daemon/libcollector.a $(LIBCONTROL) $(LIBIMAGE) $(LIBEVENTS) $(LIBJIT)
daemon_libcollector_a_SOURCES = \
	daemon/attribute.c \
	daemon/attribute.h \
	daemon/attribute_time.c \
	daemon/attribute_time.h \
	daemon/attrs.c \
	daemon/attrs.h \
	daemon/batch.c \
	daemon/batch.h \
	daemon/bpf.c \
	daemon/bpf.h \
	daemon/cgroups.c \
	daemon/cgroups.h \
	daemon/code.c \
	daemon/code.h \
	daemon/collector.c \
	daemon/collector.h \
	daemon/counters.c \
	daemon/counters.h \
	daemon/drain.c \
	daemon/drain.h \
	daemon/epochs.c \
	daemon/epochs.h \
	daemon/feeds.c \
	daemon/feeds.h \
	daemon/files.c \
	daemon/files.h \
	daemon/jit_convert.c \
	daemon/jit_convert.h \
	daemon/jit_files.c \
	daemon/jit_files.h \
	daemon/jit_follow.c \
	daemon/jit_follow.h \
	daemon/jit_recent.c \
	daemon/jit_recent.h \
	daemon/jit_sites.c \
	daemon/jit_sites.h \
	daemon/jits.c \
	daemon/jits.h \
	daemon/kallsyms.c \
	daemon/kallsyms.h \
	daemon/keeper.c \
	daemon/keeper.h \
	daemon/kernel.c \
	daemon/kernel.h \
	daemon/log.c \
	daemon/log.h \
	daemon/lookahead.c \
	daemon/lookahead.h \
	daemon/maps.c \
	daemon/maps.h \
	daemon/pace.c \
	daemon/pace.h \
	daemon/peek.c \
	daemon/peek.h \
	daemon/plan.c \
	daemon/plan.h \
	daemon/procfs.c \
	daemon/procfs.h \
	daemon/quota.c \
	daemon/quota.h \
	daemon/reach.c \
	daemon/reach.h \
	daemon/record.c \
	daemon/record.h \
	daemon/retention.c \
	daemon/retention.h \
	daemon/rights.c \
	daemon/rights.h \
	daemon/ring.c \
	daemon/ring.h \
	daemon/store.c \
	daemon/store.h \
	daemon/switches.c \
	daemon/switches.h \
	daemon/tally.c \
	daemon/tally.h \
	daemon/tasks.c \
	daemon/tasks.h \
	daemon/tasks_apply.c \
	daemon/tasks_parts.h \
	daemon/tasks_read.c \
	daemon/thinned.c \
	daemon/thinned.h \
	daemon/upkeep.c \
	daemon/upkeep.h \
	daemon/waits.c \
	daemon/waits.h \
	daemon/worker.c \
	daemon/worker.h

bin_PROGRAMS += bin/oprofiled
bin_oprofiled_LDADD = $(LIBCOLLECTOR) $(LIBCLI)
bin_oprofiled_SOURCES = \
	daemon/oprofiled.c \
	daemon/server.c \
	daemon/server.h \
	daemon/premises.c \
	daemon/premises.h \
	daemon/service.c \
	daemon/service.h
