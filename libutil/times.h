// SPDX-License-Identifier: LGPL-2.1-or-later
/* Durations and moments as people type and read them. A moment is in ns on CLOCK_REALTIME. */
#pragma once

#include "libutil/clock.h"
#include "libutil/error.h"

#define OP_NS_PER_MINUTE (60 * OP_NS_PER_S)
#define OP_NS_PER_HOUR (60 * OP_NS_PER_MINUTE)
#define OP_NS_PER_DAY (24 * OP_NS_PER_HOUR)

#define OP_TIME_TEXT_BYTES 40

/* Such as 250us, 1.5s, 1h30m or "2 weeks"; only 0 needs no unit. Errors name @what. */
OP_MUST_USE bool op_parse_duration(const char *what, const char *text, uint64_t *ret_ns,
				   struct op_error *err);
/* The same for the long times, where a bare number can only mean seconds. */
OP_MUST_USE bool op_parse_interval(const char *what, const char *text, uint64_t *ret_ns,
				   struct op_error *err);

enum op_moment_kind {
	OP_MOMENT_AGO,	       /* "10m", "2 hours ago", "now" */
	OP_MOMENT_TIME_OF_DAY, /* "03:15" */
	OP_MOMENT_DATE,	       /* ISO 8601, "@SECONDS", "today", "yesterday 03:15" */
};

struct op_moment {
	enum op_moment_kind kind;
	uint64_t ns;
};

/*
 * A moment without a zone is in local time. A time of day is the last such up to @day_end_ns, and
 * all else that needs the present takes @now_ns. One before 1970 is 0. Errors name @what.
 */
OP_MUST_USE bool op_parse_moment(const char *what, const char *text, uint64_t now_ns,
				 uint64_t day_end_ns, struct op_moment *ret, struct op_error *err);

/* These write what the parsers read, such as "1h30m" and "2026-03-14 03:12:00", and return @out. */
const char *op_format_interval(uint64_t ns, char out[static OP_TIME_TEXT_BYTES]);
const char *op_format_moment(uint64_t ns, char out[static OP_TIME_TEXT_BYTES]);

/* How far local time is ahead of UTC at that moment. */
int64_t op_zone_offset_ns(uint64_t ns);
