// SPDX-License-Identifier: GPL-2.0-or-later
/* What has become of the samples so far. */
#pragma once

#include <stdint.h>

#include "libdb/counters.h"
#include "libutil/buffer.h"
#include "libutil/error.h"

struct tally {
	uint64_t counts[ODB_N_COUNTS];
	uint64_t stored;
	uint64_t stacks; /* Of those, how many have a stack, and how many a complete one. */
	uint64_t complete_stacks;
};

/* Counts samples that will never be read. */
static inline void tally_lose(struct tally *tally, enum odb_count cause, uint64_t samples)
{
	tally->counts[ODB_COUNT_RECEIVED] += samples;
	tally->counts[cause] += samples;
}

/* @sign is 1 or -1. */
void tally_add(struct tally *sum, const struct tally *tally, int sign);

/* Writes "Key: value" lines on the samples, and on what this process has cost. */
void tally_describe(const struct tally *tally, uint64_t ring_bytes, struct op_buffer *out);

/* Warns of each kind of loss, with its remedy. */
void tally_warn(const struct tally *tally, const struct op_notices *notices);
