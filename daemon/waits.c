// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/waits.h"

#include <signal.h>
#include <stdlib.h>

#include "daemon/peek.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

/* An open wait is given this long to be peeked at before it is stored without a stack. */
#define PATIENCE_NS OP_NS_PER_S

enum wait_cause {
	WAIT_BLOCKED,
	WAIT_PREEMPTED,
	WAIT_UNSEEN, /* It began before the recording, or with the thread. */
};

struct waiter {
	struct spender who;
	enum thread_state state;
	bool is_guess;	     /* No record has confirmed @state. */
	bool is_unannounced; /* No fork told of it, so it may be past its exit record. */
	bool is_listed;	     /* By the last look at the cgroups. */
	uint64_t since_ns;   /* Its time up to here is stored, or among what follows. */

	/* These wait for a sample on the CPU. */
	uint64_t running_ns, preempted_ns;

	/* The wait that it is in. */
	enum wait_cause cause;
	uint64_t began_ns, woken_ns; /* The second is 0 until a wake-up is told of. */
	struct wait_time time;
	struct trace trace;
	uint64_t peeked_ns; /* If not 0, @trace is good only if the wait lasted until then. */
	bool is_unseen;
	TAILQ_ENTRY(waiter) unseen;

	struct thinned *thinned;

	/* Its waits are counted once anything of it has passed the image filter. */
	bool is_admitted;
	uint64_t n_waits, n_stackless_waits;
};

void waits_init(struct waits *waits, struct attributor *attributor, const struct counters *counters)
{
	*waits = (struct waits){ .attributor = attributor, .counters = counters };
	TAILQ_INIT(&waits->unseen);
}

static void destroy_waiter(struct waiter *waiter)
{
	trace_release(&waiter->trace);
	thinned_destroy(waiter->thinned);
	free(waiter);
}

void waits_release(struct waits *waits)
{
	op_map_for_each(slot, &waits->threads)
		destroy_waiter((struct waiter *)slot->value);
	op_map_release(&waits->threads);
}

static uint64_t *counts_of(const struct waits *waits)
{
	return waits->attributor->store->tallies[0].counts;
}

static struct waiter *find(const struct waits *waits, uint32_t tid)
{
	return op_map_get_pointer(&waits->threads, tid);
}

static void set_unseen(struct waits *waits, struct waiter *waiter, bool is_unseen)
{
	if (waiter->is_unseen)
		TAILQ_REMOVE(&waits->unseen, waiter, unseen);
	if (is_unseen)
		TAILQ_INSERT_TAIL(&waits->unseen, waiter, unseen);
	waiter->is_unseen = is_unseen;
}

static void advance(const struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
	uint64_t until_ns = OP_MAX(OP_MIN(time_ns, waits->stop_ns ?: time_ns), waiter->since_ns);
	uint64_t *spent = waiter->state == THREAD_RUNNING   ? &waiter->running_ns
			  : waiter->state == THREAD_BLOCKED ? &waiter->time.blocked_ns
							    : &waiter->time.runnable_ns;

	*spent += until_ns - waiter->since_ns;
	waiter->since_ns = until_ns;
}

static bool has_stack(const struct waiter *waiter, uint64_t time_ns)
{
	return waiter->trace.n_frames && waiter->peeked_ns <= time_ns;
}

static void store_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
	const struct trace *trace = has_stack(waiter, time_ns) ? &waiter->trace : NULL;

	attribute_time(waits->attributor, &waiter->who, trace, THREAD_BLOCKED,
		       waiter->time.blocked_ns);
	attribute_time(waits->attributor, &waiter->who, trace, THREAD_RUNNABLE,
		       waiter->time.runnable_ns);
	waiter->time = (struct wait_time){ 0 };
}

static bool is_admitted(const struct waits *waits, const struct waiter *waiter, bool is_known)
{
	struct attributor *attributor = waits->attributor;
	const struct trace *trace = &waiter->trace;
	struct mapping *leaf = NULL;

	if (waiter->is_admitted || !attributor->settings->images.count)
		return true;
	attributor_begin(attributor, waiter->who.pid, waiter->who.tid,
			 is_known ? trace->time_ns : 0);
	if (is_known && trace->n_kernel_frames)
		leaf = kernel_find(attributor->kernel, trace->frames[0].address);
	else if (is_known && attributor->process)
		leaf = attributor_find_user(attributor, trace->frames[0].address);
	return attributor_admits(attributor, (leaf ?: &attributor->unknown)->code);
}

