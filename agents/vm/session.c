// SPDX-License-Identifier: LGPL-2.1-or-later
/* Writes a profiler's results to the session as they come, and takes them out again on a reset. */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "agents/vm/profiler.h"
#include "libdb/calls.h"
#include "libutil/clock.h"
#include "libutil/text.h"

#define RECEIVED VM_N_LOSSES

struct share {
	uint64_t *row;
	uint64_t values[2];
};

static const enum odb_count counts[] = {
	[VM_LOSS_BUFFER] = ODB_COUNT_VM_BUFFER_FULL,
	[VM_LOSS_UNTAKEN] = ODB_COUNT_VM_UNTAKEN,
	[VM_LOSS_MEMORY] = ODB_COUNT_NO_MEMORY,
	[VM_LOSS_STORE] = ODB_COUNT_STORE_FULL,
	[RECEIVED] = ODB_COUNT_RECEIVED,
};

static bool is_declined;

static struct odb_writer *writer(void)
{
	return is_declined ? NULL : agent_writer();
}

bool vm_session_open(void)
{
	return is_declined || !agent_session_dir() || agent_writer();
}

static int set_session_dir(const char *path)
{
	const char *now = is_declined ? NULL : agent_session_dir();

	if (path && now ? !strcmp(path, now) : path == now)
		return OPVM_OK;
	for (const struct vm_profiler *vm = vm_profilers; vm; vm = vm->next)
		if (vm->state != OPVM_INACTIVE)
			return OPVM_ERR_STATE;
	agent_end_segment(false);
	is_declined = !path;
	return !path || agent_set_session_dir(path) ? OPVM_OK : OPVM_ERR_ARGUMENT;
}

static int resolve_session_dir(const char *path)
{
	char absolute[PATH_MAX / 2] = "";

	if (path && *path != '/' && getcwd(absolute, sizeof(absolute) - 1))
		*strchr(absolute, '\0') = '/';
	if (path && (!*path || !op_copy_text(strchr(absolute, '\0'),
					     sizeof(absolute) - strlen(absolute), path)))
		return OPVM_ERR_ARGUMENT;
	return set_session_dir(path ? absolute : NULL);
}

AGENT_EXPORT int opvm_set_session_dir(const char *path)
{
	int status;

	if (!vm_lock())
		return OPVM_ERR_MEMORY;
	status = resolve_session_dir(path);
	vm_unlock();
	return status;
}

int vm_session_move(const char *path)
{
	char before[PATH_MAX];
	int status, cause = errno;

	if (!vm_lock())
		return OPVM_ERR_MEMORY;
	op_copy_text(before, sizeof(before), is_declined ? "" : agent_session_dir() ?: "");
	status = resolve_session_dir(path);
	if (!status && !vm_session_open()) {
		cause = errno;
		status = OPVM_ERR_SESSION;
		set_session_dir(*before ? before : NULL);
	}
	vm_unlock();
	errno = cause;
	return status;
}

static uint32_t context_of(struct vm_profiler *vm)
{
	return vm->results.context = vm->results.context ?: agent_context(vm->tid, vm->lane);
}

static uint32_t define_sample_metric(const struct vm_profiler *vm)
{
	bool is_wall = vm->options.clock == OPVM_WALL_TIME;
	const struct odb_metric metric = {
		.name = is_wall ? ODB_WALL_TIME : "TIMER",
		.description =
			is_wall ? "Real time in an interpreter" : "CPU time in an interpreter",
		.frequency_hz = (OP_NS_PER_S + vm->period_ns / 2) / vm->period_ns,
		.shape = vm->options.max_depth > 1 ? ODB_SHAPE_STACKS : ODB_SHAPE_FLAT,
		.n_columns = 2,
		.columns = { { ODB_COLUMN_WEIGHT, "ns", ODB_MERGE_SUM },
			     { ODB_COLUMN_SAMPLES, "count", ODB_MERGE_SUM } },
	};

	return odb_writer_metric(writer(), &metric);
}

static uint32_t sample_metric(struct vm_profiler *vm)
{
	return vm->results.sample_metric = vm->results.sample_metric ?: define_sample_metric(vm);
}

bool vm_session_name(struct vm_profiler *vm, struct vm_tally *tally)
{
	const struct opvm_code_info *info = &tally->code->info;
	struct odb_frame frame;

	if (tally->frame.image || !writer())
		return true;
	if (!agent_named_frame(vm->label, &(struct odb_name){ info->name, info->file, info->line },
			       &frame))
		return false;
	tally->frame = frame;
	return true;
}

static void add_to(uint64_t *stored, uint64_t amount)
{
	__atomic_store_n(stored, *stored + amount, __ATOMIC_RELAXED);
}

static struct share *share_of(struct vm_results *results, uint64_t *row)
{
	struct share *share = op_map_get_pointer(&results->shares, (uintptr_t)row);

	if (share)
		return share;
	share = op_arena_array(&results->arena, 1, sizeof(*share));
	if (!share || !op_map_add(&results->shares, (uintptr_t)row, (uintptr_t)share))
		return NULL;
	share->row = row;
	return share;
}

