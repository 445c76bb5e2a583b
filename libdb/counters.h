// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The tallies that collectors keep beside their samples, and what each means to a user. For each
 * metric, stored samples plus every counter under ODB_DROPPED_PREFIX equal ODB_COUNT_RECEIVED.
 */
#pragma once

#include <stdbool.h>

enum odb_count {
	ODB_COUNT_RECEIVED,
	/* Dropped, and missed. */
	ODB_COUNT_RING_FULL,
	ODB_COUNT_HARDWARE,
	ODB_COUNT_MALFORMED,
	ODB_COUNT_STORE_FULL,
	ODB_COUNT_NO_MEMORY,
	ODB_COUNT_VM_BUFFER_FULL,
	ODB_COUNT_VM_UNTAKEN,
	/* Dropped on purpose. */
	ODB_COUNT_FILTERED,
	ODB_COUNT_IDLE,
	ODB_COUNT_DUPLICATE,
	/* Not samples that were dropped. */
	ODB_COUNT_NO_MAPPING,
	ODB_COUNT_THROTTLED,
	ODB_COUNT_SKIPPED,
	ODB_COUNT_RECORDS_LOST,
	ODB_COUNT_REFUSED,
	ODB_COUNT_TIME_ENABLED,
	ODB_COUNT_TIME_RUNNING,
	ODB_COUNT_DAMAGED,
	ODB_COUNT_CUT_SHORT,
	/* Of --wall. They are about a whole segment, and have no metric. */
	ODB_COUNT_WAITS,
	ODB_COUNT_WAITS_THINNED,
	ODB_COUNT_WAITS_DENIED,
	ODB_COUNT_SWITCHES_LOST,
	ODB_COUNT_TIME_LOST,
	ODB_N_COUNTS,
};

#define ODB_DROPPED_PREFIX "dropped."

struct odb_count_info {
	const char *name;    /* As stored. */
	const char *meaning; /* Completes "N ...", such as "samples were lost because ...". */
	const char *remedy;  /* What to change. NULL if a count above zero is nothing to warn of. */
};

const struct odb_count_info *odb_count_info(enum odb_count count);
/* ODB_N_COUNTS for a name that this release does not know. */
enum odb_count odb_count_find(const char *name);
