// SPDX-License-Identifier: GPL-2.0-or-later
/* The sample path: process, mapping, unwind, one insert. */
#pragma once

#include "daemon/batch.h"
#include "daemon/cgroups.h"
#include "daemon/feeds.h"
#include "daemon/kernel.h"
#include "daemon/lookahead.h"
#include "daemon/store.h"
#include "daemon/tasks.h"

#define ATTRIBUTE_MAX_FRAMES SETTINGS_MAX_DEPTH

/* Borrows what it points to. */
struct attributor {
	const struct settings *settings;
	struct tasks *tasks;
	struct kernel *kernel;
	struct cgroups *cgroups;
	struct store *store;
	struct mapping unknown;
	size_t max_kernel_frames;
	bool sees_idle_task;
	uint32_t puzzling_tid; /* One whose sample was in no mapping; for tasks_reconsider(). */

	struct batch batch;
	struct unwind_trail trail;

	/* The sample in hand. */
	const struct early_walk *early; /* Its stack, if that has been walked already. */
	struct thread *thread;
	struct process *process; /* NULL if its mappings are not known. */
	uint64_t time_ns;
	bool under_application;
	bool is_complete;
	struct odb_frame frames[ATTRIBUTE_MAX_FRAMES];
	size_t n_frames;
	struct unwind_frame unwound[ATTRIBUTE_MAX_FRAMES];
};

/* Set the pointers first. */
OP_MUST_USE bool attributor_init(struct attributor *attributor, struct op_error *err);
void attributor_release(struct attributor *attributor);

/*
 * Stores the sample and returns ODB_N_COUNTS, or counts and returns why not. Unless --wall needs to
 * know, the storing may wait in the batch, which counts its own failures. @early may be NULL.
 */
enum odb_count attribute_sample(struct attributor *attributor, const struct feed *feed,
				struct sample *sample, const struct early_walk *early);

/* The steps of that, in their order, for attribute_time.c. A @time_ns of 0 is the present. */
void attributor_begin(struct attributor *attributor, uint32_t pid, uint32_t tid, uint64_t time_ns);
struct mapping *attributor_find_user(struct attributor *attributor, uint64_t address);
/* Whether a stack that ends in @leaf passes the image filter. */
bool attributor_admits(struct attributor *attributor, struct code *leaf);
/* Fills @attributor->unwound with up to @capacity user frames, and returns their number. */
size_t attributor_unwind(struct attributor *attributor, const struct sample *sample,
			 size_t capacity, bool *complete);
/* These two fail if the store has no room. */
OP_MUST_USE bool attributor_push(struct attributor *attributor, struct mapping *mapping,
				 uint64_t address, bool is_return);
uint32_t attributor_context(struct attributor *attributor, const struct sample *sample, int cpu,
			    enum thread_state state);
