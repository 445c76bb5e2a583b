# "make check" installs into stage/ and tests that, as a user would run it.
TEST_LIBS = libutil/libutil.la $(CMOCKA_LIBS)

include tests/unit/Makefile.inc

check-local: $(check_PROGRAMS)
	$(AM_V_at)rm -rf stage
	$(AM_V_at)$(MAKE) -s install DESTDIR='$(abs_builddir)/stage' >/dev/null
	$(AM_V_at)OPSCOPE_PREFIX='$(abs_builddir)/stage$(prefix)' OPSCOPE_BUILD='$(abs_builddir)' \
		'$(abs_srcdir)/tests/run' $${ONLY:-$(check_PROGRAMS) '$(abs_srcdir)'/tests/*.bats}

clean-local:
	rm -rf stage

EXTRA_DIST += tests/run tests/workloads $(wildcard $(srcdir)/tests/*.bats $(srcdir)/tests/*.bash)
