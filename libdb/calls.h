// SPDX-License-Identifier: LGPL-2.1-or-later
/* Traced calls: their two metrics, and the records of their timeline. */
#pragma once

#include <string.h>

#include "libdb/segment.h"

#define ODB_METRIC_CALLS "CALLS"
#define ODB_METRIC_WALL_TIME "WALL_TIME"

/* The columns of a traced WALL_TIME. */
enum odb_call_column {
	ODB_CALL_SELF,
	ODB_CALL_COUNT,
	ODB_CALL_DURATION, /* Of all calls, with what they called. */
	ODB_CALL_LONGEST,
	ODB_N_CALL_COLUMNS,
	/*
	 * A live file has two more, from which readers finish the calls that are under way. Each is
	 * a time, or 0: when the call began, and since when it has been the innermost.
	 */
	ODB_CALL_ENTERED = ODB_N_CALL_COLUMNS,
	ODB_CALL_RESUMED,
	ODB_N_LIVE_CALL_COLUMNS,
};

extern const struct odb_metric odb_calls_metric;
extern const struct odb_metric odb_call_time_metric; /* With the live columns. */

static inline bool odb_metric_is_traced(const struct odb_metric *metric)
{
	return metric->n_columns >= ODB_N_CALL_COLUMNS &&
	       !strcmp(metric->columns[ODB_CALL_LONGEST].name, "longest");
}

/* Ends the calls that are under way at the segment's end, and drops the live columns. */
void odb_close_calls(struct odb_segment *segment);
