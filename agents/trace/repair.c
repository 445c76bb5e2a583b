// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Tells which calls on the shadow stack were left by longjmp() or an exception. The stack pointer
 * at each entry is the evidence: stacks grow down, so a live caller's is above all of its callee's
 * frame. Inlined functions are traced too, and share their frame and call site with their host.
 */
#include "agents/common/jumps.h"
#include "agents/trace/record.h"

#define MAX_FRAME_BYTES OP_MIB
/* Further away than this is another stack, which some library has switched to. */
#define MAX_STACK_BYTES (64 * OP_MIB)
/* A function that is not inlined calls the hook this close to its start. */
#define MAX_PROLOGUE_BYTES 256

void lane_unwind(struct lane *lane, const struct frame *frame, uint64_t time_ns)
{
	for (; lane->top > frame; lane->top--)
		if (lane->top->times)
			close_frame(lane, lane->top, time_ns);
	if (lane->frames + lane->floor > frame) {
		lane->floor = 0;
		lane->in_coroutine = false;
	}
}

static void end_left_calls(struct lane *lane, const struct frame *survivor)
{
	size_t count = lane->top - survivor;

	if (count)
		lane_unwind(lane, survivor, lane->jump_ns ?: lane_now_ns(lane));
	lane->jump_ns = 0;
	if (count && lane->is_recording && agent_lock()) {
		tracer_tally(TRACE_REPAIRS, count);
		agent_unlock();
	}
}

/* On x86 the return address marks the top of a frame. Elsewhere the bottom must do. */
static uintptr_t frame_end(const struct lane *lane, const struct call *call)
{
#if defined(__x86_64__) || defined(__i386__)
	const struct frame *outermost = lane->frames + lane->floor + 1;
	uintptr_t limit = outermost <= lane->top && call->site ? outermost->call.sp : 0;

	limit = OP_MIN(limit, call->sp + MAX_FRAME_BYTES);
	for (uintptr_t at = call->sp; at < limit; at += sizeof(at))
		if (*(const uintptr_t *)at == call->site)
			return at;
#else
	(void)lane;
#endif
	return call->sp;
}

static bool is_in_prologue(const struct call *call)
{
	return call->hook_pc - call->address < MAX_PROLOGUE_BYTES;
}

/* Whether @call, which is within the frame of @host, is a function of its own in @host's place. */
static bool replaces(const struct call *call, const struct call *host)
{
	return is_in_prologue(call) &&
	       !(host->address >= call->address && host->address < call->hook_pc);
}

/* The innermost frame above @caller that @call is inlined in, or else @caller. */
static const struct frame *find_host(const struct lane *lane, const struct frame *caller,
				     const struct call *call)
{
	const struct frame *host = caller;

	if (!call->hook_pc)
		return caller;
	for (const struct frame *next = host + 1; next <= lane->top; next++) {
		if (host != caller && next->call.sp < host->call.sp)
			break;
		if (!next->call.hook_pc)
			continue;
		if (next->call.site != call->site || next->call.hook_pc == call->hook_pc ||
		    (host == caller && replaces(call, &next->call)))
			break;
		host = next;
	}
	/* Named calls go with the C function that they were begun in. */
	while (host != caller && host < lane->top && !host[1].call.hook_pc)
		host++;
	return host;
}

static const struct frame *find_caller(const struct lane *lane, uintptr_t end,
				       const stack_t *signals)
{
	const struct frame *caller = lane->top;

	while (caller > lane->frames + lane->floor && agent_is_left(caller->call.sp, end, signals))
		caller--;
	return caller;
}

struct layout lane_repair_for_entry(struct lane *lane, const struct call *call)
{
	stack_t signals = lane->jump_ns ? lane->signal_stack : (stack_t){ .ss_flags = SS_DISABLE };
	uintptr_t end = frame_end(lane, call);
	const struct frame *caller = find_caller(lane, end, &signals);
	const struct frame *survivor = find_host(lane, caller, call);
	struct layout layout = { call->hook_pc, end - call->sp,
				 .is_in_prologue = is_in_prologue(call) };

	/* Asking takes a system call, so it waits until something looks wrong. */
	if (survivor != lane->top && !lane->jump_ns && !sigaltstack(NULL, &signals)) {
		caller = find_caller(lane, end, &signals);
		survivor = find_host(lane, caller, call);
	}
	layout.is_inlined = survivor != caller;
	if (!lane->jump_ns && end > lane->top->call.sp &&
	    end - lane->top->call.sp > MAX_STACK_BYTES)
		survivor = lane->top;
	end_left_calls(lane, survivor);
	return layout;
}

void lane_repair_for_jump(struct lane *lane, uintptr_t landing)
{
	const struct frame *survivor = find_caller(lane, landing - 1, &lane->signal_stack);
	uint64_t jump_ns = lane->jump_ns;

	/* A function that calls setjmp() is never inlined, so those that share its frame are left.
	 */
	for (const struct frame *frame = survivor;
	     frame > lane->frames + lane->floor + 1 && frame[-1].call.sp == landing; frame--)
		if (frame->call.hook_pc && frame->call.sp == landing)
			survivor = frame - 1;
	end_left_calls(lane, survivor);
	lane->jump_ns = jump_ns;
}

bool lane_repair_for_exit(struct lane *lane, const struct call *call)
{
	const struct function *function = op_map_get_pointer(&lane->functions, call->address);
	const struct frame *frame = lane->top;

	/* One that was entered before it was hidden is still on the stack. */
	if (function && function->is_hidden &&
	    !(*tracer.patterns && frame_is_ended_by(frame, call)))
		return false;
	while (frame > lane->frames && !frame_is_ended_by(frame, call))
		frame--;
	if (frame == lane->frames)
		return false;
	end_left_calls(lane, frame);
	return true;
}

/* Whether it was entering the call on top or leaving it, that call now runs until it is ended. */
static void settle_top(struct lane *lane)
{
	struct frame *frame = lane->top;
	uint64_t *times = frame->times;

	if (lane->news.frame)
		timeline_apply(lane, lane->news);
	if (!times) {
		if (lane->has_timeline)
			timeline_leave(lane, frame);
		return;
	}
	if (times[ODB_CALL_COUNT] != *frame->path->calls) {
		store(&times[ODB_CALL_COUNT], *frame->path->calls);
		frame->is_counted = true;
	}
	switch_to(lane, times, lane->now_ns);
	if (!frame->is_counted)
		return;
	if (!times[ODB_CALL_ENTERED])
		store(&times[ODB_CALL_ENTERED], lane->now_ns);
	if (lane->has_timeline && !frame->entry_chunk)
		timeline_enter(lane, frame, false);
}

void lane_abandon(struct lane *lane)
{
	if (!agent_lock())
		return;
	if (lane->segment_serial == agent_segment_serial())
		settle_top(lane);
	lane->news.frame = NULL;
	lane->busy_sp = 0;
	agent_unlock();
}
