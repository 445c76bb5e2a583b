// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The stretch of real time that since: and until: select. Segments are taken whole or not at all.
 */
#pragma once

#include "libdb/model.h"
#include "libutil/times.h"

/* A zeroed one takes everything. */
struct pp_range {
	uint64_t since_ns;
	uint64_t until_ns; /* 0 for no end. */
	/* In a differential, where the other side starts: what that takes is left to it. Or 0. */
	uint64_t rival_since_ns;
};

/* Either text may be NULL. */
OP_MUST_USE bool pp_range_parse(struct pp_range *range, const char *since, const char *until,
				uint64_t now_ns, struct op_error *err);
/* Fails if the range ends before it starts. */
OP_MUST_USE bool pp_range_check(const struct pp_range *range, struct op_error *err);
/* If one of the two ends before the other starts, lets no segment be in both. */
void pp_range_separate(struct pp_range *a, struct pp_range *b);

static inline bool pp_range_is_set(const struct pp_range *range)
{
	return range->since_ns || range->until_ns;
}

#define PP_SLACK_DIVISOR 50

/* An overlap of no more than this, for the shorter of a segment and a range, does not count. */
uint64_t pp_range_slack(uint64_t length_ns);
/* fleet/scope.c has the same rule in SQL. */
bool pp_range_takes(const struct pp_range *range, struct odb_span span);
/* False only if no segment within @bounds could be taken. */
bool pp_range_may_take(const struct pp_range *range, struct odb_span bounds);

/* What a range has taken and left. Zero it, and add each segment. */
struct pp_coverage {
	struct odb_span span; /* Of those taken. */
	uint64_t recorded_ns; /* Their lengths together. */
	size_t n_taken;
	uint64_t before_ns, after_ns; /* Where the nearest others end and start; 0 if none does. */
};

void pp_coverage_take(struct pp_coverage *coverage, struct odb_span span);
void pp_coverage_leave(struct pp_coverage *coverage, const struct pp_range *range,
		       struct odb_span span);

/* The time in which anything was recorded, unless segments both overlap and leave gaps. */
uint64_t pp_coverage_recorded_ns(const struct pp_coverage *coverage);
/* Writes a length of time in whole seconds, unless it is shorter, and returns @out. */
const char *pp_format_length(uint64_t ns, char out[static OP_TIME_TEXT_BYTES]);

/* Tells what the segments that were taken really cover. */
void pp_coverage_report(const struct pp_coverage *coverage, const struct pp_range *range,
			const struct op_notices *notices);
/* Says where there are samples instead, and fails with OP_ERR_NOT_FOUND. */
OP_MUST_USE bool pp_coverage_fail(const struct pp_coverage *coverage, const struct pp_range *range,
				  struct op_error *err);
