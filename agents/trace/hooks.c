// SPDX-License-Identifier: LGPL-2.1-or-later
/* The functions that -finstrument-functions calls. */
#include "agents/trace/hooks.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "agents/common/roots.h"
#include "agents/trace/record.h"

/* Address space for what handlers do while a hook is interrupted; few pages are ever touched. */
#define MAX_PENDING (1 << 18)
/* The kernel puts more than this between a handler and what it interrupts. */
#define MIN_SIGNAL_FRAME_BYTES 512

TRACE_INLINE void set_busy(struct lane *lane, uintptr_t sp)
{
	op_signal_fence();
	__atomic_store_n(&lane->busy_sp, sp, __ATOMIC_RELAXED);
	op_signal_fence();
}

struct path *lane_enter(struct lane *lane, const struct call *call, uint64_t time_ns,
			bool is_continued)
{
	struct path *caller = lane->top->path;
	struct path *path =
		lane_find_path(lane, caller, call->address) ?: lane_add_path(lane, caller, call);
	struct frame *frame;

	if (path && path->is_hidden)
		return path;
	if (!path || (lane->top == lane->last_frame && !lane_grow(lane))) {
		lane_count_loss(ODB_COUNT_NO_MEMORY, 1);
		return NULL;
	}
	frame = push_frame(lane, call, path);
	if (takes_path(lane, path))
		open_frame(lane, frame, time_ns ?: lane_now_ns(lane), is_continued);
	return path;
}

/* The handler's stack is gone, so nothing can be repaired: its calls nest under the top. */
static void replay(struct lane *lane, const struct pending *event, size_t base)
{
	const struct frame *frame = lane->top;

	if (event->is_entry) {
		lane_enter(lane, &event->call, event->time_ns, false);
		return;
	}
	while (frame > lane->frames + base && frame->call.address != event->call.address)
		frame--;
	if (frame > lane->frames + base)
		lane_unwind(lane, frame - 1, event->time_ns);
}

/* The lock keeps further signals off, and its release may bring in more. */
static void drain(struct lane *lane)
{
	size_t base;

	if (!agent_lock())
		return;
	if (!lane_is_current(lane))
		lane_refresh(lane);
	base = lane->top - lane->frames;
	for (size_t i = 0; i < OP_MIN(lane->n_pending, MAX_PENDING); i++)
		replay(lane, &lane->pending[i], base);
	if (lane->n_pending > MAX_PENDING)
		lane_count_loss(ODB_COUNT_NO_MEMORY, (lane->n_pending - MAX_PENDING + 1) / 2);
	if (!lane->jump_ns)
		lane_unwind(lane, lane->frames + base, lane->now_ns);
	lane->n_pending = 0;
	agent_unlock();
}

static __attribute__((noinline)) void drain_all(struct lane *lane, uintptr_t sp)
{
	do {
		set_busy(lane, sp);
		drain(lane);
		set_busy(lane, 0);
	} while (lane->n_pending);
}

TRACE_INLINE void release(struct lane *lane, uintptr_t sp)
{
	set_busy(lane, 0);
	if (op_unlikely(lane->n_pending))
		drain_all(lane, sp);
}

void lane_release(struct lane *lane)
{
	release(lane, lane->busy_sp);
}

/* Whether a handler has jumped out of the hook that it interrupted, so that will never finish. */
static bool is_abandoned(const struct lane *lane, uintptr_t sp)
{
	stack_t stack = { 0 };

	return lane->jump_ns && sp + MIN_SIGNAL_FRAME_BYTES > lane->busy_sp &&
	       !sigaltstack(NULL, &stack) && !(stack.ss_flags & SS_ONSTACK);
}

struct lane *lane_acquire(uintptr_t sp)
{
	struct lane *lane = trace_lane ?: lane_create();

	if (lane && lane->is_trial)
		return lane_is_current(lane) ? lane : NULL;
	if (!lane || agent_is_locked() || (lane->busy_sp && !is_abandoned(lane, sp)))
		return NULL;
	if (lane->busy_sp)
		lane_abandon(lane);
	set_busy(lane, sp);
	if (lane->n_pending)
		drain(lane);
	if (!lane_is_current(lane))
		lane_refresh(lane);
	return lane;
}

