// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows each thread from switch to switch, and stores every nanosecond of its life once: a wait
 * at the stack that began it, and time on a CPU at the samples taken there. doc/wall-time.md has
 * the method. Everything must come in the order of its time, which is on the samples' clock.
 */
#pragma once

#include "daemon/counters.h"
#include "daemon/thinned.h"

struct waits {
	struct attributor *attributor;
	const struct counters *counters;
	struct op_map threads;
	TAILQ_HEAD(, waiter) unseen; /* Those that are blocked without a stack, longest first. */
	uint64_t start_ns;
	uint64_t stop_ns; /* Set it when the counters stop: no later time is stored. */
};

/* Borrows both. */
void waits_init(struct waits *waits, struct attributor *attributor,
		const struct counters *counters);
void waits_release(struct waits *waits); /* Accepts a zeroed one. */

/* Takes in the threads that exist already. The counters run by @start_ns. */
void waits_start(struct waits *waits, uint64_t start_ns);

/* Call this before the tasks are told of the record. */
void waits_note_task(struct waits *waits, const struct sideband *record);
void waits_note_switch(struct waits *waits, const struct task_switch *record, int cpu);
void waits_note_wakeup(struct waits *waits, uint32_t tid, uint64_t time_ns);
/* For the sample that is taken as a thread leaves its CPU. */
void waits_note_stack(struct waits *waits, struct sample *sample);
/* For a sample of the plan's clock, after attribute_sample() has given @fate. */
void waits_note_running(struct waits *waits, const struct sample *sample, enum odb_count fate);

/* Reads the stacks of up to @limit threads that are blocked without one. Drain before it. */
void waits_peek(struct waits *waits, size_t limit);

/*
 * Stores the waits that are still open, up to @horizon_ns. Without @all it holds back the time
 * whose stack may yet be found.
 */
void waits_settle(struct waits *waits, uint64_t horizon_ns, bool all);
