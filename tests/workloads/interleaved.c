// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Does 60, 30 and 10% of its work in three functions, in short turns of random length, so that the
 * shares hold even where the CPU's speed does not: interleaved [MILLISECONDS].
 */
#include <stdlib.h>

#include "spin.h"

static inline __attribute__((always_inline)) void work(unsigned steps)
{
	for (unsigned value = 1; steps; steps--) {
		value = value * 1664525 + 1013904223;
		__asm__ volatile("" : "+r"(value));
	}
}

static NOINLINE void sixty(unsigned steps)
{
	work(6 * steps);
}

static NOINLINE void thirty(unsigned steps)
{
	work(3 * steps);
}

static NOINLINE void ten(unsigned steps)
{
	work(steps);
}

static NOINLINE void take_turns(void)
{
	for (int turn = 0; turn < 8; turn++) {
		unsigned steps = 10000 + (unsigned)random() % 10000;

		sixty(steps);
		thirty(steps);
		ten(steps);
	}
}

int main(int argc, char **argv)
{
	double ms = argc > 1 ? strtod(argv[1], NULL) : 1000, end = cpu_ms() + ms;

	/* A guest's clock runs on while its host is busy, so also do a least amount of work. */
	for (unsigned long calls = 0; cpu_ms() < end || (double)calls < ms / 4; calls++)
		take_turns();
	return 0;
}
