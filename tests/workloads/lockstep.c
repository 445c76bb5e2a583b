// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Goes through ten functions of equal length once in every period, in step with the wall clock or
 * with its own CPU time: lockstep wall|cpu PERIOD_NS MILLISECONDS.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#define SLOTS 10

static clockid_t clock_id;
static uint64_t period_ns;

static inline __attribute__((always_inline)) unsigned current_slot(void)
{
	struct timespec now;

	clock_gettime(clock_id, &now);
	return ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) % period_ns * SLOTS /
	       period_ns;
}

#define DEFINE_SLOT(n)                                                                             \
	static NOINLINE void slot_##n(void)                                                        \
	{                                                                                          \
		while (current_slot() == (n))                                                      \
			for (int i = 0; i < 5000; i++)                                             \
				NO_TAIL_CALL();                                                    \
	}

DEFINE_SLOT(0)
DEFINE_SLOT(1)
DEFINE_SLOT(2)
DEFINE_SLOT(3)
DEFINE_SLOT(4)
DEFINE_SLOT(5)
DEFINE_SLOT(6)
DEFINE_SLOT(7)
DEFINE_SLOT(8)
DEFINE_SLOT(9)

int main(int argc, char **argv)
{
	static void (*const slots[SLOTS])(void) = { slot_0, slot_1, slot_2, slot_3, slot_4,
						    slot_5, slot_6, slot_7, slot_8, slot_9 };

	if (argc != 4)
		return 2;
	clock_id = strcmp(argv[1], "cpu") != 0 ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
	period_ns = strtoull(argv[2], NULL, 10);
	for (double end = cpu_ms() + strtod(argv[3], NULL); cpu_ms() < end;)
		slots[current_slot()]();
	return 0;
}
