// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lookahead.h"

#include "daemon/counters.h"
#include "daemon/tasks.h"
#include "libutil/parallel.h"

/* A few milliseconds of work, beside which making a thread costs little. */
#define SAMPLES_FOR_A_THREAD 2048

struct round {
	const struct counters *counters;
	const struct tasks *tasks;
	size_t depth;
	uint64_t until_ns;
};

struct visit {
	const struct maps *maps;
	bool has_met_new_code;
};

void early_walks_release(struct early_walks *walks)
{
	op_buffer_release(&walks->bytes);
}

static size_t bytes_of(size_t n_frames)
{
	return sizeof(struct early_walk) + n_frames * sizeof(struct unwind_frame);
}

const struct early_walk *early_walks_find(struct early_walks *walks, uint64_t position)
{
	while (walks->next < walks->bytes.len) {
		const struct early_walk *walk = (const void *)(walks->bytes.bytes + walks->next);

		if (walk->position >= position)
			return walk->position == position ? walk : NULL;
		walks->next += bytes_of(walk->n_frames);
	}
	return NULL;
}

static const struct unwind_mapping *find_known(void *visit_pointer, uint64_t address)
{
	struct visit *visit = visit_pointer;
	const struct mapping *mapping = maps_find(visit->maps, address);

	if (!mapping || mapping->range.table ||
	    (!mapping->code->is_unopened && mapping->code->fd < 0))
		return (const struct unwind_mapping *)mapping;
	visit->has_met_new_code = true;
	return NULL;
}

/* @walk has its sample, and room for the deepest stack. */
static bool walk_sample(const struct round *round, struct unwind_trail *trail,
			struct early_walk *walk)
{
	const struct sample *sample = &walk->sample;
	const struct thread *thread = op_map_get_pointer(&round->tasks->threads, sample->tid);
	const size_t n_kernel_frames = OP_MAX(sample->kernel_chain_len, sample->user.in_kernel);
	struct visit visit = { .maps = thread ? &thread->process->maps : NULL };
	const struct unwind_space space = { find_known, &visit, trail };

	if (!thread || n_kernel_frames >= round->depth || sample->time_ns > round->until_ns)
		return false;
	walk->maps_version = thread->process->maps_version;
	walk->capacity = round->depth - n_kernel_frames;
	walk->n_frames = unwind_known_stack(&sample->user, &space, walk->frames, walk->capacity,
					    &walk->is_complete);
	return walk->n_frames && !visit.has_met_new_code;
}

static void walk_feed(void *round_pointer, size_t index)
{
	const struct round *round = round_pointer;
	struct feed *feed = round->counters->feeds.items[index];
	const uint64_t type = round->counters->sample_types[feed->event];
	/* Copies, so that no two threads write to one cache line. */
	struct op_buffer out = feed->early.bytes;
	struct ring ring = feed->ring;
	struct unwind_trail trail = { 0 };
	union {
		struct early_walk walk;
		uint8_t room[sizeof(struct early_walk) +
			     SETTINGS_MAX_DEPTH * sizeof(struct unwind_frame)];
	} scratch;
	struct early_walk *walk = &scratch.walk;

	while (feed_has_event(feed) && ring.tail < ring.head) {
		const size_t at = ring.tail & (ring.bytes - 1);
		const struct perf_event_header *record = (const void *)(ring.data + at);

		if (record->size < sizeof(*record))
			break;
		ring_prefetch_after(&ring, record->size);
		walk->position = ring.tail;
		walk->record_bytes = record->size;
		if (record->type == PERF_RECORD_SAMPLE && at + record->size <= ring.bytes &&
		    record_read_sample(record, type, &walk->sample) &&
		    walk_sample(round, &trail, walk))
			op_buffer_add(&out, walk, bytes_of(walk->n_frames));
		ring.tail += record->size;
	}
	feed->early.bytes = out;
}

size_t lookahead_run(const struct counters *counters, const struct tasks *tasks, size_t depth,
		     uint64_t until_ns)
{
	struct round round = { counters, tasks, OP_MIN(depth, SETTINGS_MAX_DEPTH), until_ns };
	const struct feeds *feeds = &counters->feeds;
	uint64_t waiting_bytes = 0;
	size_t n_threads;

	if (!feeds->stack_bytes)
		return 1;
	for (size_t i = 0; i < feeds->count; i++) {
		struct feed *feed = feeds->items[i];

		if (feed->early.bytes.failed)
			early_walks_release(&feed->early);
		feed->early.bytes.len = feed->early.next = 0;
		waiting_bytes += feed_has_event(feed) ? feed->ring.head - feed->ring.tail : 0;
	}
	n_threads = waiting_bytes / feeds->stack_bytes / SAMPLES_FOR_A_THREAD;
	if (n_threads > 1)
		n_threads = OP_MIN(n_threads, op_parallel_width());
	if (n_threads > 1)
		op_parallel_for(n_threads, feeds->count, walk_feed, &round);
	return OP_MAX(n_threads, 1);
}
