// SPDX-License-Identifier: GPL-2.0-or-later
/* A perf_event ring buffer that counters on one CPU write to, for one reading thread. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/error.h"

/* No record is longer. */
#define RING_MAX_RECORD_BYTES 65536
#define RING_LINE_BYTES 64
/* A sample up to its copy of the stack, and with the part of that which most walks need. */
#define RING_HEAD_BYTES 384
#define RING_TOP_BYTES 1536

struct ring {
	int fd; /* Readable when the watermark is passed. Give it to PERF_EVENT_IOC_SET_OUTPUT. */
	struct perf_event_mmap_page *control; /* NULL while closed. */
	const uint8_t *data;
	size_t bytes;
	uint64_t head; /* As of ring_catch_up(). */
	uint64_t tail;
};

/* @bytes is a power of two and at least a page. Fails with OP_ERR_LIMIT if it cannot be locked. */
OP_MUST_USE bool ring_open(struct ring *ring, int cpu, size_t bytes, size_t watermark_bytes,
			   struct op_error *err);
void ring_close(struct ring *ring); /* Accepts a zeroed one. */

/* Makes what the kernel has written so far available. */
static inline void ring_catch_up(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Gives the room of the consumed records back to the kernel. */
static inline void ring_release(struct ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static inline void ring_prefetch(const struct ring *ring, uint64_t position, size_t bytes)
{
	for (size_t at = 0; at < bytes; at += RING_LINE_BYTES)
		__builtin_prefetch(ring->data + ((position + at) & (ring->bytes - 1)));
}

/*
 * Another CPU wrote the ring, long ago, so each line of it is a cache miss, and each copy of a
 * stack is in other pages. This fetches what follows the next record, which is @len bytes long.
 */
static inline void ring_prefetch_after(const struct ring *ring, size_t len)
{
	const uint64_t next = ring->tail + len;

	if (len < RING_HEAD_BYTES) {
		ring_prefetch(ring, next + RING_TOP_BYTES, len);
		return;
	}
	/* Records are much of a length. One's last words are needed too. */
	ring_prefetch(ring, next + 2 * len - RING_LINE_BYTES, 1);
	ring_prefetch(ring, next + len - RING_HEAD_BYTES / 2, RING_HEAD_BYTES);
	ring_prefetch(ring, next, OP_MIN(len, RING_TOP_BYTES));
}

const struct perf_event_header *ring_peek_slowly(struct ring *ring, uint64_t *scratch);

/*
 * The next record, or NULL. One that wraps around is put together in @scratch, which has room for
 * RING_MAX_RECORD_BYTES. Add its size to @ring->tail to consume it.
 */
static inline const struct perf_event_header *ring_peek(struct ring *ring, uint64_t *scratch)
{
	size_t at = ring->tail & (ring->bytes - 1);
	const struct perf_event_header *record = (const void *)(ring->data + at);

	if (ring->tail >= ring->head)
		return NULL;
	if (op_unlikely(at + record->size > ring->bytes || record->size < sizeof(*record)))
		return ring_peek_slowly(ring, scratch);
	return record;
}
