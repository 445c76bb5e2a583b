// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Private to libpp: one process's timeline of blocks, and the snapshots of its heap. It is replayed
 * from the file, so memory grows only with the blocks that are live at once.
 */
#pragma once

#include "libdb/timeline.h"
#include "libpp/allocations.h"
#include "libutil/map.h"

struct pp_block {
	enum odb_resource resource;
	bool is_freed;
	uint64_t address, bytes;
	uint64_t start_ns, end_ns; /* From the process's start. */
	uint32_t from, to;	   /* The stacks of its allocation and release, or 0. */
	uint32_t band, row;	   /* For the visitor to set. */
};

/* Returning false ends the replay, for want of memory. */
struct pp_block_visitor {
	bool (*begin)(void *context, struct pp_block *block);
	/* At last also for those never freed. May be NULL, which is faster. */
	bool (*end)(void *context, const struct pp_block *block);
	void *context;
};

struct pp_snapshot {
	size_t segment; /* In the source. */
	uint64_t time_ns;
};

struct pp_block_log {
	struct pp_profile *profile;
	struct odb_segment *segment; /* NULL if no process has a timeline or a snapshot. */
	uint64_t pid;
	uint64_t span_ns; /* After a replay, it covers every block. */
	bool is_partial;  /* Not every block of the heap was recorded. */
	struct odb_timeline timeline;
	struct pp_snapshot *snapshots; /* The oldest first. */
	size_t n_snapshots;
	size_t n_others; /* Processes that could have been chosen. */
	/* Private. */
	const char *name; /* Of the segment. */
	int fd;
	struct op_map places;
};

/*
 * Fills a zeroed @log, which must be closed even on failure. It takes the process @pid or, if that
 * is 0, the one with the most blocks that @spec selects. The profile needs PP_WANT_ALLOCATIONS.
 */
OP_MUST_USE bool pp_block_log_open(struct pp_block_log *log, struct pp_profile *profile,
				   const struct pp_spec *spec, uint64_t pid, struct op_error *err);
void pp_block_log_close(struct pp_block_log *log); /* Suits OP_SCOPED. */

/*
 * In the order of time. It changes only @span_ns, so copies of a log may be replayed in parallel.
 */
OP_MUST_USE bool pp_block_log_replay(struct pp_block_log *log,
				     const struct pp_block_visitor *visitor, struct op_error *err);
/* Its blocks only begin. */
OP_MUST_USE bool pp_block_log_replay_snapshot(struct pp_block_log *log, size_t index,
					      const struct pp_block_visitor *visitor,
					      struct op_error *err);

/* Goes through a stack's frames from the inside out. Set @node, and zero the rest. */
struct pp_log_walk {
	uint32_t node;
	uint32_t n_seen;
};

/* NULL at the end. It leaves out frames that the profile lacks. */
const struct pp_frame *pp_block_log_frame(const struct pp_block_log *log, struct pp_log_walk *walk);
/* As pp_allocator_frame(), or NULL. */
const struct pp_frame *pp_block_log_allocator(const struct pp_block_log *log,
					      const bool *is_wrapper, uint32_t node);
