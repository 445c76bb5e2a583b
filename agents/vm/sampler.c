// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * What happens at a tick, whichever clock it comes from. A tick weighs the time that the clock has
 * moved since the last, so ticks that come late or not at all do not skew the shares.
 */
#include <stdlib.h>

#include "agents/vm/profiler.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

/* Less time than this, and a few periods, is waiting for its sample. More has missed it. */
#define PATIENCE_NS (50 * OP_NS_PER_MS)
#define PATIENCE_PERIODS 4

uint64_t vm_samples_in(const struct vm_profiler *vm, uint64_t ns)
{
	return (ns + vm->period_ns / 2) / vm->period_ns ?: 1;
}

static bool prepare_ring(struct vm_profiler *vm)
{
	size_t depth = vm->options.max_depth, n_words = 1;

	while (n_words * sizeof(uint64_t) < vm->options.buffer_bytes)
		n_words *= 2;
	vm->ring = (struct vm_ring){ .words = calloc(n_words, sizeof(uint64_t)),
				     .n_words = n_words,
				     .max_depth = depth };
	vm->read_frames = calloc(depth, sizeof(*vm->read_frames));
	vm->drained_frames = calloc(depth, sizeof(*vm->drained_frames));
	return vm->ring.words && vm->read_frames && vm->drained_frames;
}

int vm_sampler_prepare(struct vm_profiler *vm)
{
	bool is_cpu = vm->options.clock == OPVM_CPU_TIME;

	vm->period_ns = OP_NS_PER_S / vm->options.frequency_hz;
	if (vm->options.clock == OPVM_NO_SAMPLING)
		return OPVM_OK;
	if (is_cpu)
		vm->period_ns = OP_MAX(vm->period_ns, vm_timer_resolution_ns());
	vm->stored_frames = calloc(vm->options.max_depth, sizeof(*vm->stored_frames));
	if (vm->host.read_stack && (is_cpu || vm->host.reads_from_any_thread) && !prepare_ring(vm))
		return OPVM_ERR_MEMORY;
	return vm->stored_frames ? OPVM_OK : OPVM_ERR_MEMORY;
}

void vm_sampler_forget(struct vm_profiler *vm)
{
	vm->timer = NULL;
	vm->needs_helper = false;
	vm->ring.read = vm->ring.written;
	vm->carried_ns = vm->due_ns = vm->missed_ns = 0;
	vm->idle_samples = vm->overflowed_samples = 0;
	vm->shared.is_due = false;
}

void vm_sampler_release(struct vm_profiler *vm)
{
	vm_sampler_forget(vm);
	free(op_take(vm->ring.words));
	free(op_take(vm->read_frames));
	free(op_take(vm->drained_frames));
	free(op_take(vm->stored_frames));
}

bool vm_sampler_start(struct vm_profiler *vm)
{
	bool is_cpu = vm->options.clock == OPVM_CPU_TIME;

	if (vm->options.clock == OPVM_NO_SAMPLING)
		return true;
	vm_session_expect_overdue(vm);
	vm->clock = CLOCK_MONOTONIC;
	if (is_cpu)
		pthread_getcpuclockid(pthread_self(), &vm->clock);
	vm->last_tick_ns = op_clock_ns(vm->clock) - vm->carried_ns;
	vm->needs_helper = !is_cpu || vm->ring.words;
	if (!vm->needs_helper || vm_helper_attend(vm)) {
		if (is_cpu)
			vm->timer = vm_timer_start(
				vm, vm->period_ns - OP_MIN(vm->carried_ns, vm->period_ns - 1));
		if (vm->timer || !is_cpu)
			return true;
	}
	vm->needs_helper = false;
	return false;
}

static bool is_overdue(const struct vm_profiler *vm, uint64_t ns)
{
	return ns > PATIENCE_NS + PATIENCE_PERIODS * vm->period_ns;
}

/* A signal may end the process before its next safe point. */
static void publish_overdue(struct vm_profiler *vm)
{
	uint64_t ns = __atomic_load_n(&vm->due_ns, __ATOMIC_SEQ_CST) +
		      __atomic_load_n(&vm->missed_ns, __ATOMIC_SEQ_CST);

	vm_session_overdue(vm, is_overdue(vm, ns) ? vm_samples_in(vm, ns) : 0);
}