static void count_wait(struct waits *waits, struct waiter *waiter, bool is_known)
{
	const bool has_stacks = waits->counters->plan->wall.has_stacks;
	uint64_t *counts = counts_of(waits);

	waiter->n_waits++;
	waiter->n_stackless_waits += !has_stacks || !is_known;
	waiter->is_admitted = is_admitted(waits, waiter, is_known);
	if (!waiter->is_admitted)
		return;
	counts[ODB_COUNT_WAITS] += waiter->n_waits;
	counts[has_stacks ? ODB_COUNT_WAITS_THINNED : ODB_COUNT_WAITS_DENIED] +=
		waiter->n_stackless_waits;
	waiter->n_waits = waiter->n_stackless_waits = 0;
}

static void end_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
	bool is_known = has_stack(waiter, time_ns);

	if (waiter->cause != WAIT_UNSEEN)
		count_wait(waits, waiter, is_known);
	/* A thread is preempted where it runs, which is what the samples on the CPU show. */
	if (!is_known && waiter->cause == WAIT_PREEMPTED)
		waiter->preempted_ns += waiter->time.runnable_ns;
	else if (is_known || waiter->cause == WAIT_UNSEEN ||
		 !thinned_add(&waiter->thinned, waiter->time))
		store_wait(waits, waiter, time_ns);
	if (is_known && waiter->cause == WAIT_BLOCKED && waiter->thinned)
		thinned_learn(waiter->thinned, (waiter->woken_ns ?: time_ns) - waiter->began_ns,
			      &waiter->trace, waits->attributor, &waiter->who);
	waiter->time = (struct wait_time){ 0 };
	waiter->trace.n_frames = waiter->peeked_ns = 0;
	set_unseen(waits, waiter, false);
}

static void store_leftovers(struct waits *waits, struct waiter *waiter)
{
	attribute_time(waits->attributor, &waiter->who, NULL, THREAD_RUNNING, waiter->running_ns);
	attribute_time(waits->attributor, &waiter->who, NULL, THREAD_RUNNABLE,
		       waiter->preempted_ns);
	waiter->running_ns = waiter->preempted_ns = 0;
}

static void forget_thinned(struct waits *waits, struct waiter *waiter)
{
	if (waiter->thinned)
		thinned_store(waiter->thinned, true, waits->attributor, &waiter->who);
	thinned_destroy(op_take(waiter->thinned));
}

static void end_waiter(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
	if (!waiter)
		return;
	advance(waits, waiter, time_ns);
	store_wait(waits, waiter, time_ns);
	store_leftovers(waits, waiter);
	forget_thinned(waits, waiter);
	set_unseen(waits, waiter, false);
	op_map_remove(&waits->threads, waiter->who.tid, (uintptr_t)waiter);
	destroy_waiter(waiter);
}

static struct waiter *begin_waiter(struct waits *waits, struct spender who, enum thread_state state,
				   uint64_t time_ns)
{
	struct waiter *waiter = malloc(sizeof(*waiter));

	end_waiter(waits, find(waits, who.tid), time_ns);
	if (!waiter || !op_map_add(&waits->threads, who.tid, (uintptr_t)waiter)) {
		counts_of(waits)[ODB_COUNT_SWITCHES_LOST]++;
		free(waiter);
		return NULL;
	}
	time_ns = OP_MAX(time_ns, waits->start_ns);
	*waiter = (struct waiter){
		.who = who,
		.state = state,
		.cause = WAIT_UNSEEN,
		.since_ns = time_ns,
		.began_ns = time_ns,
	};
	set_unseen(waits, waiter, state == THREAD_BLOCKED);
	return waiter;
}

static struct thread *living_thread(const struct waits *waits, uint32_t tid)
{
	struct thread *thread = op_map_get_pointer(&waits->attributor->tasks->threads, tid);

	return thread && !thread->exit_ns ? thread : NULL;
}

static struct waiter *adopt(struct waits *waits, uint32_t tid, uint64_t time_ns)
{
	const struct thread *thread = living_thread(waits, tid);
	struct procfs_status status;
	struct waiter *waiter;

	if (!thread || !procfs_read_status(thread->process->pid, tid, &status) || status.is_dead)
		return NULL;
	waiter = begin_waiter(waits, (struct spender){ thread->process->pid, tid, status.cpu, 0 },
			      status.is_runnable ? THREAD_RUNNING : THREAD_BLOCKED, time_ns);
	if (waiter)
		waiter->is_guess = true;
	return waiter;
}

struct roll_call {
	struct waits *waits;
	uint64_t time_ns;
};

static void note_member(void *context, uint32_t tid, uint64_t cgroup_id)
{
	const struct roll_call *call = context;
	struct waiter *waiter = find(call->waits, tid);

	if (!waiter && call->waits->counters->target.cgroup_fd >= 0)
		waiter = adopt(call->waits, tid, call->time_ns);
	if (waiter) {
		waiter->who.cgroup_id = cgroup_id;
		waiter->is_listed = true;
	}
}

