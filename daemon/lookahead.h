// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Drains with several threads. Most of a sample's cost is the walk of its stack, and that only
 * reads the collector's tables. So where much is waiting, threads share the rings out and walk
 * ahead, with the mappings as they were before the drain. Records are then handled in order by one
 * thread, which takes such a walk if the process's mappings are still those, and otherwise makes
 * its own.
 */
#pragma once

#include "daemon/record.h"
#include "libutil/buffer.h"

struct counters;
struct tasks;

struct early_walk {
	uint64_t position; /* Of the sample, in its ring. */
	struct sample sample;
	uint64_t maps_version;
	uint16_t record_bytes, capacity, n_frames;
	bool is_complete;
	struct unwind_frame frames[];
};

/* Those of one ring, in its order. A zeroed one is empty. */
struct early_walks {
	struct op_buffer bytes;
	size_t next;
};

void early_walks_release(struct early_walks *walks);
/* That of the sample at @position, valid for this drain, or NULL. Ask in the ring's order. */
const struct early_walk *early_walks_find(struct early_walks *walks, uint64_t position);

/*
 * Replaces each feed's early walks by those of its samples up to @until_ns, of at most @depth
 * frames; by none if one thread is enough. Returns the number of threads. It leaves the rings as
 * they were.
 */
size_t lookahead_run(const struct counters *counters, const struct tasks *tasks, size_t depth,
		     uint64_t until_ns);