static uint64_t take_due_ns(struct vm_profiler *vm)
{
	uint64_t ns;

	__atomic_store_n(&vm->shared.is_due, false, __ATOMIC_SEQ_CST);
	ns = __atomic_exchange_n(&vm->due_ns, 0, __ATOMIC_SEQ_CST);
	publish_overdue(vm);
	return ns;
}

/* What is left over goes into the next sample, so that many short runs add up. */
void vm_sampler_stop(struct vm_profiler *vm)
{
	uint64_t now_ns, unticked_ns, missed_ns;

	if (!vm->timer && !vm->needs_helper)
		return;
	if (vm->timer)
		vm_timer_stop(op_take(vm->timer));
	vm->needs_helper = false;
	vm_sampler_drain(vm);
	now_ns = op_clock_ns(vm->clock);
	unticked_ns = now_ns ? now_ns - vm->last_tick_ns : 0;
	/* A helper that had to wait for a CPU is only late. A signal that does not come is lost. */
	if (vm->options.clock == OPVM_WALL_TIME)
		unticked_ns = OP_MIN(unticked_ns, vm->period_ns);
	missed_ns = __atomic_exchange_n(&vm->missed_ns, 0, __ATOMIC_SEQ_CST);
	vm->carried_ns = take_due_ns(vm) + unticked_ns;
	if (is_overdue(vm, vm->carried_ns + missed_ns)) {
		vm_tally_loss(vm, VM_LOSS_UNTAKEN, vm_samples_in(vm, vm->carried_ns + missed_ns));
		vm->carried_ns = 0;
	} else {
		vm->missed_ns = missed_ns;
	}
}

static void count(const struct vm_profiler *vm, uint64_t *n_samples, uint64_t ns)
{
	if (ns)
		__atomic_fetch_add(n_samples, vm_samples_in(vm, ns), __ATOMIC_RELAXED);
}

static void ask_for_safe_point(struct vm_profiler *vm, uint64_t ns)
{
	__atomic_fetch_add(&vm->due_ns, ns, __ATOMIC_SEQ_CST);
	__atomic_store_n(&vm->shared.is_due, true, __ATOMIC_SEQ_CST);
	if (vm->host.interrupt && !vm->host.interrupt(vm->host.context)) {
		uint64_t due_ns = take_due_ns(vm), idle_ns = OP_MIN(due_ns, ns);

		/* Earlier ticks found it busy. */
		__atomic_fetch_add(&vm->missed_ns, due_ns - idle_ns, __ATOMIC_SEQ_CST);
		count(vm, &vm->idle_samples, idle_ns);
	}
	publish_overdue(vm);
}

void vm_sampler_tick(struct vm_profiler *vm)
{
	uint64_t now_ns = op_clock_ns(vm->clock), ns = now_ns - vm->last_tick_ns;
	size_t depth = OPVM_LATER;

	vm->last_tick_ns = now_ns;
	if (vm->ring.words)
		depth = vm->host.read_stack(vm->host.context, vm->read_frames, vm->ring.max_depth);
	if (depth == OPVM_LATER)
		ask_for_safe_point(vm, ns);
	else if (!depth)
		count(vm, &vm->idle_samples, ns);
	else if (!vm_ring_put(&vm->ring, vm->read_frames, depth, ns))
		count(vm, &vm->overflowed_samples, ns);
}

void vm_sampler_drain(struct vm_profiler *vm)
{
	uint64_t ns, n_lost = __atomic_exchange_n(&vm->overflowed_samples, 0, __ATOMIC_RELAXED);
	size_t depth;

	while ((depth = vm_ring_take(&vm->ring, vm->drained_frames, &ns)))
		vm_tally_sample(vm, vm->drained_frames, depth, ns);
	if (n_lost)
		vm_tally_loss(vm, VM_LOSS_BUFFER, n_lost);
}

AGENT_EXPORT void opvm_sample(struct opvm *shared, const struct opvm_frame *frames, size_t depth)
{
	struct vm_profiler *vm = (struct vm_profiler *)shared;
	uint64_t ns;

	if (!vm || !vm_lock())
		return;
	ns = take_due_ns(vm);
	if (ns && frames && depth)
		vm_tally_sample(vm, frames, depth, ns);
	else
		count(vm, &vm->idle_samples, ns);
	vm_unlock();
}