/* No record tells of a thread that is moved into a cgroup or out of it while it sleeps. */
static void call_roll(struct waits *waits, uint64_t time_ns)
{
	cgroups_list_threads(waits->attributor->cgroups, waits->counters->target.cgroup_fd,
			     note_member, &(struct roll_call){ waits, time_ns });
}

void waits_start(struct waits *waits, uint64_t start_ns)
{
	const struct target *target = &waits->counters->target;

	waits->start_ns = start_ns;
	if (target->kind == TARGET_COMMAND)
		return;
	op_map_for_each(slot, &waits->attributor->tasks->threads)
		if (target->cgroup_fd < 0)
			adopt(waits, ((struct thread *)slot->value)->tid, start_ns);
	call_roll(waits, start_ns);
	waits_peek(waits, SIZE_MAX);
}

/* The code that the process's stacks point into is about to go. An exec also ends its threads. */
static void leave_code(struct waits *waits, const struct process *process,
		       const struct sideband *record)
{
	for (const struct thread *thread = LIST_FIRST(&process->threads); thread;
	     thread = LIST_NEXT(thread, siblings)) {
		struct waiter *waiter = find(waits, thread->tid);

		if (waiter && record->is_exec)
			end_waiter(waits, waiter, record->time_ns);
		else if (waiter)
			forget_thinned(waits, waiter);
	}
}

static bool replaces_file(struct process *process, const struct mapping_report *mapping)
{
	const struct mapping *old = maps_find(&process->maps, mapping->start);

	return old && old->code->inode;
}

void waits_note_task(struct waits *waits, const struct sideband *record)
{
	struct process *process =
		op_map_get_pointer(&waits->attributor->tasks->processes, record->pid);
	const bool is_fork = record->type == PERF_RECORD_FORK;
	struct waiter *known = find(waits, is_fork ? record->parent_tid : record->tid);
	struct spender who = known ? known->who : (struct spender){ 0 };
	/* The side band is not confined to the cgroup. */
	bool is_ours = (known || waits->counters->target.cgroup_fd < 0) && (int32_t)record->tid > 0;

	who.pid = record->pid;
	who.tid = record->tid;
	if (record->type == PERF_RECORD_EXIT)
		end_waiter(waits, known, record->time_ns);
	if (process && (record->is_exec || (record->type == PERF_RECORD_MMAP2 &&
					    replaces_file(process, &record->mapping))))
		leave_code(waits, process, record);
	if (is_ours && (is_fork || record->is_exec))
		begin_waiter(waits, who, is_fork ? THREAD_RUNNABLE : THREAD_RUNNING,
			     record->time_ns);
}

/* Its next record shows that @waiter has been on a CPU, or off one, though we thought otherwise. */
static void correct(struct waits *waits, struct waiter *waiter, bool was_running, uint64_t time_ns)
{
	if (!waiter->is_guess && time_ns > waiter->since_ns) {
		attribute_time(waits->attributor, &waiter->who, NULL, THREAD_ANY_STATE,
			       time_ns - waiter->since_ns);
		waiter->since_ns = time_ns;
	}
	waiter->cause = WAIT_UNSEEN;
	waiter->state = was_running ? THREAD_RUNNING : THREAD_RUNNABLE;
	if (waiter->peeked_ns)
		waiter->trace.n_frames = waiter->peeked_ns = 0;
}

static struct waiter *obtain(struct waits *waits, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct waiter *waiter = find(waits, tid);
	const struct thread *thread;

	if (op_likely(waiter))
		return waiter;
	thread = tasks_find(waits->attributor->tasks, pid, tid, time_ns);
	if (!thread || thread->exit_ns)
		return NULL;
	waiter = begin_waiter(waits, (struct spender){ .pid = pid, .tid = tid }, THREAD_RUNNING,
			      time_ns);
	if (waiter)
		waiter->is_guess = waiter->is_unannounced = waiter->is_listed = true;
	return waiter;
}

void waits_note_switch(struct waits *waits, const struct task_switch *record, int cpu)
{
	struct waiter *waiter = obtain(waits, record->pid, record->tid, record->time_ns);

	if (!waiter)
		return;
	if (op_unlikely(record->is_out != (waiter->state == THREAD_RUNNING)))
		correct(waits, waiter, record->is_out, record->time_ns);
	advance(waits, waiter, record->time_ns);
	waiter->is_guess = false;
	if (!record->is_out) {
		end_wait(waits, waiter, record->time_ns);
		waiter->state = THREAD_RUNNING;
	} else {
		waiter->state = record->is_preempted ? THREAD_RUNNABLE : THREAD_BLOCKED;
		waiter->cause = record->is_preempted ? WAIT_PREEMPTED : WAIT_BLOCKED;
		waiter->began_ns = record->time_ns;
		waiter->woken_ns = 0;
		set_unseen(waits, waiter, !record->is_preempted && !waiter->trace.n_frames);
	}
	waiter->who.cpu = cpu;
}

