# "make bench" installs into bench-stage/ and measures that. BENCH holds arguments for bench/run.py.
.PHONY: bench clean-bench
bench: all bench/mkweek bench/mkmaze bench/replay
	$(AM_V_at)rm -rf bench-stage
	$(AM_V_at)$(MAKE) -s install DESTDIR='$(abs_builddir)/bench-stage' >/dev/null
	$(AM_V_at)OPSCOPE_BUILD='$(abs_builddir)' python3 -B '$(abs_srcdir)/bench/run.py' \
		--bindir='$(abs_builddir)/bench-stage$(bindir)' $(BENCH)

check_PROGRAMS += bench/mkweek
bench_mkweek_LDADD = $(LIBPP)
check_PROGRAMS += bench/mkmaze
bench_mkmaze_LDADD = $(LIBDB) $(LIBIMAGE)

check_PROGRAMS += bench/replay
bench_replay_SOURCES = bench/replay.c bench/tape.c bench/tape.h
bench_replay_LDADD = $(LIBCOLLECTOR) $(LIBCLI)

clean-local: clean-bench
clean-bench:
	rm -rf bench-stage

EXTRA_DIST += bench/workloads $(wildcard $(srcdir)/bench/*.py)
