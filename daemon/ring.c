// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/ring.h"

#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "broker/broker.h"
#include "events/event.h"
#include "libutil/scoped.h"

/*
 * The ring belongs to an event of our own that never counts. It then outlives the counters that
 * write to it, which end with their threads and their CPUs.
 */
static int open_owner(int cpu, size_t watermark_bytes, struct op_error *err)
{
	struct event_target self = { .pid = 0, .cpu = cpu };
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1,
					.watermark = 1,
					.wakeup_watermark = watermark_bytes,
					.use_clockid = 1,
					.clockid = CLOCK_MONOTONIC };

	return event_open("events", &attr, &self, err);
}

bool ring_open(struct ring *ring, int cpu, size_t bytes, size_t watermark_bytes,
	       struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = open_owner(cpu, watermark_bytes, err);
	size_t page_bytes = (size_t)getpagesize();
	void *base;

	if (fd < 0)
		return false;
	base = broker_map_ring(fd, page_bytes + bytes);
	if (!base) {
		op_error_set_os(err, "cannot lock %zu KB for the samples of CPU %d", bytes >> 10,
				cpu);
		if (errno != EPERM && errno != ENOMEM)
			return false;
		err->code = OP_ERR_LIMIT;
		return op_fail_advising(err, "raise the limit with \"ulimit -l unlimited\" or "
					     "\"sudo sysctl kernel.perf_event_mlock_kb=8192\", or "
					     "end your other profilers");
	}
	*ring = (struct ring){ .fd = op_take_fd(&fd),
			       .control = base,
			       .data = (const uint8_t *)base + page_bytes,
			       .bytes = bytes };
	return true;
}

void ring_close(struct ring *ring)
{
	if (!ring->control)
		return;
	munmap(ring->control, (size_t)getpagesize() + ring->bytes);
	close(ring->fd);
	*ring = (struct ring){ 0 };
}

const struct perf_event_header *ring_peek_slowly(struct ring *ring, uint64_t *scratch)
{
	size_t at = ring->tail & (ring->bytes - 1), before_end = ring->bytes - at;
	const struct perf_event_header *record = (const void *)(ring->data + at);

	/* Nothing can be found after a record of an impossible size. */
	if (record->size < sizeof(*record) || record->size > ring->bytes) {
		ring->tail = ring->head;
		return NULL;
	}
	memcpy(scratch, record, before_end);
	memcpy((uint8_t *)scratch + before_end, ring->data, record->size - before_end);
	return (const void *)scratch;
}
