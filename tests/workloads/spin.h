// SPDX-License-Identifier: GPL-2.0-or-later
/* Burns a known amount of CPU time in the calling function, however busy the machine is. */
#pragma once

#include <time.h>

#define NOINLINE __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void spin_ms(double ms)
{
	double end = cpu_ms() + ms;
	unsigned value = 1;

	do {
		for (int i = 0; i < 200000; i++) {
			value = value * 1664525 + 1013904223;
			__asm__ volatile("" : "+r"(value));
		}
	} while (cpu_ms() < end);
}
