// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the kernel says: a ring record, after eight bytes with its counter's sample type; or the
 * text of /proc/PID/maps. Every result must point into the input.
 */
#include "daemon/procfs.h"
#include "daemon/record.h"
#include "tests/fuzz/fuzz.h"

#define OPTIONAL_FIELDS                                                                            \
	(PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP |        \
	 RECORD_SAMPLE_USER_STATE)

static bool is_within(const struct perf_event_header *record, const void *part, size_t len)
{
	const size_t at = (uintptr_t)part - (uintptr_t)record;

	return !part || (at <= record->size && len <= record->size - at);
}

static bool has_text(const struct perf_event_header *record, const char *text)
{
	return !text || is_within(record, text, strlen(text) + 1);
}

static void read_record(const struct perf_event_header *record, uint64_t type)
{
	const size_t n_registers = (size_t)__builtin_popcountll(unwind_register_mask());
	struct task_switch turn;
	struct sideband sideband;
	struct sample sample;

	record_lost_count(record);
	record_tracepoint_field(record, type >> 56);
	if (record_is_switch(record) && record_read_switch(record, &turn))
		record_time(record);
	if (record_read_sideband(record, &sideband))
		expect(has_text(record, sideband.name) && has_text(record, sideband.mapping.path));
	if (!record_read_sample(record, RECORD_SAMPLE_BASICS | (type & OPTIONAL_FIELDS), &sample))
		return;
	expect(record->type != PERF_RECORD_SAMPLE || record_time(record) == sample.time_ns);
	expect(is_within(record, sample.kernel_chain, 8 * sample.kernel_chain_len));
	expect(is_within(record, sample.user.chain, 8 * sample.user.chain_len));
	expect(is_within(record, sample.user.registers, 8 * n_registers));
	expect(is_within(record, sample.user.stack, sample.user.stack_bytes));
}

static void read_maps(const uint8_t *data, size_t len)
{
	OP_SCOPED(op_drop_memory) char *text = fuzz_text(data, len);
	struct procfs_maps maps = { .at = text };
	struct mapping_report mapping;

	while (procfs_next_mapping(&maps, &mapping)) {
		expect(mapping.start < mapping.end);
		fuzz_touch_text(mapping.path);
	}
}

void fuzz_ring(uint8_t *data, size_t len)
{
	struct perf_event_header *record = (void *)(data + OP_MIN(len, 8));

	read_maps(data, len);
	if (len < 8 + sizeof(*record) || len > UINT16_MAX)
		return;
	/* The ring itself sees to it that a record is whole. */
	record->size = (len - 8) & ~7U;
	read_record(record, *(uint64_t *)data);
}
