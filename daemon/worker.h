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
	/* While it is postponed. */
	const struct op_error *failure;
	bool is_vital;
};

/* Who waits for a job to say that all is on disk. It is called on the collector's thread. */
struct completion {
	void (*done)(void *context, const struct op_error *err); /* @err may be NULL. */
	void *context;
	const struct op_notices *notices; /* For what is missing but not vital. May be NULL. */
};

struct worker;

/* The threads have all signals blocked. */
OP_MUST_USE bool worker_create(struct worker **ret, struct op_error *err);
/* Runs and finishes what is left first. Accepts NULL. */
void worker_destroy(struct worker *worker);

void worker_submit(struct worker *worker, struct job *job);

/*
 * For a job's finish(): sets the job aside to be run again, because its disk may recover. @failure
 * must last until then. False if too many wait already, or the worker is closing.
 */
OP_MUST_USE bool worker_postpone(struct worker *worker, struct job *job,
				 const struct op_error *failure, bool is_vital);
void worker_resume(struct worker *worker); /* Submits all of those. */
bool worker_has_postponed(const struct worker *worker);

/* For a job's finish(): answers with @err, or else with the failure of a vital postponed job. */
void worker_complete(const struct worker *worker, struct completion completion,
		     const struct op_error *err);

/* The jobs that are under way. */
size_t worker_backlog(const struct worker *worker);

/* Readable when there are jobs to finish. */
int worker_fd(const struct worker *worker);
void worker_collect(struct worker *worker);
/* Waits for every job, and finishes it. */
void worker_wait(struct worker *worker);
