// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * CLOCK_MONOTONIC for one thread, at half the cost. Where the kernel itself trusts the CPU's cycle
 * counter, this reads that, and asks the kernel only every millisecond or so. It may step back by
 * some nanoseconds then. A zeroed one is ready for use.
 */
#pragma once

#include <stdint.h>

#include "libutil/compiler.h"

struct agent_clock {
	uint64_t ticks, ns;   /* When the kernel was last asked. */
	uint64_t valid_ticks; /* For how long that is good enough; 0 while the rate is unknown. */
	uint64_t ns_per_tick; /* Times 2^32. */
	uint64_t first_ticks, first_ns;
};

/* Looks at the machine. Until then, all clocks ask the kernel each time. */
void agent_clock_init(void);
/* These two are async-signal-safe. */
uint64_t agent_kernel_ns(void);
uint64_t agent_clock_sync(struct agent_clock *clock);

static inline uint64_t agent_ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

static inline uint64_t agent_clock_ns(struct agent_clock *clock)
{
	uint64_t ticks = clock->valid_ticks ? agent_ticks() - clock->ticks : 0;

	if (op_likely(ticks < clock->valid_ticks))
		return clock->ns + (ticks * clock->ns_per_tick >> 32);
	return agent_clock_sync(clock);
}
