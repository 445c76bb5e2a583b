// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/parallel.h"

#include <pthread.h>
#include <sched.h>

#include "libutil/compiler.h"

struct jobs {
	size_t next, count;
	void (*run)(void *context, size_t index);
	void *context;
};

size_t op_parallel_width(void)
{
	cpu_set_t allowed;

	/* It fails only where there are more CPUs than the set has room for. */
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return OP_MAX_THREADS;
	return OP_MIN((size_t)CPU_COUNT(&allowed), OP_MAX_THREADS);
}

static void *take_jobs(void *jobs_pointer)
{
	struct jobs *jobs = jobs_pointer;

	for (size_t i; (i = __atomic_fetch_add(&jobs->next, 1, __ATOMIC_RELAXED)) < jobs->count;)
		jobs->run(jobs->context, i);
	return NULL;
}

void op_parallel_for(size_t n_threads, size_t count, void (*run)(void *context, size_t index),
		     void *context)
{
	struct jobs jobs = { .count = count, .run = run, .context = context };
	pthread_t others[OP_MAX_THREADS - 1];
	size_t n_others = 0;

	while (n_others + 1 < OP_MIN(n_threads, count) && n_others < OP_COUNT(others) &&
	       !pthread_create(&others[n_others], NULL, take_jobs, &jobs))
		n_others++;
	take_jobs(&jobs);
	while (n_others)
		pthread_join(others[--n_others], NULL);
}
