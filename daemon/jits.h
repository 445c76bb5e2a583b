// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The processes that have generated code: it gives their frames details, has their dumps found and
 * followed on a thread of its own, and has them converted on the store's. doc/jit.md has the plan.
 * Everything here is for the collector's thread, which never touches a dump.
 */
#pragma once

#include "daemon/jit_recent.h"
#include "daemon/store.h"
#include "daemon/tasks.h"

/* Zero it, and set the first three; the pointers are borrowed. */
struct jits {
	struct store *store;
	const struct tasks *tasks;
	uint64_t limit_bytes; /* Of all kept files. */

	LIST_HEAD(, jit_process) processes;
	struct worker *scout;
	uint32_t last_serial;
	uint32_t in_hand; /* Clear it before each sample; see jits_note_sample(). */
	struct jit_recent recent;
	uint32_t recent_generation;
	uint64_t turned_ns;
	bool is_urgent; /* See jits_hurry(). */
};

void jits_release(struct jits *jits); /* After the tasks. */

/* @process has just mapped @code. */
void jits_note_mapping(struct jits *jits, struct process *process, struct code *code);
/*
 * Looks for the dumps that were just mapped: by the next tick a process may be gone, and its
 * container with it. Call it after each drain, and again soon while @jits->is_urgent.
 */
void jits_hurry(struct jits *jits);
/* The program that @process ran has ended at @time_ns, or at an unknown time if that is 0. */
void jits_note_end(struct process *process, uint64_t time_ns);

/* The detail of a frame in an anonymous @mapping, which it also defines in the store. */
uint32_t jits_detail(struct jits *jits, struct process *process, struct mapping *mapping,
		     uint64_t address, uint64_t time_ns);
/* Call it for each sample that was stored, if jits_detail() has set @jits->in_hand. */
void jits_note_sample(struct jits *jits, const struct odb_sample *sample, uint64_t time_ns);

/* All samples up to @horizon_ns have been attributed. */
void jits_tick(struct jits *jits, uint64_t horizon_ns);
/*
 * Brings the stored samples into line with what the dumps say by now, waiting up to @patience_ms
 * for that. Then queues a conversion of each on the store's worker.
 */
void jits_flush(struct jits *jits, uint64_t horizon_ns, unsigned patience_ms);
