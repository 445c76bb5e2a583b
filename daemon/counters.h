// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The perf_event counters that fill the rings: for each CPU and, given a process, for each thread.
 */
#pragma once

#include "daemon/feeds.h"
#include "daemon/tally.h"

enum target_kind {
	TARGET_SYSTEM,
	TARGET_PROCESS, /* With all its threads, and whatever they start. */
	TARGET_COMMAND, /* A child that has yet to call exec, from when it does. */
};

struct target {
	enum target_kind kind;
	pid_t pid;
	int cgroup_fd;	  /* Confines TARGET_SYSTEM; otherwise -1. */
	bool with_family; /* TARGET_PROCESS also takes the descendants that exist already. */
};

struct counter {
	int fd;
	pid_t tid;
	struct feed *feed;
	uint64_t enabled_ns, running_ns, lost; /* As last read. */
};

struct counters {
	const struct plan *plan;
	struct target target;
	struct feeds feeds;
	struct counter *items; /* Those of a thread stand together. */
	size_t count, capacity;
	uint64_t sample_types[FEED_N_KINDS];
	uint32_t features;
	bool sampling;
	size_t n_ended; /* How many of the first have seen their last task end. */
	uint64_t next_variation_ns, random;
};

/*
 * Borrows @plan and @target's descriptor. The side band starts at once, and samples with
 * counters_start() or the command's exec. Close @counters on failure too.
 */
OP_MUST_USE bool counters_open(struct counters *counters, const struct plan *plan,
			       const struct settings *settings, const struct target *target,
			       const struct op_notices *notices, struct op_error *err);
void counters_close(struct counters *counters); /* Accepts a zeroed one. */

void counters_start(struct counters *counters);
void counters_stop(struct counters *counters);
/* Stops or resumes those that write to @feed. */
void counters_pause(struct counters *counters, struct feed *feed, bool pause);

/*
 * Reading a counter interrupts its CPU, so between dumps it is done only where there may be news.
 */
bool counters_are_worth_reading(const struct counters *counters);
/* Brings the feeds' losses up to date, and adds to the times in @tallies, which go by event. */
void counters_read(struct counters *counters, struct tally *tallies);

/*
 * Now and then moves the period of per-CPU events that sample at a rate, so that no workload stays
 * in step with it. Call it with the rings just drained. Times are on the samples' clock.
 */
void counters_vary(struct counters *counters, uint64_t now_ns);

/*
 * Starts on CPUs that have come online, or with @afresh on all. True if there were any: their side
 * band has a gap.
 */
bool counters_follow_cpus(struct counters *counters, bool afresh, const struct op_notices *notices);

/* Whether the target process and all that it started have ended. */
bool counters_target_has_ended(struct counters *counters);
