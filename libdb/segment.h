// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * One segment in memory, read from a live or a sealed file. It is a snapshot that owns all it
 * points to, and any number of threads may read it. Every number in it that refers to something is
 * in range, and no string is NULL.
 */
#pragma once

#include <stddef.h>

#include "libdb/model.h"
#include "libutil/arena.h"
#include "libutil/error.h"
#include "libutil/hash.h"

/* One image's database under one metric. Its rows are distinct. */
struct odb_table {
	uint32_t image;
	uint32_t metric;
	size_t n_rows;
	struct odb_row *rows;
	uint64_t *values; /* The metric's n_columns for each row in turn. */
};

/* A node in a third of the room: see ODB_READ_LINKS. */
struct odb_link {
	uint32_t parent;
	uint32_t frame;
};

/* Metrics, images, contexts, names and nodes are indexed by their numbers; [0] is a blank one. */
struct odb_segment {
	struct odb_origin origin;
	uint64_t end_ns; /* CLOCK_MONOTONIC; in a live segment, its writer's last update. */
	bool sealed;
	/* Parts of a live file that failed their check, as after a power loss, and were skipped. */
	uint64_t n_damaged;
	bool has_sums;		 /* See ODB_READ_SUMS. */
	bool has_timeline;	 /* See timeline.h. */
	bool has_unknown_blocks; /* A later release wrote it: sealing it here would drop them. */

	struct odb_metric *metrics;
	struct odb_image *images;
	struct odb_context *contexts;
	struct odb_name *names;
	struct odb_node *nodes;
	size_t n_metrics, n_images, n_contexts, n_names, n_nodes; /* Each counts [0]. */
	/* Instead of @nodes, which is then NULL. Each frame is used, and some may be equal. */
	struct odb_link *links;
	struct odb_frame *frames;
	size_t n_frames;

	struct odb_ratio *ratios;
	struct odb_counter *counters;
	struct odb_table *tables;
	size_t n_ratios, n_counters, n_tables;

	struct op_arena arena;
};

enum odb_read_flag {
	/*
	 * Saves reading the nodes. Each row's caller is then just the root of its stack: only
	 * ODB_NODE_ROOT or ODB_NODE_TRUNCATED. Rows may then repeat.
	 */
	ODB_READ_NO_CALLERS = 1 << 0,
	/* Only what the segment defines, and its counters. */
	ODB_READ_NO_SAMPLES = 1 << 1,
	/* Leaves odb_close_calls() to the caller. */
	ODB_READ_OPEN_CALLS = 1 << 2,
	/*
	 * Rows that are derived keep their places from one reading to the next, even if they are 0.
	 */
	ODB_READ_STABLE = 1 << 3,
	/* Gives the nodes as @links to shared @frames. Such a segment cannot be written. */
	ODB_READ_LINKS = 1 << 4,
	/* With ODB_READ_NO_CALLERS: large tables of samples may have their equal rows added up. */
	ODB_READ_SUMS = 1 << 5,
};

/*
 * These fail with OP_ERR_CORRUPT or OP_ERR_VERSION for a bad file. A writer may be at work on the
 * file meanwhile; it is not held up.
 */
OP_MUST_USE bool odb_segment_read(int fd, unsigned flags, struct odb_segment **ret,
				  struct op_error *err);
OP_MUST_USE bool odb_segment_parse(const void *bytes, size_t len, unsigned flags,
				   struct odb_segment **ret, struct op_error *err);
void odb_segment_destroy(struct odb_segment *segment); /* Accepts NULL. */

static inline void odb_drop_segment(struct odb_segment **segment)
{
	odb_segment_destroy(*segment);
}

/* A key for a map of frames. An even one stands for this frame alone; an odd one is a hash. */
static inline uint64_t odb_frame_key(struct odb_frame frame)
{
	const unsigned offset_bits = 40;
	const uint64_t image = (uint64_t)frame.image << 1 | (frame.flags & ODB_FRAME_RETURN);

	if (!frame.detail && frame.flags <= ODB_FRAME_RETURN && !(frame.offset >> offset_bits) &&
	    !(image >> (63 - offset_bits)))
		return (image << offset_bits | frame.offset) << 1;
	return op_hash_mix(op_hash_mix(image, frame.detail), frame.offset) | 1;
}

/* The real time that it covers, as the clock was set when it started. */
struct odb_span odb_segment_span(const struct odb_segment *segment);

/* The value of a counter, or 0. */
uint64_t odb_segment_counter(const struct odb_segment *segment, uint32_t metric, const char *name);

/* Writes the sealed form of @segment to @fd. It must have been read with its callers. */
OP_MUST_USE bool odb_segment_write(const struct odb_segment *segment, int fd, struct op_error *err);
/* The same, with the timeline of the file @from, which @segment was read from. */
OP_MUST_USE bool odb_segment_write_with_timeline(const struct odb_segment *segment, int from,
						 int fd, struct op_error *err);
