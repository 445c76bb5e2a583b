// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The inside of libopvm. Everything here needs vm_lock(), unless it says otherwise. The lock blocks
 * signals, and the signal handler takes none.
 */
#pragma once

#include <pthread.h>

#include "agents/common/agent.h"
#include "agents/vm/opvm.h"
#include "agents/vm/ring.h"
#include "libutil/arena.h"
#include "libutil/map.h"

struct vm_code {
	struct opvm_code_info info;
	uint32_t id;
	uint32_t n_holders; /* The VM until it removes the code, and each profiler with a tally. */
	bool is_removed;
};

struct vm_site {
	struct opvm_place place;
	struct vm_site *next;
};

/* What one profiler has seen of one code object. Its calls are in struct opvm_counter. */
struct vm_tally {
	struct vm_code *code;
	uint64_t total_samples, total_ns;
	uint64_t last_stack; /* So that a recursive function counts once in a sample. */
	struct vm_site *sites;
	size_t n_sites;
	struct odb_frame frame; /* In the session; its image is 0 until it is needed. */
};

/* Why samples are not in the session. */
enum vm_loss {
	VM_LOSS_BUFFER,
	VM_LOSS_UNTAKEN,
	VM_LOSS_MEMORY,
	VM_LOSS_STORE, /* These are in the result all the same. */
	VM_N_LOSSES,
};

/* All that a reset discards. */
struct vm_results {
	struct op_arena arena;
	struct op_map tallies; /* By the code's ID. */
	struct op_map sites;   /* By that and the pc. */
	uint64_t n_stacks;
	uint64_t samples, ns, lost_calls;
	uint64_t losses[VM_N_LOSSES];

	/* Of the session. Each number is 0 until it is needed. */
	uint32_t context, sample_metric, call_metric;
	struct op_map shares; /* What this profiler has added to each row, by the row's address. */
	uint64_t told[VM_N_LOSSES + 1]; /* Its part of the counts of each loss, and of all. */
	uint64_t unstored_calls;	/* Where counters without a row point. */

	/* For vm_session_overdue(), and so atomic. The second is set last. */
	uint64_t *received_cell, *untaken_cell;
	uint64_t n_overdue;
};

static inline uint64_t vm_untallied_samples(const struct vm_results *results)
{
	return results->losses[VM_LOSS_BUFFER] + results->losses[VM_LOSS_UNTAKEN] +
	       results->losses[VM_LOSS_MEMORY];
}

struct vm_profiler {
	struct opvm shared;
	struct vm_profiler *next, **link;
	struct opvm_host host;
	struct opvm_options options;
	enum opvm_state state;
	pthread_t thread;
	uint32_t tid;
	uint32_t lane;
	struct vm_results results;

	/*
	 * The sampler. Ticks change these without the lock, so they are atomic or the ticks' own.
	 */
	uint64_t period_ns;
	clockid_t clock;
	uint64_t last_tick_ns;
	uint64_t carried_ns; /* From the last tick to the last stop. */
	uint64_t due_ns;     /* What the next safe point's sample will weigh. */
	uint64_t missed_ns;  /* Was due, but the VM went idle without taking it. */
	uint64_t idle_samples, overflowed_samples;
	struct vm_ring ring; /* Has no words if the VM takes all of its own samples. */
	struct opvm_frame *read_frames, *drained_frames;
	struct odb_frame *stored_frames;
	struct vm_timer *timer;
	uint64_t next_wall_tick_ns;
	bool needs_helper;

	char label[];
};

/* profiler.c */

extern AGENT_PRIVATE struct vm_profiler *vm_profilers;

/* It does not nest. False, with nothing to unlock, if the process has no memory at all. */
OP_MUST_USE bool vm_lock(void);
void vm_unlock(void); /* Restores errno. */

/* code.c */

/* An ID that is not valid gets the code 0, "[unknown]". */
struct vm_code *vm_code_hold(uint32_t id);
void vm_code_release(struct vm_code *code);
uint32_t vm_code_line(const struct vm_code *code, uint32_t pc);

/* sampler.c */

/* From start to reset. */
int vm_sampler_prepare(struct vm_profiler *vm);
void vm_sampler_release(struct vm_profiler *vm);
/* While it runs, on the calling thread. False with errno set. */
OP_MUST_USE bool vm_sampler_start(struct vm_profiler *vm);
void vm_sampler_stop(struct vm_profiler *vm);
/* In the child of a fork: forgets the parent's timer and samples. */
void vm_sampler_forget(struct vm_profiler *vm);
/* Async-signal-safe, and needs no lock. For one thread at a time. */
void vm_sampler_tick(struct vm_profiler *vm);
/* Moves what ticks have left into the results. */
void vm_sampler_drain(struct vm_profiler *vm);
/* Needs no lock. */
uint64_t vm_samples_in(const struct vm_profiler *vm, uint64_t ns);

/* timer.c: ticks on a thread's CPU time. */

uint64_t vm_timer_resolution_ns(void);
/* For the calling thread. NULL with errno set. */
struct vm_timer *vm_timer_start(struct vm_profiler *vm, uint64_t first_ns);
/* Waits for a tick that is under way. */
void vm_timer_stop(struct vm_timer *timer);
void vm_timer_forget_all(void);
/* Lets the calling thread get its ticks. Call it without the lock, which restores the mask. */
void vm_timer_unblock(void);

/* helper.c: the thread that ticks on wall time, and drains. It ends when it is not needed. */

/* Call it after setting @needs_helper. False with errno set. */
OP_MUST_USE bool vm_helper_attend(struct vm_profiler *vm);
void vm_helper_forget(void);

/* tally.c */

void vm_tally_sample(struct vm_profiler *vm, const struct opvm_frame *frames, size_t depth,
		     uint64_t ns);
void vm_tally_loss(struct vm_profiler *vm, enum vm_loss loss, uint64_t n_samples);
/* Leaves the session as it is. */
void vm_tally_release(struct vm_profiler *vm);

/* session.c. Without a session these do nothing, and succeed. */

/* False with errno set. */
OP_MUST_USE bool vm_session_open(void);
/* As opvm_set_session_dir(), but a @path that cannot be written changes nothing. Takes the lock. */
int vm_session_move(const char *path);
/* Sets @tally->frame. */
OP_MUST_USE bool vm_session_name(struct vm_profiler *vm, struct vm_tally *tally);
/* The sample's frames are in @vm->stored_frames. */
OP_MUST_USE bool vm_session_sample(struct vm_profiler *vm, size_t depth, uint64_t ns);
/* Where to count the calls; never NULL. */
uint64_t *vm_session_counter(struct vm_profiler *vm, struct vm_tally *tally);
/* Brings the counts of samples received and lost up to date. */
void vm_session_count(struct vm_profiler *vm);
/* Readies the next, if the process has a segment by now. */
void vm_session_expect_overdue(struct vm_profiler *vm);
/*
 * Has the session count this many samples as lost until the next call, so that it is right if the
 * process is killed. Async-signal-safe, and needs no lock.
 */
void vm_session_overdue(struct vm_profiler *vm, uint64_t n_samples);
/* Takes out what this profiler has put in. */
void vm_session_withdraw(struct vm_profiler *vm);
