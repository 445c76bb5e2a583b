// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Works in short bursts between sleeps, and then without a break. A kernel that aims at a frequency
 * changes the period as it goes. Prints the bursts' share of the CPU time and of the page faults.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define N_BURSTS 200
#define BURST_PAGES 50
#define STEADY_PAGES (3 * N_BURSTS * BURST_PAGES)

static inline __attribute__((always_inline)) void fault_pages(int count)
{
	static volatile char page[1 << 16] __attribute__((aligned(1 << 16)));

	for (int i = 0; i < count; i++) {
		page[0] = 1;
		madvise((void *)page, sizeof(page), MADV_DONTNEED);
	}
}

NOINLINE void bursts(void)
{
	for (int i = 0; i < N_BURSTS; i++) {
		fault_pages(BURST_PAGES);
		spin_ms(0.5);
		usleep(2000);
	}
}

NOINLINE void steady(void)
{
	fault_pages(STEADY_PAGES);
	spin_ms(200);
}

int main(void)
{
	double start = cpu_ms(), middle;

	bursts();
	middle = cpu_ms();
	steady();
	printf("%.0f 25\n", 100 * (middle - start) / (cpu_ms() - start));
	return 0;
}
