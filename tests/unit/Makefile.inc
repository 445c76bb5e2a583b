check_PROGRAMS += tests/unit/util_test
tests_unit_util_test_SOURCES = tests/unit/util_test.c tests/unit/unit.h
tests_unit_util_test_LDADD = $(TEST_LIBS)

check_PROGRAMS += tests/unit/times_test
tests_unit_times_test_SOURCES = tests/unit/times_test.c
tests_unit_times_test_LDADD = $(TEST_LIBS)

check_PROGRAMS += tests/unit/cfi_test
tests_unit_cfi_test_SOURCES = tests/unit/cfi_test.c
tests_unit_cfi_test_LDADD = $(LIBUNWINDER) $(DW_LIBS) $(ELF_LIBS) $(TEST_LIBS)

check_PROGRAMS += tests/unit/unwind_test
tests_unit_unwind_test_SOURCES = tests/unit/unwind_test.c tests/tools/space.c tests/tools/space.h \
	tests/tools/snapshot.c tests/tools/snapshot.h
tests_unit_unwind_test_LDADD = $(LIBIMAGE) $(TEST_LIBS)

# Programs that the bats files run.
check_PROGRAMS += tests/tools/stepper
tests_tools_stepper_SOURCES = tests/tools/stepper.c tests/tools/space.c tests/tools/space.h
tests_tools_stepper_LDADD = $(LIBIMAGE)

check_PROGRAMS += tests/tools/symbolize
tests_tools_symbolize_SOURCES = tests/tools/symbolize.c
tests_tools_symbolize_LDADD = $(LIBIMAGE)

check_PROGRAMS += tests/tools/mksession
tests_tools_mksession_SOURCES = tests/tools/mksession.c
tests_tools_mksession_LDADD = $(LIBDB) $(LIBUNWINDER)
check_PROGRAMS += tests/unit/image_test
tests_unit_image_test_SOURCES = tests/unit/image_test.c
tests_unit_image_test_LDADD = $(LIBIMAGE) $(TEST_LIBS)

check_PROGRAMS += tests/unit/db_test
tests_unit_db_test_SOURCES = tests/unit/db_test.c tests/unit/db_model.c tests/unit/db_model.h
tests_unit_db_test_LDADD = $(LIBDB) $(TEST_LIBS)

check_PROGRAMS += tests/unit/collector_test
tests_unit_collector_test_LDADD = $(LIBCOLLECTOR) $(TEST_LIBS)

check_PROGRAMS += tests/unit/epochs_test
tests_unit_epochs_test_LDADD = $(LIBCOLLECTOR) $(LIBPP) $(TEST_LIBS)
tests_unit_epochs_test_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=unlinkat,--wrap=renameat,--wrap=fsync,--wrap=fdatasync

check_PROGRAMS += tests/unit/events_test
tests_unit_events_test_SOURCES = tests/unit/events_test.c tests/unit/event_fixture.c \
	tests/unit/event_fixture.h
tests_unit_events_test_LDADD = $(LIBEVENTS) $(TEST_LIBS)

check_PROGRAMS += tests/unit/pmu_test
tests_unit_pmu_test_SOURCES = tests/unit/pmu_test.c tests/unit/event_fixture.c
tests_unit_pmu_test_LDADD = $(LIBEVENTS) $(TEST_LIBS)

check_PROGRAMS += tests/unit/hybrid_test
tests_unit_hybrid_test_SOURCES = tests/unit/hybrid_test.c
tests_unit_hybrid_test_LDADD = $(LIBEVENTS) $(TEST_LIBS)
tests_unit_hybrid_test_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=syscall

check_PROGRAMS += tests/unit/listing_test
tests_unit_listing_test_SOURCES = tests/unit/listing_test.c
tests_unit_listing_test_LDADD = $(LIBPP) $(TEST_LIBS)

check_PROGRAMS += tests/unit/names_test
tests_unit_names_test_SOURCES = tests/unit/names_test.c
tests_unit_names_test_LDADD = $(LIBPP) $(TEST_LIBS)

check_PROGRAMS += tests/unit/jit_test
tests_unit_jit_test_SOURCES = tests/unit/jit_test.c
tests_unit_jit_test_LDADD = $(LIBCOLLECTOR) $(TEST_LIBS)

check_PROGRAMS += tests/tools/jit_rows
tests_tools_jit_rows_SOURCES = tests/tools/jit_rows.c
tests_tools_jit_rows_LDADD = $(LIBDB) $(LIBCLI)
check_PROGRAMS += tests/unit/oprofile_test
tests_unit_oprofile_test_SOURCES = tests/unit/oprofile_test.c
tests_unit_oprofile_test_LDADD = $(LIBDB) $(TEST_LIBS)

check_PROGRAMS += tests/unit/blocks_test
tests_unit_blocks_test_SOURCES = tests/unit/blocks_test.c agents/mem/gauge.c agents/mem/sampler.c \
	agents/mem/spin.c
tests_unit_blocks_test_LDADD = $(TEST_LIBS) -lm

check_PROGRAMS += tests/unit/broker_test
tests_unit_broker_test_SOURCES = tests/unit/broker_test.c
tests_unit_broker_test_LDADD = $(LIBCOLLECTOR) $(TEST_LIBS)
EXTRA_DIST += tests/tools/find_leaks.py
