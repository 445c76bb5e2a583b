// SPDX-License-Identifier: LGPL-2.1-or-later
/* Traced calls: their two metrics, and the records of their timeline. */
#pragma once

#include <string.h>

#include "libdb/segment.h"
#include "libutil/cursor.h"

#define ODB_METRIC_CALLS "CALLS"

/* The columns of a traced WALL_TIME. */
enum odb_call_column {
	ODB_CALL_SELF,
	ODB_CALL_COUNT,
	ODB_CALL_DURATION, /* Of the calls that were counted, with what they called. */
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

/* Of a row's calls; 0 if none was counted. Earlier releases added other calls to the duration. */
static inline uint64_t odb_mean_call_ns(const uint64_t *values)
{
	if (!values[ODB_CALL_COUNT])
		return 0;
	return OP_MIN(values[ODB_CALL_DURATION] / values[ODB_CALL_COUNT], values[ODB_CALL_LONGEST]);
}

/* Ends the calls that are under way at the segment's end, and drops the live columns. */
void odb_close_calls(struct odb_segment *segment);

/* The tracer's counters. It timed some calls of nothing, and all that it did only once. */
#define ODB_TRACER_TRIAL_CALLS "tracer.trial_calls"
#define ODB_TRACER_TRIAL_NS "tracer.trial_ns"
#define ODB_TRACER_SETUP_NS "tracer.setup_ns"
#define ODB_TRACER_REPAIRS "tracer.repairs"

/*
 * A record starts with twice the nanoseconds since the one before, plus 1 unless it is the exit of
 * the innermost call. A code then follows: one of these, or the node of a function that is entered,
 * whose parent is the call site or the root.
 */
enum odb_call_code {
	/* Ends all calls. The fields of odb_call_thread follow. */
	ODB_CALL_THREAD = 0,
	/* The node follows: of a call that began while nothing was recorded, and is not counted. */
	ODB_CALL_CONTINUED = 1,
};

/* What the following records belong to. All zeros say that the rest of the stream was lost. */
struct odb_call_thread {
	uint64_t time_ns; /* From which the next record counts. */
	uint64_t tgid;
	uint64_t tid;
	uint64_t context;
	uint64_t min_ns; /* Most shorter calls were left out; readers leave out the rest. */
};

#define ODB_MAX_CALL_RECORD_BYTES 64

/* These write at @at, and return the end. */
static inline uint8_t *odb_put_uleb(uint8_t *at, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		*at++ = (uint8_t)value | 0x80;
	*at++ = (uint8_t)value;
	return at;
}

static inline uint8_t *odb_put_entry(uint8_t *at, uint64_t after_ns, uint32_t node,
				     bool is_continued)
{
	at = odb_put_uleb(at, 2 * after_ns + 1);
	if (is_continued)
		*at++ = ODB_CALL_CONTINUED;
	return odb_put_uleb(at, node);
}

static inline uint8_t *odb_put_exit(uint8_t *at, uint64_t after_ns)
{
	return odb_put_uleb(at, 2 * after_ns);
}

uint8_t *odb_put_thread(uint8_t *at, uint64_t after_ns, const struct odb_call_thread *thread);

struct odb_call_record {
	enum {
		ODB_RECORD_ENTRY,
		ODB_RECORD_EXIT,
		ODB_RECORD_THREAD,
	} kind;
	uint64_t after_ns;
	uint64_t node; /* Not yet checked. */
	bool is_continued;
	struct odb_call_thread thread;
};

/* False at the end of @in, which has failed if that was within a record. */
bool odb_take_call_record(struct op_cursor *in, struct odb_call_record *ret);
