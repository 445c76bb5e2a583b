// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A lane is what one thread traces with: a shadow stack, the call paths that it has seen, and rows
 * of its own in the segment. The next thread takes it over. Only its thread touches it, and only
 * while it is marked busy, so a signal handler never sees it half changed.
 */
#pragma once

#include <signal.h>

#include "agents/common/clock.h"
#include "agents/trace/tracer.h"
#include "libutil/arena.h"

/* A function as a lane knows it. */
struct function {
	struct odb_frame frame; /* Its image is 0 until it has been stored. */
	bool is_hidden;
};

/* How a call lies on the stack whenever its hook is called from @hook_pc. */
struct layout {
	uintptr_t hook_pc;
	uint32_t frame_bytes; /* Up to the return address; 0 if that is not known. */
	bool is_inlined;      /* In the call before it on the shadow stack. */
	bool is_in_prologue;
};

/* A function with its chain of callers. */
struct path {
	uintptr_t address;
	struct path *last_callee;
	uint64_t *times; /* Its two rows, once it has been recorded. */
	uint64_t *calls;
	struct layout layout; /* At its last call. */

	bool is_hidden;
	bool is_named;
	uint32_t depth;
	uint32_t node;
	struct path *caller;
	struct path *callees_under; /* Itself, unless it is too deep to be recorded. */
	struct function *function;
};

/* A function with one of its call sites, for the timeline. */
struct site {
	uintptr_t address, site;
	uint32_t node;
};

/* What a hook knows of a call. */
struct call {
	uintptr_t address; /* Of the function, or of a trace_name. */
	uintptr_t site;
	uintptr_t sp;	   /* The function's, as it called the hook. */
	uintptr_t hook_pc; /* Where it did that; 0 for a named function. */
};

/* A call that is under way. */
struct frame {
	struct call call;
	struct path *path;
	uint64_t *times;       /* NULL while it is not being recorded. */
	uint64_t *outer_times; /* Those that were running when it began. */
	bool is_counted;       /* Its entry is in this segment. */
	uint64_t counted_ns;   /* If so, its time up to the last pause or switch of stacks. */
	/* How to take its entry out of the timeline again. */
	const uint8_t *entry_chunk; /* NULL unless it is open there. */
	uint32_t entry_position;
	uint64_t entry_after_ns, entry_ns;
};

/* What a signal handler did while its thread was busy. */
struct pending {
	struct call call;
	uint64_t time_ns;
	bool is_entry;
};

/* A change to the timeline. It is noted before it is made, so that it can be made again. */
struct timeline_news {
	struct frame *frame; /* NULL once it is made. */
	const uint8_t *entry_chunk;
	const uint8_t *end;
	uint64_t time_ns;
};

struct lane {
	uintptr_t busy_sp; /* 0 unless it is busy. */
	/* As of lane_refresh(). */
	uint64_t epoch, n_commands, n_outside_commands;
	uint64_t jump_ns; /* Of a longjmp() since the last event, or 0. */
	size_t n_pending;

	struct frame *top; /* frames[0] stands for no call. */
	struct frame *frames, *last_frame;
	size_t floor; /* Frames up to here are on another stack, under a coroutine. */
	bool in_coroutine;
	bool is_recording;
	bool is_trial;	   /* It may be used under the lock; see cost.c. */
	uint64_t *running; /* The times of the innermost recorded call, or NULL. */
	uint64_t now_ns;   /* Of the last event. */
	struct agent_clock clock;

	bool has_timeline;
	struct odb_chunk chunk;
	uint64_t timeline_ns; /* Of its last record. */
	struct timeline_news news;

	struct path root, too_deep;
	struct op_map paths, functions, sites;
	struct op_arena arena;

	uint32_t number, tid, context;
	uint64_t segment_serial;
	stack_t signal_stack; /* As of @jump_ns. */
	struct pending *pending;
	struct lane *next_idle;
};

/* NULL until the thread makes its first call. */
extern AGENT_PRIVATE AGENT_THREAD_LOCAL struct lane *trace_lane;

static inline bool lane_is_current(const struct lane *lane)
{
	return !((lane->epoch ^ agent_epoch()) |
		 (lane->n_commands ^ __atomic_load_n(&tracer.log.count, __ATOMIC_RELAXED)) |
		 (lane->n_outside_commands ^
		  __atomic_load_n(&tracer.outside->count, __ATOMIC_RELAXED)));
}

/* lane.c. These take the lock. */

/* Gives the thread a lane. NULL if it is not to be traced. */
struct lane *lane_create(void);
/* Catches up with forks, unloaded code and commands. */
void lane_refresh(struct lane *lane);
/* Makes room for one more frame. */
OP_MUST_USE bool lane_grow(struct lane *lane);
/* Starts the timeline's next chunk, or ends the timeline. */
OP_MUST_USE bool lane_next_chunk(struct lane *lane);
void lane_count_loss(enum odb_count cause, uint64_t count);

/* paths.c. These take the lock, and return NULL, false or 0 for want of memory or disk space. */

struct path *lane_add_path(struct lane *lane, struct path *caller, const struct call *call);
OP_MUST_USE bool lane_store_path(struct lane *lane, struct path *path);
/* The node for a timeline's entry. */
uint32_t lane_site_node(struct lane *lane, const struct frame *frame);
/* Forgets what it knew of addresses, and finds the paths of the open calls again. */
void lane_forget_paths(struct lane *lane);

static inline uint64_t path_key(const struct path *caller, uintptr_t address)
{
	return op_hash_mix(0, (uintptr_t)caller) + address;
}

static inline uint64_t site_key(uintptr_t address, uintptr_t site)
{
	return ((uint64_t)address << 20) + site;
}

static inline struct path *lane_find_path(struct lane *lane, struct path *caller, uintptr_t address)
{
	struct path *path = caller->last_callee;
	struct op_map_probe probe;

	if (op_likely(path && path->address == address))
		return path;
	probe = op_map_probe(&lane->paths, path_key(caller->callees_under, address));
	do
		path = op_map_next_pointer(&probe);
	while (path && path->address != address);
	return caller->last_callee = path;
}

/* repair.c: each ends the calls that were left without an exit. */

/* Before @call begins. */
struct layout lane_repair_for_entry(struct lane *lane, const struct call *call);
/* Before it ends. False if it is not on the stack. */
bool lane_repair_for_exit(struct lane *lane, const struct call *call);
/* At a longjmp() to a function whose stack pointer is @landing. */
void lane_repair_for_jump(struct lane *lane, uintptr_t landing);
/* Completes what a hook was doing that a signal handler has left for good, and ends its turn. */
void lane_abandon(struct lane *lane);
/* Ends all above @frame. */
void lane_unwind(struct lane *lane, const struct frame *frame, uint64_t time_ns);

/*
 * What all of a call's callees are below. Past a prologue, arguments may be waiting to be popped.
 */
static inline uintptr_t settled_sp(const struct lane *lane, const struct layout *layout,
				   uintptr_t sp)
{
	if (layout->is_inlined)
		return OP_MAX(sp, lane->top->call.sp);
	return layout->is_in_prologue ? sp : sp + layout->frame_bytes;
}

/*
 * Tells a call from deeper ones of the same function that were left. A compiler may call the exit
 * hook from a smaller frame, in a part that it has split off, or jump to it with no frame at all.
 */
static inline bool frame_is_ended_by(const struct frame *frame, const struct call *call)
{
	return frame->call.address == call->address &&
	       (call->hook_pc == call->site
			? frame[-1].call.sp >= call->sp
			: frame->call.sp >= call->sp || frame[-1].call.sp > call->sp);
}
