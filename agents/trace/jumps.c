// SPDX-License-Identifier: LGPL-2.1-or-later
/* The libc functions that leave calls without returning from them. */
#include <ucontext.h>

#include "agents/common/jumps.h"
#include "agents/common/original.h"
#include "agents/trace/hooks.h"
#include "agents/trace/record.h"

/* They wait on the coroutine's own stack, which may be small. */
#define MAX_SUSPENDED_CALLS 32

static void *original_swapcontext;

__attribute__((constructor)) static void find_swapcontext(void)
{
	agent_original(&original_swapcontext, "swapcontext");
}

static void land(struct lane *lane, uintptr_t landing, uintptr_t sp)
{
	/* A handler may be leaving the hook that it has interrupted, which then never finishes. */
	if (lane->busy_sp && agent_is_jumped_over(lane->busy_sp, sp, landing, &lane->signal_stack))
		lane_abandon(lane);
	if (lane->busy_sp || !lane_acquire(sp))
		return;
	lane_repair_for_jump(lane, landing);
	lane_release(lane);
}

/* What the landing does not tell shows at the next event, which ends those calls as of now. */
void agent_before_jump(const void *buffer)
{
	struct lane *lane = trace_lane;
	uintptr_t landing;

	if (!lane || sigaltstack(NULL, &lane->signal_stack) < 0)
		return;
	landing = agent_landing_sp(buffer);
	lane->jump_ns = agent_kernel_ns();
	if (landing && !agent_is_locked())
		land(lane, landing, TRACE_CALLER_SP());
}

struct suspended {
	bool is_coroutine;
	size_t count;
	uint64_t segment_serial;
	struct call calls[MAX_SUSPENDED_CALLS];
	uint64_t counted_ns[MAX_SUSPENDED_CALLS];
	bool is_counted[MAX_SUSPENDED_CALLS];
};

/*
 * A coroutine's calls go under the call that left the thread's own stack, and only while it runs.
 */
static __attribute__((noinline)) void suspend(struct suspended *suspended, uintptr_t sp)
{
	struct lane *lane = trace_lane ? lane_acquire(sp) : NULL;
	const struct frame *floor;

	suspended->is_coroutine = lane && lane->in_coroutine;
	suspended->count = 0;
	if (!lane)
		return;
	if (!lane->in_coroutine)
		lane->floor = lane->top - lane->frames;
	lane->in_coroutine = true;
	floor = lane->frames + lane->floor;
	suspended->count = OP_MIN(lane->top - floor, MAX_SUSPENDED_CALLS);
	suspended->segment_serial = lane->segment_serial;
	lane_unwind(lane, floor, lane_now_ns(lane));
	for (size_t i = 0; i < suspended->count; i++) {
		suspended->calls[i] = floor[i + 1].call;
		suspended->counted_ns[i] = floor[i + 1].counted_ns;
		suspended->is_counted[i] = floor[i + 1].is_counted;
	}
	lane_release(lane);
}

static void resume_call(struct lane *lane, const struct suspended *suspended, size_t i)
{
	const struct path *path = lane_enter(lane, &suspended->calls[i], 0, true);
	struct frame *frame = lane->top;

	if (!path || path->is_hidden || !suspended->is_counted[i] ||
	    suspended->segment_serial != lane->segment_serial)
		return;
	frame->is_counted = true;
	frame->counted_ns = suspended->counted_ns[i];
	if (frame->times)
		store(&frame->times[ODB_CALL_ENTERED], lane->now_ns);
}

/* Never inlined: this may be another thread than the one that suspended it. */
static __attribute__((noinline)) void resume(const struct suspended *suspended, uintptr_t sp)
{
	struct lane *lane = trace_lane ? lane_acquire(sp) : NULL;

	if (!lane)
		return;
	if (lane->in_coroutine)
		lane_unwind(lane, lane->frames + lane->floor, lane_now_ns(lane));
	if (!suspended->is_coroutine || !lane->in_coroutine)
		lane->floor = suspended->is_coroutine ? lane->top - lane->frames : 0;
	lane->in_coroutine = suspended->is_coroutine;
	for (size_t i = 0; i < suspended->count; i++)
		resume_call(lane, suspended, i);
	lane_release(lane);
}

AGENT_EXPORT int swapcontext(ucontext_t *restrict from, const ucontext_t *restrict to)
{
	int (*swap)(ucontext_t *, const ucontext_t *) =
		agent_original(&original_swapcontext, "swapcontext");
	struct suspended suspended;
	int result;

	suspend(&suspended, TRACE_CALLER_SP());
	result = swap(from, to);
	resume(&suspended, TRACE_CALLER_SP());
	return result;
}
