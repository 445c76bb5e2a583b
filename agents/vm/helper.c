// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The one helper thread. It ticks for wall time, so that no signal breaks the program's poll() or
 * sleep, and empties the buffers. It is made under the lock, and so has all signals blocked.
 */
#include <errno.h>
#include <semaphore.h>

#include "agents/vm/profiler.h"
#include "libutil/clock.h"

#define DRAIN_PERIOD_NS (20 * OP_NS_PER_MS)

static bool is_running;
static sem_t bell;
static uint64_t wake_ns;

/* Intervals vary, or a program that works to a beat would be seen at one point of it. */
static uint64_t random_below(uint64_t limit)
{
	static uint64_t n_drawn;

	return op_hash_mix(op_hash_mix(0, ++n_drawn), op_now_ns()) % limit;
}

static void tick(struct vm_profiler *vm)
{
	uint64_t now_ns;

	vm_sampler_tick(vm);
	/* The VM may have to wait for a tick, so even slow ones must leave it time to run. */
	now_ns = op_now_ns();
	if (vm->next_wall_tick_ns + vm->period_ns / 2 < now_ns)
		vm->next_wall_tick_ns = now_ns;
	vm->next_wall_tick_ns += vm->period_ns * 3 / 4 + random_below(vm->period_ns / 2);
}

/* Returns whether any profiler needs it. */
static bool serve(void)
{
	uint64_t now_ns = op_now_ns();
	bool is_needed = false;

	wake_ns = now_ns + DRAIN_PERIOD_NS;
	for (struct vm_profiler *vm = vm_profilers; vm; vm = vm->next) {
		if (!vm->needs_helper)
			continue;
		is_needed = true;
		if (vm->options.clock == OPVM_WALL_TIME) {
			/* A little early, so that many profilers share their wake-ups. */
			if (vm->next_wall_tick_ns <= now_ns + vm->period_ns / 4)
				tick(vm);
			wake_ns = OP_MIN(wake_ns, vm->next_wall_tick_ns);
		}
		vm_sampler_drain(vm);
	}
	return is_needed;
}

/* It stays for one more round than is needed, in case a profiler is only briefly paused. */
static void *help(OP_UNUSED void *argument)
{
	bool was_needed = true, goes_on = true;

	pthread_setname_np(pthread_self(), "opvm");
	while (goes_on && vm_lock()) {
		bool is_needed = serve();
		struct timespec until = op_ns_timespec(wake_ns);

		goes_on = is_running = is_needed || was_needed;
		was_needed = is_needed;
		vm_unlock();
		if (goes_on)
			sem_clockwait(&bell, CLOCK_MONOTONIC, &until);
	}
	return NULL;
}

bool vm_helper_attend(struct vm_profiler *vm)
{
	uint64_t now_ns = op_now_ns();
	pthread_t thread;

	if (vm->next_wall_tick_ns < now_ns)
		vm->next_wall_tick_ns = now_ns + random_below(vm->period_ns);
	if (is_running)
		return vm->next_wall_tick_ns >= wake_ns || !sem_post(&bell);
	sem_init(&bell, 0, 0);
	errno = pthread_create(&thread, NULL, help, NULL);
	if (errno)
		return false;
	pthread_detach(thread);
	is_running = true;
	return true;
}

void vm_helper_forget(void)
{
	is_running = false;
}
