// SPDX-License-Identifier: GPL-2.0-or-later
/* What every unit test needs: cmocka, a seeded generator and a scratch directory. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libutil/clock.h"
#include "libutil/file.h"

/* Fails the test with the error's text. Needs a struct op_error named err. */
#define assert_ok(call)                                                                            \
	do {                                                                                       \
		if (!(call)) {                                                                     \
			fail_msg("%s: %s", #call, err.text);                                       \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

/* A new seed for each run, or $OPSCOPE_SEED. */
static inline uint64_t unit_seed(void)
{
	const char *given = getenv("OPSCOPE_SEED");
	uint64_t seed = given ? strtoull(given, NULL, 0) : op_clock_ns(CLOCK_REALTIME);

	printf("# OPSCOPE_SEED=%" PRIu64 "\n", seed);
	fflush(stdout);
	return seed;
}

static inline uint64_t unit_random(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
	value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
	return value ^ (value >> 31);
}

/* A set-up and tear-down pair: the test runs in an empty directory of its own. */
static inline int unit_enter_scratch(void **state)
{
	const char *tmp = getenv("TMPDIR");
	char *path;

	if (asprintf(&path, "%s/opscope-unit-XXXXXX", tmp ? tmp : "/tmp") < 0)
		return -1;
	*state = path;
	return mkdtemp(path) ? chdir(path) : -1;
}

static inline int unit_leave_scratch(void **state)
{
	struct op_error err;
	bool removed = !chdir("/") && op_remove_tree(AT_FDCWD, *state, &err);

	free(*state);
	return removed ? 0 : -1;
}

#define unit_scratch_test(test)                                                                    \
	cmocka_unit_test_setup_teardown(test, unit_enter_scratch, unit_leave_scratch)
