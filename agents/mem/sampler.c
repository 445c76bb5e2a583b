// SPDX-License-Identifier: LGPL-2.1-or-later
/* In integers: the program may not have libm, and may trap on floating-point exceptions. */
#include "agents/mem/sampler.h"

#include "libutil/hash.h"

/* Fixed-point numbers have this many bits after the point. */
#define POINT 31
#define ONE (1ULL << POINT)
#define LN_2 1488522236ULL

static uint32_t roll(uint64_t dice)
{
	return op_hash_mix(op_hash_mix(op_hash_mix(0, dice), 1), 2) >> 32;
}

/* Squaring a number doubles its logarithm, which brings out one bit of that. */
static uint64_t log_2(uint32_t value)
{
	unsigned whole = 31 - __builtin_clz(value);
	uint64_t rest = (uint64_t)value << (POINT - whole), log = whole;

	for (unsigned bit = 0; bit < POINT; bit++) {
		uint64_t carry;

		rest = rest * rest >> POINT;
		carry = rest >> (POINT + 1);
		log = 2 * log + carry;
		rest >>= carry;
	}
	return log;
}

uint64_t sampler_distance(uint64_t mean_bytes, uint64_t *random)
{
	uint64_t minus_log = (32 * ONE - log_2(roll(*random += 0x9e3779b97f4a7c15) | 1)) >> 5;

	return ((minus_log * LN_2 >> POINT) * mean_bytes >> (POINT - 5)) + 1;
}

/* (1 - exp(-x)) / x, for an x of at most 1. */
static uint64_t shortfall(uint64_t x)
{
	uint64_t sum = ONE;

	for (unsigned n = 13; n > 1; n--)
		sum = ONE - (x * sum >> POINT) / n;
	return sum;
}

uint64_t sampler_weight(uint64_t mean_bytes, uint64_t bytes, uint64_t dice)
{
	uint64_t x, missed, weight;
	unsigned halvings = 0;

	bytes = bytes ?: 1;
	if (bytes >= 24 * mean_bytes)
		return 1;
	if (bytes <= mean_bytes) {
		x = (bytes << POINT) / mean_bytes;
		weight = (mean_bytes << POINT) / bytes;
		/* In two parts, so that neither overflows. */
		weight += weight / shortfall(x) * (ONE - shortfall(x)) +
			  weight % shortfall(x) * (ONE - shortfall(x)) / shortfall(x);
		return (weight + roll(dice) % ONE) >> POINT;
	}
	for (x = (bytes << (POINT - 5)) / mean_bytes << 5; x > ONE; x /= 2)
		halvings++;
	for (missed = ONE - (x * shortfall(x) >> POINT); halvings; halvings--)
		missed = missed * missed >> POINT;
	return (ONE * ONE / (ONE - missed) + roll(dice) % ONE) >> POINT;
}
