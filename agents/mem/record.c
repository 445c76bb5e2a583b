// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/record.h"

#include <signal.h>
#include <unistd.h>

#include "agents/mem/ledger.h"
#include "agents/mem/rows.h"
#include "agents/mem/sampler.h"

bool records_all_blocks;

/* Whether the settings have been read, and the delay is over. */
static bool has_begun;

static __attribute__((noinline)) bool may_begin(void)
{
	if (!lane_settle() || agent_kernel_ns() < settings.origin_ns + settings.delay_ns)
		return false;
	__atomic_store_n(&records_all_blocks, mem_takes_all_blocks(&settings), __ATOMIC_RELAXED);
	__atomic_store_n(&has_begun, true, __ATOMIC_RELEASE);
	return true;
}

static inline bool wants(enum odb_resource resource)
{
	return op_likely(!thread.is_muted && !agent_is_locked()) &&
	       (op_likely(__atomic_load_n(&has_begun, __ATOMIC_ACQUIRE)) || may_begin()) &&
	       settings.resources >> resource & 1;
}

bool is_recorded(enum odb_resource resource)
{
	return wants(resource);
}

static inline __attribute__((always_inline)) void set_busy(bool is_busy)
{
	op_signal_fence();
	thread.busy_sp = is_busy ? (uintptr_t)__builtin_dwarf_cfa() : 0;
	op_signal_fence();
}