bool vm_session_sample(struct vm_profiler *vm, size_t depth, uint64_t ns)
{
	const uint64_t values[] = { ns, vm_samples_in(vm, ns) };
	size_t max_depth = vm->options.max_depth;
	struct odb_sample sample = { .frames = vm->stored_frames,
				     .n_frames = OP_MIN(depth, max_depth),
				     .truncated = depth > max_depth && max_depth > 1 };
	struct share *share;
	uint64_t *row;

	if (!writer())
		return true;
	sample.metric = sample_metric(vm);
	sample.context = context_of(vm);
	row = sample.metric && sample.context ? odb_writer_row(writer(), &sample, ODB_NODE_ROOT)
					      : NULL;
	share = row ? share_of(&vm->results, row) : NULL;
	if (!share)
		return false;
	for (size_t i = 0; i < OP_COUNT(values); i++) {
		share->values[i] += values[i];
		add_to(&row[i], values[i]);
	}
	return true;
}

static uint64_t *call_row(struct vm_profiler *vm, struct vm_tally *tally)
{
	struct odb_sample sample = { .context = context_of(vm),
				     .frames = &tally->frame,
				     .n_frames = 1 };
	struct odb_metric metric = odb_calls_metric;

	metric.shape = ODB_SHAPE_FLAT;
	vm->results.call_metric = vm->results.call_metric ?: odb_writer_metric(writer(), &metric);
	sample.metric = vm->results.call_metric;
	if (!sample.metric || !sample.context || !vm_session_name(vm, tally))
		return NULL;
	return odb_writer_row(writer(), &sample, ODB_NODE_ROOT);
}

uint64_t *vm_session_counter(struct vm_profiler *vm, struct vm_tally *tally)
{
	uint64_t *row = writer() ? call_row(vm, tally) : NULL;

	if (!row && writer()) {
		if (!vm->results.unstored_calls)
			agent_warn("some calls are not recorded: the sample file cannot grow");
		agent_count(ODB_COUNT_STORE_FULL, 1);
	}
	return row ?: &vm->results.unstored_calls;
}

/* All profilers with the same metric share it. NULL if there is no room. */
static uint64_t *cell_of(struct vm_profiler *vm, size_t which)
{
	uint32_t metric = sample_metric(vm);

	return metric ? odb_writer_counter_cell(writer(), metric,
						odb_count_info(counts[which])->name)
		      : NULL;
}

static void tell(struct vm_profiler *vm, size_t which, uint64_t value)
{
	uint64_t *told = &vm->results.told[which], *cell;

	if (value == *told)
		return;
	cell = cell_of(vm, which);
	/* If there is no room for the metric's own counter, the segment's is there already. */
	if (cell)
		__atomic_fetch_add(cell, value - *told, __ATOMIC_RELAXED);
	else if (which != RECEIVED && value > *told)
		agent_count(ODB_COUNT_STORE_FULL, value - *told);
	*told = value;
}

/* It makes no segment, or each child that only goes on to exec would leave one. */
void vm_session_expect_overdue(struct vm_profiler *vm)
{
	struct vm_results *results = &vm->results;

	if (results->untaken_cell || !agent_segment_serial() || !writer())
		return;
	results->received_cell = cell_of(vm, RECEIVED);
	if (results->received_cell)
		__atomic_store_n(&results->untaken_cell, cell_of(vm, VM_LOSS_UNTAKEN),
				 __ATOMIC_RELEASE);
}

void vm_session_overdue(struct vm_profiler *vm, uint64_t n_samples)
{
	struct vm_results *results = &vm->results;
	uint64_t *untaken = __atomic_load_n(&results->untaken_cell, __ATOMIC_ACQUIRE), change;

	if (!untaken)
		return;
	change = n_samples - __atomic_exchange_n(&results->n_overdue, n_samples, __ATOMIC_RELAXED);
	if (!change)
		return;
	__atomic_fetch_add(results->received_cell, change, __ATOMIC_RELAXED);
	__atomic_fetch_add(untaken, change, __ATOMIC_RELAXED);
}

void vm_session_count(struct vm_profiler *vm)
{
	if (!writer())
		return;
	vm_session_expect_overdue(vm);
	tell(vm, RECEIVED, vm->results.samples + vm_untallied_samples(&vm->results));
	for (size_t i = 0; i < VM_N_LOSSES; i++)
		tell(vm, i, vm->results.losses[i]);
	odb_writer_set_end(writer(), op_now_ns());
}

void vm_session_withdraw(struct vm_profiler *vm)
{
	op_map_for_each(slot, &vm->results.shares) {
		const struct share *share = (struct share *)slot->value;

		for (size_t i = 0; i < OP_COUNT(share->values); i++)
			add_to(&share->row[i], -share->values[i]);
	}
	op_map_for_each(slot, &vm->results.tallies) {
		const struct opvm_counter *counter =
			slot->key < vm->shared.n_counters ? &vm->shared.counters[slot->key] : NULL;

		if (counter && counter->stored)
			add_to(counter->stored, -(counter->plain_calls + counter->tail_calls));
	}
	for (size_t i = 0; i < OP_COUNT(counts); i++)
		tell(vm, i, 0);
}
