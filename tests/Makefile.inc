# "make check" installs into stage/ and tests that, as a user would run it.
TEST_LIBS = $(LIBUTIL) $(CMOCKA_LIBS)

include tests/unit/Makefile.inc
include tests/fuzz/Makefile.inc

# Also writes run-tests, which runs the suites that it is given, or all of them.
.PHONY: stage-for-tests
stage-for-tests: all
	$(AM_V_at)$(MAKE) -s $(check_PROGRAMS)
	$(AM_V_at)rm -rf stage
	$(AM_V_at)$(MAKE) -s install DESTDIR='$(abs_builddir)/stage' >/dev/null
	$(AM_V_at)printf '%s\n' '#!/bin/sh' \
		'export OPSCOPE_PREFIX="$(abs_builddir)/stage$(prefix)" OPSCOPE_BUILD="$(abs_builddir)"' \
		'[ $$# -gt 0 ] || set -- "$(abs_srcdir)"/tests/*.bats $(filter %_test,$(check_PROGRAMS))' \
		'exec "$(abs_srcdir)/tests/run" "$$@"' >run-tests
	$(AM_V_at)chmod +x run-tests

check-local: stage-for-tests
	$(AM_V_at)./run-tests $$ONLY

clean-local:
	rm -rf stage run-tests

# What the tests have downloaded or cross-built, and the linters' cache.
distclean-local:
	rm -rf chdb-* guest mypy speedscope-*

EXTRA_DIST += tests/faults tests/fixtures tests/guest tests/install tests/run tests/viewer \
	tests/workloads $(wildcard $(addprefix $(srcdir)/tests/,*.bash *.bats tools/*.js tools/*.py))

dist-hook:
	find '$(distdir)' -name __pycache__ -prune -exec rm -r {} +