/* If the lock is held, this is no handler: libc has called something of the program's for us. */
static void postpone(const struct call *call, bool is_entry)
{
	struct lane *lane = trace_lane;
	size_t index;

	if (!lane || agent_is_locked())
		return;
	if (!lane->pending) {
		void *room;

		if (!agent_lock())
			return;
		room = lane->pending
			       ?: mmap(NULL, MAX_PENDING * sizeof(*lane->pending),
				       PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		lane->pending = room == MAP_FAILED ? NULL : room;
		agent_unlock();
	}
	if (!lane->pending) {
		lane_count_loss(ODB_COUNT_NO_MEMORY, is_entry);
		return;
	}
	index = __atomic_fetch_add(&lane->n_pending, 1, __ATOMIC_RELAXED);
	if (index < MAX_PENDING)
		lane->pending[index] = (struct pending){ *call, agent_kernel_ns(), is_entry };
}

/* A handler that calls exit() never returns to the hook that it interrupted. */
__attribute__((destructor)) static void finish_pending(void)
{
	if (trace_lane && trace_lane->busy_sp)
		lane_abandon(trace_lane);
	if (trace_lane && trace_lane->n_pending)
		drain_all(trace_lane, TRACE_CALLER_SP());
}

bool agent_before_chroot(void)
{
	struct lane *lane = trace_lane ? lane_acquire(TRACE_CALLER_SP()) : NULL;

	if (lane)
		lane_release(lane);
	return lane;
}

static __attribute__((noinline)) void enter_slowly(uintptr_t address, uintptr_t site, uintptr_t sp,
						   uintptr_t hook_pc)
{
	struct call call = { address, site, sp, hook_pc };
	struct lane *lane = lane_acquire(sp);
	struct layout layout;
	struct path *path;

	if (!lane) {
		postpone(&call, true);
		return;
	}
	layout = lane_repair_for_entry(lane, &call);
	call.sp = settled_sp(lane, &layout, sp);
	path = lane_enter(lane, &call, 0, false);
	if (path)
		path->layout = layout;
	release(lane, sp);
}

static __attribute__((noinline)) void exit_slowly(uintptr_t address, uintptr_t site, uintptr_t sp,
						  uintptr_t hook_pc)
{
	const struct call call = { address, site, sp, hook_pc };
	struct lane *lane = lane_acquire(sp);

	if (!lane) {
		postpone(&call, false);
		return;
	}
	if (lane_repair_for_exit(lane, &call))
		lane_unwind(lane, lane->top - 1, lane_now_ns(lane));
	release(lane, sp);
}

/* Marks the lane busy if nothing stands in the way of the quick paths. */
TRACE_INLINE bool try_acquire(struct lane *lane, uintptr_t sp)
{
	if (op_unlikely(!lane || lane->busy_sp))
		return false;
	set_busy(lane, sp);
	if (op_likely(!(lane->jump_ns | lane->n_pending) && lane_is_current(lane)))
		return true;
	set_busy(lane, 0);
	return false;
}

/* Whether the call is laid out on the stack as it was the last time that it was examined. */
TRACE_INLINE bool is_under_top(const struct lane *lane, const struct path *path,
			       const struct call *call)
{
	const struct call *top = &lane->top->call;

	if (path->layout.hook_pc != call->hook_pc)
		return false;
	return path->layout.is_inlined ? call->site == top->site && call->sp <= top->sp
				       : call->sp + path->layout.frame_bytes < top->sp;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
void __cyg_profile_func_enter(void *function, void *site)
{
	const struct call call = { (uintptr_t)function, (uintptr_t)site, TRACE_CALLER_SP(),
				   (uintptr_t)__builtin_return_address(0) };
	struct lane *lane = trace_lane;

	if (try_acquire(lane, call.sp)) {
		struct path *path = lane_find_path(lane, lane->top->path, call.address);

		if (path && path->is_hidden) {
			release(lane, call.sp);
			return;
		}
		if (op_likely(path && is_under_top(lane, path, &call) &&
			      lane->top != lane->last_frame)) {
			uintptr_t sp = settled_sp(lane, &path->layout, call.sp);
			struct frame *frame = push_frame(
				lane, &(struct call){ call.address, call.site, sp, call.hook_pc },
				path);

			if (takes_path(lane, path))
				open_frame(lane, frame, lane_now_ns(lane), false);
			release(lane, call.sp);
			return;
		}
		set_busy(lane, 0);
	}
	enter_slowly(call.address, call.site, call.sp, call.hook_pc);
}

void __cyg_profile_func_exit(void *function, void *site)
{
	const struct call call = { (uintptr_t)function, (uintptr_t)site, TRACE_CALLER_SP(),
				   (uintptr_t)__builtin_return_address(0) };
	struct lane *lane = trace_lane;

	if (try_acquire(lane, call.sp)) {
		struct frame *frame = lane->top;

		if (op_likely(frame > lane->frames + lane->floor &&
			      frame_is_ended_by(frame, &call))) {
			if (frame->times)
				close_frame(lane, frame, lane_now_ns(lane));
			lane->top = frame - 1;
			release(lane, call.sp);
			return;
		}
		set_busy(lane, 0);
	}
	exit_slowly(call.address, call.site, call.sp, call.hook_pc);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
