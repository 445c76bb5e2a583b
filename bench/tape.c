// SPDX-License-Identifier: GPL-2.0-or-later
#include "bench/tape.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/record.h"
#include "libutil/array.h"

/* The kernel's highest is below this. */
#define PID_BITS 22
#define STEP_NS 20

void tape_release(struct tape *tape)
{
	for (size_t i = 0; i < tape->count; i++)
		free(tape->items[i].bytes);
	free(tape->items);
}

static bool take_record(struct tape *tape, const struct perf_event_header *record, uint64_t type)
{
	struct taped taped = { .serial = tape->count, .gap_start = record->size };
	const uint8_t *bytes = (const uint8_t *)record;
	const bool is_sample = record->type == PERF_RECORD_SAMPLE;
	struct sideband news;
	struct sample sample;

	if (is_sample ? !record_read_sample(record, type, &sample)
		      : !record_read_sideband(record, &news))
		return true;
	taped.time_ns = is_sample ? sample.time_ns : news.time_ns;
	if (is_sample && sample.user.stack_bytes) {
		uint64_t room;

		memcpy(&room, sample.user.stack - sizeof(room), sizeof(room));
		taped.gap_start = (size_t)(sample.user.stack - bytes) + sample.user.stack_bytes;
		taped.gap_bytes = room - sample.user.stack_bytes;
	}
	if (!op_reserve(tape->items, tape->capacity, tape->count + 1) ||
	    !(taped.bytes = malloc(record->size - taped.gap_bytes)))
		return false;
	memcpy(taped.bytes, bytes, taped.gap_start);
	memcpy(taped.bytes + taped.gap_start, bytes + taped.gap_start + taped.gap_bytes,
	       record->size - taped.gap_start - taped.gap_bytes);
	tape->items[tape->count++] = taped;
	tape->n_samples += is_sample;
	return true;
}

static bool is_wanted(uint32_t type)
{
	return type == PERF_RECORD_SAMPLE || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT ||
	       type == PERF_RECORD_COMM || type == PERF_RECORD_MMAP2;
}

bool tape_take(struct tape *tape, struct counters *counters)
{
	uint64_t scratch[RING_MAX_RECORD_BYTES / sizeof(uint64_t)];
	const struct perf_event_header *record;

	for (size_t i = 0; i < counters->feeds.count; i++) {
		struct ring *ring = &counters->feeds.items[i]->ring;

		ring_catch_up(ring);
		for (; (record = ring_peek(ring, scratch)); ring->tail += record->size)
			if (is_wanted(record->type) &&
			    !take_record(tape, record, counters->sample_types[0]))
				return false;
		ring_release(ring);
	}
	return true;
}

static int compare_taped(const void *a_taped, const void *b_taped)
{
	const struct taped *a = a_taped, *b = b_taped;

	return a->time_ns != b->time_ns ? OP_COMPARE(a->time_ns, b->time_ns)
					: OP_COMPARE(a->serial, b->serial);
}

void tape_sort(struct tape *tape)
{
	op_sort(tape->items, tape->count, sizeof(*tape->items), compare_taped);
}

/* @offset is from the head. */
static void put(struct ring *ring, size_t offset, const void *bytes, size_t len)
{
	const size_t at = (ring->control->data_head + offset) & (ring->bytes - 1);
	const size_t before_end = OP_MIN(len, ring->bytes - at);

	memcpy((uint8_t *)ring->data + at, bytes, before_end);
	memcpy((uint8_t *)ring->data, (const uint8_t *)bytes + before_end, len - before_end);
}

static void play_record(const struct taped *taped, struct feed *feed, uint64_t time_ns)
{
	const struct perf_event_header *record = (const void *)taped->bytes;
	const bool is_sample = record->type == PERF_RECORD_SAMPLE;
	const size_t n_ids =
		record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT ? 4 : 2;
	const size_t ids_offset = sizeof(*record) + (is_sample ? sizeof(uint64_t) : 0);
	const size_t gap_end = taped->gap_start + taped->gap_bytes;
	struct ring *ring = &feed->ring;
	uint32_t ids[4];

	put(ring, 0, record, taped->gap_start);
	put(ring, gap_end, taped->bytes + taped->gap_start, record->size - gap_end);
	memcpy(ids, taped->bytes + ids_offset, n_ids * sizeof(*ids));
	for (size_t i = 0; i < n_ids; i++)
		ids[i] |= (uint32_t)(feed->cpu + 1) << PID_BITS;
	put(ring, ids_offset, ids, n_ids * sizeof(*ids));
	put(ring, is_sample ? ids_offset + 2 * sizeof(*ids) : record->size - sizeof(time_ns),
	    &time_ns, sizeof(time_ns));
	ring->control->data_head += record->size;
}

static bool is_half_full(const struct ring *ring)
{
	return ring->control->data_head - ring->control->data_tail >= ring->bytes / 2;
}

void tape_play(const struct tape *tape, struct player *player, uint64_t start_ns)
{
	while (player->samples_left && !is_half_full(&player->samples->ring) &&
	       !is_half_full(&player->sideband->ring)) {
		const struct taped *taped = &tape->items[player->next++ % tape->count];

		if (((const struct perf_event_header *)taped->bytes)->type != PERF_RECORD_SAMPLE) {
			play_record(taped, player->sideband, start_ns += STEP_NS);
		} else if (player->samples_to_skip) {
			player->samples_to_skip--;
		} else {
			play_record(taped, player->samples, start_ns += STEP_NS);
			player->samples_left--;
		}
	}
}
