check_PROGRAMS += tests/unit/util_test
tests_unit_util_test_SOURCES = tests/unit/util_test.c tests/unit/unit.h
tests_unit_util_test_LDADD = $(TEST_LIBS)
