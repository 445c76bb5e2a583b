// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/worker.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "libutil/scoped.h"

/* Each holds a descriptor or two. Vital jobs have as much room again. */
#define MAX_POSTPONED 64

struct queue {
	struct job *first, *last;
};

enum {
	HURRY,
	RUN,
	N_STAGES
};

struct stage {
	struct worker *worker;
	pthread_t thread;
	pthread_cond_t has_work;
	struct queue waiting;
};

struct worker {
	pthread_mutex_t mutex; /* Guards the queues and @closing. */
	struct stage stages[N_STAGES];
	size_t n_threads;
	struct queue done;
	bool closing;
	int done_fd;
	size_t n_unfinished;
	struct queue postponed;
	size_t n_postponed;
	bool is_last_chance;
};

static void push(struct queue *queue, struct job *job)
{
	job->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = job;
	queue->last = job;
}

static struct job *pop(struct queue *queue)
{
	struct job *job = queue->first;

	if (job)
		queue->first = job->next;
	return job;
}

static void hand_to(struct stage *stage, struct job *job)
{
	push(&stage->waiting, job);
	pthread_cond_signal(&stage->has_work);
}

static void *run_stage(void *argument)
{
	struct stage *stage = argument;
	struct worker *worker = stage->worker;
	bool is_first = stage == &worker->stages[HURRY];

	pthread_mutex_lock(&worker->mutex);
	while (!worker->closing) {
		struct job *job = pop(&stage->waiting);

		if (!job) {
			pthread_cond_wait(&stage->has_work, &worker->mutex);
			continue;
		}
		pthread_mutex_unlock(&worker->mutex);
		if (is_first ? job->hurry : job->run)
			(is_first ? job->hurry : job->run)(job);
		pthread_mutex_lock(&worker->mutex);
		if (is_first) {
			hand_to(&worker->stages[RUN], job);
		} else {
			push(&worker->done, job);
			eventfd_write(worker->done_fd, 1);
		}
	}
	pthread_mutex_unlock(&worker->mutex);
	return NULL;
}

/* Returns an errno value. */
static int start_threads(struct worker *worker)
{
	sigset_t all, before;
	int error = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	while (!error && worker->n_threads < N_STAGES) {
		struct stage *stage = &worker->stages[worker->n_threads];

		*stage = (struct stage){ .worker = worker, .has_work = PTHREAD_COND_INITIALIZER };
		error = pthread_create(&stage->thread, NULL, run_stage, stage);
		worker->n_threads += !error;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

bool worker_create(struct worker **ret, struct op_error *err)
{
	struct worker *worker = malloc(sizeof(*worker));

	if (!worker)
		return op_fail_memory(err);
	*worker = (struct worker){ .mutex = PTHREAD_MUTEX_INITIALIZER,
				   .done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	if (worker->done_fd >= 0)
		errno = start_threads(worker);
	if (errno) {
		op_error_set_os(err, "cannot start a thread");
		worker_destroy(worker);
		return false;
	}
	*ret = worker;
	return true;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	worker->is_last_chance = true;
	worker_resume(worker);
	worker_wait(worker);
	pthread_mutex_lock(&worker->mutex);
	worker->closing = true;
	pthread_mutex_unlock(&worker->mutex);
	for (size_t i = 0; i < worker->n_threads; i++) {
		pthread_cond_signal(&worker->stages[i].has_work);
		pthread_join(worker->stages[i].thread, NULL);
	}
	op_drop_fd(&worker->done_fd);
	free(worker);
}

void worker_submit(struct worker *worker, struct job *job)
{
	worker->n_unfinished++;
	pthread_mutex_lock(&worker->mutex);
	hand_to(&worker->stages[HURRY], job);
	pthread_mutex_unlock(&worker->mutex);
}

bool worker_postpone(struct worker *worker, struct job *job, const struct op_error *failure,
		     bool is_vital)
{
	if (worker->is_last_chance || worker->n_postponed >= (size_t)(1 + is_vital) * MAX_POSTPONED)
		return false;
	job->failure = failure;
	job->is_vital = is_vital;
	push(&worker->postponed, job);
	worker->n_postponed++;
	return true;
}

void worker_resume(struct worker *worker)
{
	for (; worker->n_postponed; worker->n_postponed--)
		worker_submit(worker, pop(&worker->postponed));
}

bool worker_has_postponed(const struct worker *worker)
{
	return worker->n_postponed;
}

void worker_complete(const struct worker *worker, struct completion completion,
		     const struct op_error *err)
{
	const struct op_error *lesser = NULL;
	size_t n_lesser = 0;

	for (const struct job *job = worker->postponed.first; job; job = job->next) {
		if (job->is_vital)
			err = err ?: job->failure;
		else if (!n_lesser++)
			lesser = job->failure;
	}
	if (lesser)
		op_warn(completion.notices, "%s", lesser->text);
	if (n_lesser > 1)
		op_warn(completion.notices, "the same goes for %zu more; see the log",
			n_lesser - 1);
	completion.done(completion.context, err);
}

size_t worker_backlog(const struct worker *worker)
{
	return worker->n_unfinished;
}

int worker_fd(const struct worker *worker)
{
	return worker->done_fd;
}

void worker_collect(struct worker *worker)
{
	struct queue done;
	eventfd_t count;

	eventfd_read(worker->done_fd, &count);
	pthread_mutex_lock(&worker->mutex);
	done = worker->done;
	worker->done.first = NULL;
	pthread_mutex_unlock(&worker->mutex);
	for (struct job *job; (job = pop(&done));) {
		worker->n_unfinished--;
		job->finish(job);
	}
}

void worker_wait(struct worker *worker)
{
	while (worker->n_unfinished) {
		poll(&(struct pollfd){ .fd = worker->done_fd, .events = POLLIN }, 1, -1);
		worker_collect(worker);
	}
}
