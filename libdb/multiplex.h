// SPDX-License-Identifier: LGPL-2.1-or-later
/* Weights of events that had a counter for only part of the time. */
#pragma once

#include "libdb/segment.h"

/*
 * Counters of a segment that adds up others with different shares: its first column before and
 * after each was scaled. They outrank its times.
 */
#define ODB_WEIGHT_TAKEN "weight_taken"
#define ODB_WEIGHT_SCALED "weight_scaled"

/* By how much the first column of @metric must be scaled up; 1 if it always had a counter. */
double odb_multiplex_factor(const struct odb_segment *segment, uint32_t metric);

static inline uint64_t odb_scale_weight(uint64_t weight, double factor)
{
	return factor == 1 ? weight : (uint64_t)OP_MIN((double)weight * factor + 0.5, 0x1p63);
}
