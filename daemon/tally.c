// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/tally.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "broker/broker.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/text.h"

void tally_add(struct tally *sum, const struct tally *tally, int sign)
{
	for (size_t i = 0; i < ODB_N_COUNTS; i++)
		sum->counts[i] += (uint64_t)sign * tally->counts[i];
	sum->stored += (uint64_t)sign * tally->stored;
	sum->stacks += (uint64_t)sign * tally->stacks;
	sum->complete_stacks += (uint64_t)sign * tally->complete_stacks;
}

static uint64_t status_kib(const char *status, const char *key)
{
	const char *field = strstr(status, key);

	return field ? strtoull(field + strlen(key), NULL, 10) : 0;
}

static void describe_cost(uint64_t ring_bytes, struct op_buffer *out)
{
	char status[4096];

	if (!op_read_line(AT_FDCWD, "/proc/self/status", status, sizeof(status)))
		status[0] = '\0';
	op_buffer_printf(out, "Collector CPU time: %.3f s\n",
			 (double)(op_clock_ns(CLOCK_PROCESS_CPUTIME_ID) + broker_cpu_ns()) /
				 OP_NS_PER_S);
	op_buffer_printf(out, "Collector memory: %" PRIu64 " KB\n", status_kib(status, "VmRSS:"));
	op_buffer_printf(out, "Collector peak memory: %" PRIu64 " KB\n",
			 status_kib(status, "VmHWM:"));
	op_buffer_printf(out, "Ring buffers: %" PRIu64 " KB\n", ring_bytes >> 10);
}

void tally_describe(const struct tally *tally, uint64_t ring_bytes, struct op_buffer *out)
{
	const uint64_t *counts = tally->counts;
	uint64_t dropped = 0;

	for (enum odb_count i = 0; i < ODB_N_COUNTS; i++)
		if (op_after_prefix(odb_count_info(i)->name, ODB_DROPPED_PREFIX))
			dropped += counts[i];
	op_buffer_printf(out, "Samples received: %" PRIu64 "\n", counts[ODB_COUNT_RECEIVED]);
	op_buffer_printf(out, "Samples stored: %" PRIu64 "\n", tally->stored);
	op_buffer_printf(out, "Samples dropped: %" PRIu64 "\n", dropped);
	for (enum odb_count i = 0; i < ODB_N_COUNTS; i++) {
		const char *cause = op_after_prefix(odb_count_info(i)->name, ODB_DROPPED_PREFIX);

		if (cause && counts[i])
			op_buffer_printf(out, "  %s: %" PRIu64 "\n", cause, counts[i]);
	}
	op_buffer_printf(out, "Samples in no known mapping: %" PRIu64 "\n",
			 counts[ODB_COUNT_NO_MAPPING]);
	op_buffer_printf(out, "Process records lost: %" PRIu64 "\n",
			 counts[ODB_COUNT_RECORDS_LOST]);
	if (counts[ODB_COUNT_REFUSED])
		op_buffer_printf(out, "Readings refused: %" PRIu64 "\n", counts[ODB_COUNT_REFUSED]);
	op_buffer_printf(out, "Times throttled: %" PRIu64 "\n", counts[ODB_COUNT_THROTTLED]);
	op_buffer_printf(out, "Times skipped by the kernel: %" PRIu64 "\n",
			 counts[ODB_COUNT_SKIPPED]);
	if (counts[ODB_COUNT_WAITS])
		op_buffer_printf(out,
				 "Waits: %" PRIu64
				 "\nWaits without a stack from the kernel: %" PRIu64
				 "\nSwitch records lost: %" PRIu64 "\n",
				 counts[ODB_COUNT_WAITS],
				 counts[ODB_COUNT_WAITS_THINNED] + counts[ODB_COUNT_WAITS_DENIED],
				 counts[ODB_COUNT_SWITCHES_LOST]);
	if (tally->stacks)
		op_buffer_printf(out, "Complete stacks: %.2f%%\n",
				 100.0 * (double)tally->complete_stacks / (double)tally->stacks);
	describe_cost(ring_bytes, out);
}

void tally_warn(const struct tally *tally, const struct op_notices *notices)
{
	for (enum odb_count i = 0; i < ODB_N_COUNTS; i++) {
		const struct odb_count_info *info = odb_count_info(i);

		if (tally->counts[i] && info->remedy)
			op_warn(notices, "%" PRIu64 " %s; %s", tally->counts[i], info->meaning,
				info->remedy);
	}
}
