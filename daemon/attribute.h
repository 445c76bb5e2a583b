// SPDX-License-Identifier: GPL-2.0-or-later
/* The sample path: process, mapping, unwind, one insert. */
#pragma once

#include "daemon/cgroups.h"
#include "daemon/feeds.h"
#include "daemon/kernel.h"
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

	/* The sample in hand. */
	struct process *process; /* NULL if its mappings are not known. */
	uint64_t time_ns;
	struct odb_frame frames[ATTRIBUTE_MAX_FRAMES];
	size_t n_frames;
	struct unwind_frame unwound[ATTRIBUTE_MAX_FRAMES];
};

/* Set the pointers first. */
OP_MUST_USE bool attributor_init(struct attributor *attributor, struct op_error *err);
void attributor_release(struct attributor *attributor);

/* Stores the sample, or counts why not. */
void attribute_sample(struct attributor *attributor, const struct feed *feed,
		      struct sample *sample);
