// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/worker.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "libutil/scoped.h"

struct queue {
	struct job *first, *last;
};

struct worker {
	pthread_t thread;
	pthread_mutex_t mutex; /* Guards the next three. */
	struct queue waiting, done;
	bool closing;
	pthread_cond_t changed;
	int done_fd;
	size_t n_unfinished;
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

static void *run_jobs(void *argument)
{
	struct worker *worker = argument;

	pthread_mutex_lock(&worker->mutex);
	while (!worker->closing) {
		struct job *job = pop(&worker->waiting);

		if (!job) {
			pthread_cond_wait(&worker->changed, &worker->mutex);
			continue;
		}
		pthread_mutex_unlock(&worker->mutex);
		if (job->run)
			job->run(job);
		pthread_mutex_lock(&worker->mutex);
		push(&worker->done, job);
		eventfd_write(worker->done_fd, 1);
	}
	pthread_mutex_unlock(&worker->mutex);
	return NULL;
}

bool worker_create(struct worker **ret, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) struct worker *worker = malloc(sizeof(*worker));
	OP_SCOPED(op_drop_fd) int done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	sigset_t all, before;
	int error;

	if (!worker || done_fd < 0)
		return op_fail_os(err, "cannot start a thread");
	*worker = (struct worker){ .mutex = PTHREAD_MUTEX_INITIALIZER,
				   .changed = PTHREAD_COND_INITIALIZER,
				   .done_fd = done_fd };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&worker->thread, NULL, run_jobs, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = error;
	if (error)
		return op_fail_os(err, "cannot start a thread");
	op_take_fd(&done_fd);
	*ret = op_take(worker);
	return true;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	worker_wait(worker);
	pthread_mutex_lock(&worker->mutex);
	worker->closing = true;
	pthread_cond_signal(&worker->changed);
	pthread_mutex_unlock(&worker->mutex);
	pthread_join(worker->thread, NULL);
	close(worker->done_fd);
	free(worker);
}

void worker_submit(struct worker *worker, struct job *job)
{
	worker->n_unfinished++;
	pthread_mutex_lock(&worker->mutex);
	push(&worker->waiting, job);
	pthread_mutex_unlock(&worker->mutex);
	pthread_cond_signal(&worker->changed);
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
