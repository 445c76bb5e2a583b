// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/record.h"

#include <sys/sysmacros.h>

#include "libutil/cursor.h"

static struct op_cursor body_of(const struct perf_event_header *record)
{
	return op_cursor_over(record + 1, record->size - sizeof(*record));
}

static const uint64_t *take_words(struct op_cursor *in, uint64_t count)
{
	return op_cursor_bytes(in, OP_MIN(count, UINT32_MAX) * sizeof(uint64_t));
}

/* The chain is runs of addresses, each after a marker that says whose they are. */
static void read_chain(struct op_cursor *in, struct sample *sample)
{
	uint64_t len = op_cursor_u64(in);
	const uint64_t *chain = take_words(in, len);

	for (size_t at = 0, end; chain && at < len; at = end) {
		for (end = at + 1; end < len && chain[end] < PERF_CONTEXT_MAX; end++)
			;
		if (chain[at] == PERF_CONTEXT_KERNEL) {
			sample->kernel_chain = chain + at + 1;
			sample->kernel_chain_len = end - at - 1;
		} else if (chain[at] == PERF_CONTEXT_USER) {
			sample->user.chain = chain + at + 1;
			sample->user.chain_len = end - at - 1;
		}
	}
}

static void read_user_state(struct op_cursor *in, struct unwind_input *user)
{
	uint64_t abi = op_cursor_u64(in), room, filled;

	if (abi != PERF_SAMPLE_REGS_ABI_NONE)
		user->registers = take_words(in, __builtin_popcountll(unwind_register_mask()));
	user->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	room = op_cursor_u64(in);
	user->stack = op_cursor_bytes(in, room);
	filled = room ? op_cursor_u64(in) : 0;
	user->stack_bytes = OP_MIN(filled, room);
}

bool record_read_sample(const struct perf_event_header *record, uint64_t type, struct sample *ret)
{
	struct op_cursor in = body_of(record);

	*ret = (struct sample){ .mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK };
	ret->user.in_kernel = ret->mode != PERF_RECORD_MISC_USER;
	ret->ip = op_cursor_u64(&in);
	ret->pid = op_cursor_u32(&in);
	ret->tid = op_cursor_u32(&in);
	ret->time_ns = op_cursor_u64(&in);
	if (type & PERF_SAMPLE_ID)
		ret->counter_id = op_cursor_u64(&in);
	if (type & PERF_SAMPLE_PERIOD)
		ret->period = op_cursor_u64(&in);
	if (type & PERF_SAMPLE_CALLCHAIN)
		read_chain(&in, ret);
	if (type & PERF_SAMPLE_STACK_USER)
		read_user_state(&in, &ret->user);
	if (type & PERF_SAMPLE_CGROUP)
		ret->cgroup_id = op_cursor_u64(&in);
	return !in.failed;
}

bool record_read_switch(const struct perf_event_header *record, struct task_switch *ret)
{
	struct op_cursor in = body_of(record);

	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		op_cursor_u64(&in); /* The other thread, which has a record of its own. */
	ret->pid = op_cursor_u32(&in);
	ret->tid = op_cursor_u32(&in);
	ret->time_ns = op_cursor_u64(&in);
	ret->is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	ret->is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	return !in.failed;
}

uint32_t record_tracepoint_field(const struct perf_event_header *record, size_t offset)
{
	struct op_cursor in = body_of(record), data;

	take_words(&in, 3);
	data = op_cursor_slice(&in, op_cursor_u32(&in));
	op_cursor_bytes(&data, offset);
	return op_cursor_u32(&data);
}

uint64_t record_lost_count(const struct perf_event_header *record)
{
	struct op_cursor in = body_of(record);

	if (record->type == PERF_RECORD_LOST)
		op_cursor_u64(&in); /* The counter's ID. */
	return op_cursor_u64(&in);
}

/*
 * We never ask for build IDs in place of inodes, and so ignore the flag that announces one: the
 * kernel leaks it from one listener's record into the others', which breaks those that trust it.
 */
static void read_mapping(struct op_cursor *in, struct mapping_report *mapping)
{
	uint32_t major, minor;

	mapping->start = op_cursor_u64(in);
	mapping->end = mapping->start + op_cursor_u64(in);
	mapping->offset = op_cursor_u64(in);
	major = op_cursor_u32(in);
	minor = op_cursor_u32(in);
	mapping->device = makedev(major, minor);
	mapping->inode = op_cursor_u64(in);
	mapping->inode_generation = op_cursor_u64(in);
	op_cursor_u64(in); /* Protection and flags. */
	mapping->path = op_cursor_string(in);
	if (mapping->end <= mapping->start)
		op_cursor_fail(in);
}

bool record_read_sideband(const struct perf_event_header *record, struct sideband *ret)
{
	struct op_cursor whole = body_of(record);
	struct op_cursor in = op_cursor_slice(&whole, op_cursor_left(&whole) - sizeof(uint64_t));

	*ret = (struct sideband){ .type = record->type, .time_ns = op_cursor_u64(&whole) };
	switch (record->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		ret->pid = op_cursor_u32(&in);
		ret->parent_pid = op_cursor_u32(&in);
		ret->tid = op_cursor_u32(&in);
		ret->parent_tid = op_cursor_u32(&in);
		break;
	case PERF_RECORD_COMM:
		ret->pid = op_cursor_u32(&in);
		ret->tid = op_cursor_u32(&in);
		ret->name = op_cursor_string(&in);
		ret->is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_MMAP2:
		ret->mapping.pid = ret->pid = op_cursor_u32(&in);
		ret->tid = op_cursor_u32(&in);
		read_mapping(&in, &ret->mapping);
		break;
	case PERF_RECORD_KSYMBOL:
		ret->mapping.start = op_cursor_u64(&in);
		ret->mapping.end = ret->mapping.start + op_cursor_u32(&in);
		op_cursor_u16(&in); /* Whether it is BPF. */
		ret->is_removal = op_cursor_u16(&in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		ret->name = op_cursor_string(&in);
		break;
	case PERF_RECORD_CGROUP:
		ret->cgroup_id = op_cursor_u64(&in);
		ret->name = op_cursor_string(&in);
		break;
	default:
		break;
	}
	return !in.failed;
}
