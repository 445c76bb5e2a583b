// SPDX-License-Identifier: LGPL-2.1-or-later
/* Time in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define OP_NS_PER_US 1000ULL
#define OP_NS_PER_MS 1000000ULL
#define OP_NS_PER_S 1000000000ULL

static inline uint64_t op_timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * OP_NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline struct timespec op_ns_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / OP_NS_PER_S),
				  .tv_nsec = (long)(ns % OP_NS_PER_S) };
}

static inline uint64_t op_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return op_timespec_ns(now);
}

/* The clock of samples and epochs. */
static inline uint64_t op_now_ns(void)
{
	return op_clock_ns(CLOCK_MONOTONIC);
}