void waits_note_wakeup(struct waits *waits, uint32_t tid, uint64_t time_ns)
{
	struct waiter *waiter = find(waits, tid);

	if (!waiter || waiter->state != THREAD_BLOCKED)
		return;
	advance(waits, waiter, time_ns);
	waiter->state = THREAD_RUNNABLE;
	waiter->woken_ns = waiter->since_ns;
}

void waits_note_stack(struct waits *waits, struct sample *sample)
{
	struct waiter *waiter = obtain(waits, sample->pid, sample->tid, sample->time_ns);

	if (!waiter)
		return;
	waiter->who.cgroup_id = sample->cgroup_id;
	waiter->peeked_ns = 0;
	attribute_trace(waits->attributor, sample, &waiter->trace);
}

void waits_note_running(struct waits *waits, const struct sample *sample, enum odb_count fate)
{
	const struct wall_plan *plan = &waits->counters->plan->wall;
	struct waiter *waiter = find(waits, sample->tid);
	uint64_t running_ns;

	if (!waiter || (fate != ODB_N_COUNTS && fate != ODB_COUNT_FILTERED))
		return;
	advance(waits, waiter, sample->time_ns);
	waiter->who.cgroup_id = sample->cgroup_id;
	/* Where the kernel is not sampled, its time must not go to the user code that follows. */
	running_ns = OP_MIN(waiter->running_ns, plan->user_period_ns ?: UINT64_MAX);
	if (fate == ODB_N_COUNTS) {
		waiter->is_admitted = true;
		attribute_time_again(waits->attributor, &waiter->who, THREAD_RUNNING, running_ns);
		attribute_time_again(waits->attributor, &waiter->who, THREAD_RUNNABLE,
				     waiter->preempted_ns);
	}
	waiter->running_ns -= running_ns;
	waiter->preempted_ns = 0;
}

void waits_peek(struct waits *waits, size_t limit)
{
	uint64_t room[SETTINGS_MAX_STACK_BYTES / sizeof(uint64_t)];
	struct tasks *tasks = waits->attributor->tasks;

	for (struct waiter *waiter;
	     !waits->stop_ns && limit-- && (waiter = TAILQ_FIRST(&waits->unseen));) {
		struct sample sample = { .pid = waiter->who.pid, .tid = waiter->who.tid };

		set_unseen(waits, waiter, false);
		if (!peek_thread(sample.pid, sample.tid, room, waits->counters->feeds.stack_bytes,
				 &sample.user))
			continue;
		waiter->peeked_ns = sample.time_ns = tasks_now_ns(tasks);
		attribute_trace(waits->attributor, &sample, &waiter->trace);
	}
}

static bool is_gone(const struct waits *waits, const struct waiter *waiter)
{
	if (waits->counters->target.cgroup_fd >= 0 && !waiter->is_listed)
		return true;
	return !living_thread(waits, waiter->who.tid) ||
	       (waiter->is_unannounced &&
		tgkill((pid_t)waiter->who.pid, (pid_t)waiter->who.tid, 0) < 0 && errno == ESRCH);
}

static void settle(struct waits *waits, struct waiter *waiter, uint64_t horizon_ns, bool all)
{
	advance(waits, waiter, horizon_ns);
	if (all || has_stack(waiter, horizon_ns) || horizon_ns >= waiter->began_ns + PATIENCE_NS)
		store_wait(waits, waiter, horizon_ns);
	if (all)
		store_leftovers(waits, waiter);
	if (waiter->thinned &&
	    !thinned_store(waiter->thinned, all, waits->attributor, &waiter->who))
		forget_thinned(waits, waiter);
	waiter->is_listed = false;
}

void waits_settle(struct waits *waits, uint64_t horizon_ns, bool all)
{
	OP_SCOPED(id_list_release) struct id_list gone = { 0 };

	if (waits->counters->target.cgroup_fd >= 0)
		call_roll(waits, horizon_ns);
	op_map_for_each(slot, &waits->threads) {
		struct waiter *waiter = (struct waiter *)slot->value;

		if (is_gone(waits, waiter) && op_reserve(gone.ids, gone.capacity, gone.count + 1))
			gone.ids[gone.count++] = waiter->who.tid;
		else
			settle(waits, waiter, horizon_ns, all);
	}
	for (size_t i = 0; i < gone.count; i++)
		end_waiter(waits, find(waits, gone.ids[i]), horizon_ns);
}
