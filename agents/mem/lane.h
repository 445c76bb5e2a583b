// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A lane is what a thread records with: rows, caches and a timeline's stream that no other thread
 * writes. It outlives its thread, and a later one takes it over.
 */
#pragma once

#include <sys/types.h>

#include "agents/common/agent.h"
#include "agents/common/clock.h"
#include "agents/mem/gauge.h"
#include "agents/mem/ranges.h"
#include "agents/mem/settings.h"
#include "agents/mem/table.h"
#include "agents/mem/walk.h"
#include "libutil/map.h"

#define MAX_DEFERRED 4096

/* All lanes of a process. The child of a fork starts another. */
struct recording {
	struct table tables[ODB_N_RESOURCES]; /* First, and in a mapping of its own. */
	struct gauge gauges[ODB_N_RESOURCES];
	struct ranges mappings;
	uint64_t process_serial;
	pid_t pid;
	uint32_t metrics[ODB_N_RESOURCES];
	uint32_t n_lanes;
	struct lane *lanes; /* A ring, from where the search for a free one goes on. */
};

/* What a signal handler did while its thread was recording something else. */
struct deferred {
	enum odb_resource resource;
	bool is_release;
	struct block block;
};

struct lane {
	struct recording *recording;
	struct walker *walker;
	uint32_t number;
	uint32_t context;
	uint64_t epoch; /* Of its caches. */
	uint64_t last_ns;
	struct agent_clock clock;
	struct op_map rows;  /* By a hash of the stack, the resource and the role. */
	struct op_map twins; /* Its row for the same stack, by another lane's. */
	struct op_map nodes; /* For the timeline: a row's whole stack, by the row. */
	struct odb_chunk chunk;
	struct odb_block_event last_event; /* In the chunk. */
	uint64_t logged_ns;
	struct gauge_share shares[ODB_N_RESOURCES];
	uint32_t n_deferred;

	pid_t owner;
	struct lane *next;
	uint64_t *size_rows[ODB_N_RESOURCES][ODB_N_SIZE_BINS];
	struct deferred deferred[MAX_DEFERRED];
};

struct thread {
	int64_t bytes_to_skip; /* A block that takes it below 1 is looked at. */
	uint64_t last_address; /* Of the last block that was reported. */
	uint64_t epoch;	       /* In which it got its lane. */
	struct lane *lane;
	uintptr_t busy_sp; /* Not 0 while it is changing its lane or a table. */
	bool is_muted;	   /* What it allocates is the agent's doing. */
	bool is_sampling;
	uint64_t random;
	/* What operator new was asked for, plus 1, if it is about to ask malloc() for more. */
	uint64_t asked_bytes;
};

extern AGENT_PRIVATE AGENT_THREAD_LOCAL struct thread thread;
extern AGENT_PRIVATE struct mem_settings settings;

/* Reads the settings, once. False if there is nothing to record, or not yet. */
bool lane_settle(void);

/* The ID of the process that owns this memory, even in the child of a vfork(). */
pid_t lane_process_id(void);

/* These keep errno. With @may_start, a process's segment is begun if it has none. */
struct lane *lane_adopt(bool may_start);

/* This thread's, or NULL. */
static inline struct lane *lane_get(bool may_start)
{
	return op_likely(thread.epoch == agent_epoch() && thread.lane) ? thread.lane
								       : lane_adopt(may_start);
}

/* Never earlier than the last time that it gave. */
static inline uint64_t lane_now(struct lane *lane)
{
	uint64_t now_ns = agent_clock_ns(&lane->clock);

	return lane->last_ns = OP_MAX(now_ns, lane->last_ns + 1);
}

void lane_count_loss(enum odb_count cause);
