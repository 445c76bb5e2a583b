// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the threads of a traced process share. All functions need agent_lock(). */
#pragma once

#include "agents/common/agent.h"
#include "agents/trace/control.h"
#include "libutil/buffer.h"
#include "libutil/map.h"

enum trace_tally {
	TRACE_SETUP_NS,
	TRACE_REPAIRS,
	TRACE_N_TALLIES
};

/* What an ID from optrace_name() points to. It never changes, and is never freed. */
struct trace_name {
	struct odb_name name;
	const char *label;
	char texts[];
};

struct tracer {
	/* Set once, before any thread has a lane. */
	bool has_timeline, has_filters;
	uint64_t min_ns;
	uint32_t max_depth;
	const struct trace_log *outside; /* The control file's, or an empty one. */

	uint64_t n_absorbed;  /* Of @outside. */
	struct trace_log log; /* Those, and the process's own commands. */
	char patterns[AGENT_MAX_TEXT_BYTES / 2];
	uint32_t n_lanes;

	/* A child of a fork starts these afresh. */
	uint64_t process_serial;
	struct lane *idle_lanes;
	struct op_map names;
	struct op_map verdicts;

	/* Of the current segment. */
	uint64_t segment_serial;
	uint64_t segment_start_ns;
	uint32_t time_metric, calls_metric;
	uint64_t tallies[TRACE_N_TALLIES];
};

extern AGENT_PRIVATE struct tracer tracer;

/* Call it first: it catches up with a fork and with commands from outside. False if we are idle. */
OP_MUST_USE bool tracer_update(void);
/* The segment's writer, once the metrics are defined; otherwise NULL. */
struct odb_writer *tracer_writer(void);
void tracer_command(enum trace_action action, uint64_t time_ns);
void tracer_tally(enum trace_tally tally, uint64_t amount);

/* Whether the filters hide a function: one with machine code, or else a trace_name. */
bool tracer_hides(uintptr_t function, bool is_named);

/* cost.c: adds the counters that tell what a call costs. */
void trace_store_cost(struct odb_writer *writer);