/* With signals blocked, so that no more is deferred meanwhile. */
static __attribute__((noinline)) void catch_up(struct lane *lane)
{
	sigset_t before;

	agent_block_signals(&before);
	set_busy(true);
	for (struct deferred *at = lane->deferred; at < lane->deferred + lane->n_deferred; at++) {
		struct release release = { lane, at->resource, lane_now(lane), NULL,
					   at->block.row };

		if (at->is_release)
			ledger_release(&release, at->block.address, at->block.bytes,
				       at->block.start_ns);
		else
			ledger_begin(lane, at->resource, &at->block);
	}
	lane->n_deferred = 0;
	set_busy(false);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* NULL if there is nothing to record with. Otherwise the thread is busy until it leaves. */
static inline struct lane *enter(bool may_start)
{
	struct lane *lane = lane_get(may_start);

	if (op_likely(lane))
		set_busy(true);
	return lane;
}

static inline void leave(struct lane *lane)
{
	set_busy(false);
	if (op_unlikely(lane->n_deferred))
		catch_up(lane);
}

void record_abandon(void)
{
	struct lane *lane = thread.lane;
	sigset_t before;

	if (!thread.busy_sp || agent_is_locked())
		return;
	agent_block_signals(&before);
	/* After a fork, the lane is the parent's. */
	if (lane->recording->pid == getpid()) {
		ledger_recover(lane);
		walker_forget_stack(lane->walker);
		lane_count_loss(ODB_COUNT_CUT_SHORT);
		leave(lane);
	} else if (lane_process_id() == getpid()) {
		set_busy(false);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The interrupted code may hold a table's lock, so a signal handler leaves its news for that. */
static __attribute__((noinline)) void defer(const struct row_kind *kind, uint64_t address,
					    uint64_t bytes, const struct caller *caller)
{
	struct deferred news = { kind->resource,
				 kind->role == ODB_ROLE_RELEASE,
				 { address, bytes, 0, NULL } };
	struct lane *lane = thread.lane;

	if (!agent_lock())
		return;
	news.block.start_ns = agent_kernel_ns();
	/* After a fork, the lane is the parent's. */
	if (lane->recording->process_serial == agent_process_serial()) {
		if (!news.is_release || settings.has_timeline)
			news.block.row = row_for_handler(lane, caller, kind);
		if (lane->n_deferred == MAX_DEFERRED)
			agent_count(ODB_COUNT_NO_MEMORY, 1);
		else if (news.is_release || news.block.row)
			lane->deferred[lane->n_deferred++] = news;
	}
	agent_unlock();
}

static inline void begin(const struct row_kind *kind, uint64_t address, uint64_t bytes,
			 const struct caller *caller)
{
	struct block block = { address, bytes, 0, NULL };
	struct lane *lane;

	if (op_unlikely(thread.busy_sp)) {
		defer(kind, address, bytes, caller);
		return;
	}
	lane = enter(true);
	if (op_unlikely(!lane))
		return;
	table_prefetch(&lane->recording->tables[kind->resource], address);
	block.row = row_for_stack(lane, caller, kind);
	block.start_ns = lane_now(lane);
	if (op_likely(block.row))
		ledger_begin(lane, kind->resource, &block);
	leave(lane);
}

/* Draws the next distance. A thread's first block is judged by one too, like any other. */
static bool is_sampled(uint64_t bytes)
{
	bool is_first = !thread.is_sampling;

	thread.is_sampling = true;
	/* The child of a fork must not repeat its parent's choices. */
	thread.random += agent_kernel_ns() ^ (uintptr_t)&thread;
	thread.bytes_to_skip = (int64_t)sampler_distance(settings.sample_bytes, &thread.random);
	if (!is_first)
		return true;
	thread.bytes_to_skip -= (int64_t)(bytes + !bytes);
	return thread.bytes_to_skip <= 0 && is_sampled(bytes);
}

static void check_debugger(void *ret)
{
	*(bool *)ret = mem_is_debugged();
}

/* Without a debugger, the signal would end the program. */
static __attribute__((noinline)) void stop_in_debugger(void)
{
	static bool has_warned;
	bool is_debugged = false;

	if (!agent_lock())
		return;
	agent_run_roomy(check_debugger, &is_debugged);
	if (!is_debugged && !has_warned)
		agent_warn("cannot break: no debugger is attached; try \"gdb -p %d\"", getpid());
	has_warned |= !is_debugged;
	agent_unlock();
	if (is_debugged)
		raise(SIGTRAP);
}

void record_block(enum odb_resource resource, enum odb_role role, const void *address, size_t bytes,
		  const struct caller *caller)
{
	bool is_wanted = wants(resource);

	thread.bytes_to_skip = 0;
	if (op_unlikely(!is_wanted)) {
		thread.is_sampling = false;
		return;
	}
	if (op_unlikely(!records_all_blocks) &&
	    ((settings.sample_bytes && !is_sampled(bytes)) || bytes < settings.min_bytes ||
	     bytes > settings.max_bytes))
		return;
	begin(&(struct row_kind){ resource, role, NULL }, (uintptr_t)address, bytes, caller);
	if (op_unlikely(settings.breaks))
		stop_in_debugger();
}

void record_resource(enum odb_resource resource, enum odb_role role, uint64_t address,
		     uint64_t bytes, const char *path, const struct caller *caller)
{
	if (wants(resource))
		begin(&(struct row_kind){ resource, role, path }, address, bytes, caller);
}

bool record_late_release(enum odb_resource resource, uint64_t address, uint64_t bytes,
			 uint64_t latest_ns, const struct caller *caller)
{
	struct lane *lane;
	bool found;

	if (op_unlikely(!wants(resource)))
		return false;
	if (op_unlikely(thread.busy_sp)) {
		defer(&(struct row_kind){ resource, ODB_ROLE_RELEASE, NULL }, address, bytes,
		      caller);
		return true;
	}
	lane = enter(false);
	if (op_unlikely(!lane))
		return false;
	table_prefetch(&lane->recording->tables[resource], address);
	found = ledger_release(&(struct release){ lane, resource, lane_now(lane), caller, NULL },
			       address, bytes, latest_ns);
	leave(lane);
	return found;
}

uint64_t record_now(void)
{
	uint64_t now_ns = agent_kernel_ns();

	return thread.lane ? OP_MAX(now_ns, thread.lane->last_ns) : now_ns;
}

struct doubtful_release record_doubt(enum odb_resource resource, const void *address)
{
	struct doubtful_release release = { resource, { .address = (uintptr_t)address }, 0 };
	struct lane *lane;

	if (!wants(resource))
		return release;
	if (op_unlikely(thread.busy_sp)) {
		release.time_ns = record_now();
		return release;
	}
	lane = enter(false);
	if (!lane)
		return release;
	if (table_take(&lane->recording->tables[resource], (uintptr_t)address, UINT64_MAX,
		       &release.block))
		release.time_ns = lane_now(lane);
	leave(lane);
	return release;
}

void record_outcome(const struct doubtful_release *doubt, bool has_happened,
		    const struct caller *caller)
{
	struct block displaced;
	struct lane *lane;

	if (!doubt->time_ns)
		return;
	if (!doubt->block.row) {
		if (has_happened)
			record_late_release(doubt->resource, doubt->block.address, 0,
					    doubt->time_ns, caller);
		return;
	}
	lane = enter(false);
	if (!lane)
		return;
	if (has_happened)
		ledger_end(&(struct release){ lane, doubt->resource, doubt->time_ns, caller, NULL },
			   &doubt->block);
	else if (!table_put(&lane->recording->tables[doubt->resource], &doubt->block, &displaced))
		lane_count_loss(ODB_COUNT_NO_MEMORY);
	leave(lane);
}
