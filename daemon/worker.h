// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Threads for what may block, so that draining never waits for a disk. Every job passes through
 * two, in order: the first is for what must happen soon, and the second may wait as long as it
 * likes.
 */
#pragma once

#include <stddef.h>

#include "libutil/error.h"

/* Embed this as the first member of the job's own struct. */
struct job {
	void (*hurry)(struct job *job);	 /* On the first thread. May be NULL. */
	void (*run)(struct job *job);	 /* On the second. May be NULL. */
	void (*finish)(struct job *job); /* Afterwards, in worker_collect(). Frees the job. */
	struct job *next;
};

struct worker;

/* The threads have all signals blocked. */
OP_MUST_USE bool worker_create(struct worker **ret, struct op_error *err);
/* Runs and finishes what is left first. Accepts NULL. */
void worker_destroy(struct worker *worker);

void worker_submit(struct worker *worker, struct job *job);

/* The jobs that have not been finished. */
size_t worker_backlog(const struct worker *worker);

/* Readable when there are jobs to finish. */
int worker_fd(const struct worker *worker);
void worker_collect(struct worker *worker);
/* Waits for every job, and finishes it. */
void worker_wait(struct worker *worker);
