# The same targets have two drivers. Only scripts/fuzz builds the one that needs libFuzzer.
FUZZ_FILES = \
	daemon/server.c \
	opreport/memory.c \
	opreport/options.c \
	tests/fuzz/archive.c \
	tests/fuzz/cfi.c \
	tests/fuzz/control.c \
	tests/fuzz/daemonrc.c \
	tests/fuzz/events.c \
	tests/fuzz/fuzz.c \
	tests/fuzz/fuzz.h \
	tests/fuzz/image.c \
	tests/fuzz/jit.c \
	tests/fuzz/mend.c \
	tests/fuzz/names.c \
	tests/fuzz/oprofile.c \
	tests/fuzz/report.c \
	tests/fuzz/ring.c \
	tests/fuzz/spec.c \
	tests/fuzz/store.c \
	tests/fuzz/trace.c \
	tests/fuzz/unwind.c \
	tools/optrace/text_trace.c
FUZZ_LIBS = $(LIBFLEET) $(LIBREPORT) $(LIBCOLLECTOR)

check_PROGRAMS += tests/fuzz/replay
tests_fuzz_replay_SOURCES = tests/fuzz/replay.c $(FUZZ_FILES)
tests_fuzz_replay_LDADD = $(FUZZ_LIBS)

EXTRA_PROGRAMS = tests/fuzz/libfuzzer
tests_fuzz_libfuzzer_SOURCES = tests/fuzz/libfuzzer.c $(FUZZ_FILES)
tests_fuzz_libfuzzer_LDADD = $(FUZZ_LIBS)
tests_fuzz_libfuzzer_LDFLAGS = $(AM_LDFLAGS) -fsanitize=fuzzer

EXTRA_DIST += tests/fuzz/seeds.py tests/fuzz/segments.py $(wildcard $(srcdir)/tests/fuzz/regressions)
