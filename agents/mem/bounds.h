// SPDX-License-Identifier: LGPL-2.1-or-later
/* How far up a stack can be read, so that a wrong unwind rule cannot make the program crash. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libutil/compiler.h"

struct bounds {
	uint64_t low, high;		/* What is known of the thread's own stack. */
	uint64_t floor;			/* It is known not to reach below this. */
	uint64_t other_low, other_high; /* A coroutine's or a signal's. */
};

/* Asks the kernel. It may change errno. */
bool bounds_is_readable(uint64_t address, uint64_t bytes);

/* For the calling thread. */
void bounds_init(struct bounds *bounds);

/* Asks the kernel, unless @sp is on the thread's own stack. It may change errno. */
uint64_t bounds_probe(struct bounds *bounds, uint64_t sp, uint64_t wanted_bytes);

/* The end of what is known to be readable from @sp up; 0 if nothing is. */
static inline uint64_t bounds_end(const struct bounds *bounds, uint64_t sp)
{
	if (op_likely(sp >= bounds->low && sp < bounds->high))
		return bounds->high;
	return sp >= bounds->other_low && sp < bounds->other_high ? bounds->other_high : 0;
}
