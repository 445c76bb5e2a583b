// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/drain.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/switches.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/text.h"

/* Apart from a copy of the stack, no record is longer than a mapping with a path of PATH_MAX. */
#define MAX_RECORD_BYTES (PATH_MAX + 256)

void drain_release(struct drain *drain)
{
	for (size_t i = 0; i < drain->n_pending; i++)
		code_drop(drain->pending[i].code);
	free(drain->pending);
	free(drain->heap);
	op_map_release(&drain->counter_ids);
}

static uint32_t *pending_count_for(struct drain *drain, const struct sideband *record)
{
	return record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_KSYMBOL
		       ? &drain->n_pending_for_all
		       : &drain->n_pending_by_pid[record->pid % DRAIN_PID_CLASSES];
}

/* Takes the reference to @code. */
static void queue(struct drain *drain, const struct sideband *record, struct code *code)
{
	struct pending *pending;

	if (!op_reserve(drain->pending, drain->pending_capacity, drain->n_pending + 1)) {
		drain->attributor->store->tallies[0].counts[ODB_COUNT_RECORDS_LOST]++;
		tasks_distrust(drain->attributor->tasks);
		code_drop(code);
		return;
	}
	++*pending_count_for(drain, record);
	pending = &drain->pending[drain->n_pending++];
	*pending =
		(struct pending){ .record = *record, .code = code, .arrival = drain->n_arrived++ };
	if (record->type == PERF_RECORD_COMM)
		op_copy_text(pending->comm, sizeof(pending->comm), record->name);
	pending->record.name = pending->record.mapping.path = NULL;
}

static void take_in(struct drain *drain, const struct sideband *record)
{
	struct attributor *attributor = drain->attributor;

	switch (record->type) {
	case PERF_RECORD_MMAP2:
		queue(drain, record,
		      files_add_new(attributor->tasks->files, &record->mapping,
				    record->time_ns + drain->real_offset_ns));
		break;
	case PERF_RECORD_KSYMBOL:
		queue(drain, record,
		      record->is_removal ? NULL : kernel_generated_code(record->name));
		break;
	case PERF_RECORD_CGROUP:
		cgroups_add(attributor->cgroups, record->cgroup_id, record->name);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_COMM:
		queue(drain, record, NULL);
		break;
	default:
		break;
	}
}

/* Call it after draining. The kernel tells of a loss only with the next record that fits. */
static bool may_have_overflowed(struct feed *feed, size_t stack_bytes)
{
	struct ring *ring = &feed->ring;

	ring_catch_up(ring);
	if (ring->head != feed->last_tail)
		feed->was_full =
			ring->head - feed->last_tail + stack_bytes + MAX_RECORD_BYTES > ring->bytes;
	return feed->was_full;
}

static void read_sideband(struct drain *drain, struct feed *feed)
{
	struct sideband gap = { .type = PERF_RECORD_LOST, .time_ns = drain->horizon_ns };
	const struct perf_event_header *header;
	struct ring *ring = &feed->ring;

	if (ring->head == ring->tail)
		return;
	drain->sideband_bytes = OP_MAX(drain->sideband_bytes, ring->head - ring->tail);
	for (; (header = ring_peek(ring, drain->scratch)); ring->tail += header->size) {
		struct sideband record;

		if (header->type == PERF_RECORD_LOST) {
			/* A short record may still fit where a mapping did not. */
			feed->lost_in_records += record_lost_count(header);
			queue(drain, &gap, NULL);
		} else if (record_read_sideband(header, &record)) {
			gap.time_ns = record.time_ns;
			take_in(drain, &record);
		}
	}
	ring_release(ring);
	/* By the time that the kernel told, samples would have gone to the wrong mappings. */
	if (may_have_overflowed(feed, 0))
		queue(drain, &gap, NULL);
}

static uint64_t counter_key(uint32_t tid, const struct feed *feed)
{
	return (uint64_t)tid << 32 | (uint64_t)feed->cpu << 8 | feed->event;
}

/*
 * A thread that started while we attached may have a counter of its own as well as an inherited
 * one. Only the first to be heard from counts.
 */
static bool is_duplicate(struct drain *drain, const struct feed *feed, const struct sample *sample)
{
	uint64_t key = counter_key(sample->tid, feed);
	uintptr_t first = op_map_get(&drain->counter_ids, key);

	if (!first && !op_map_add(&drain->counter_ids, key, (uintptr_t)sample->counter_id))
		return false;
	return first && first != (uintptr_t)sample->counter_id;
}

/* The next thread with this id may have inherited other counters. */
static void forget_counters(struct drain *drain, uint32_t tid)
{
	const struct feeds *feeds = &drain->counters->feeds;

	for (size_t i = 0; drain->counter_ids.count && i < feeds->count; i++) {
		uint64_t key = counter_key(tid, feeds->items[i]);
		uintptr_t id = op_map_get(&drain->counter_ids, key);

		if (id)
			op_map_remove(&drain->counter_ids, key, id);
	}
}

static void apply(struct drain *drain, struct pending *pending)
{
	struct attributor *attributor = drain->attributor;
	const struct mapping_report *range = &pending->record.mapping;

	--*pending_count_for(drain, &pending->record);
	pending->record.name = pending->comm;
	if (drain->waits)
		waits_note_task(drain->waits, &pending->record);
	if (pending->record.type == PERF_RECORD_LOST)
		op_map_release(&drain->counter_ids);
	else if (pending->record.type == PERF_RECORD_EXIT)
		forget_counters(drain, pending->record.tid);
	if (pending->record.type == PERF_RECORD_LOST)
		tasks_distrust(attributor->tasks);
	else if (pending->record.type != PERF_RECORD_KSYMBOL)
		tasks_apply(attributor->tasks, &pending->record, pending->code);
	else if (range->end > range->start)
		maps_set(&attributor->kernel->generated, range->start, range->end, 0,
			 pending->code);
	code_drop(pending->code);
}

static void take_sample(struct drain *drain, const struct feed *feed, struct sample *sample,
			const struct early_walk *early)
{
	enum odb_count fate;

	if (sample->counter_id && is_duplicate(drain, feed, sample)) {
		tally_lose(&drain->attributor->store->tallies[feed->event], ODB_COUNT_DUPLICATE, 1);
		return;
	}
	fate = attribute_sample(drain->attributor, feed, sample, early);
	if (drain->waits && feed->event == drain->counters->plan->wall.clock)
		waits_note_running(drain->waits, sample, fate);
}

static void handle_wall(struct drain *drain, struct feed *feed,
			const struct perf_event_header *record)
{
	const struct wall_plan *plan = &drain->counters->plan->wall;
	struct task_switch change;
	struct sample sample;

	if (record_is_switch(record)) {
		if (record_read_switch(record, &change))
			waits_note_switch(drain->waits, &change, feed->cpu);
	} else if (record->type == PERF_RECORD_SAMPLE && feed->event == FEED_WAKEUPS) {
		waits_note_wakeup(drain->waits,
				  record_tracepoint_field(record, plan->wakeup_tid_offset),
				  record_time(record));
	} else if (record->type == PERF_RECORD_SAMPLE &&
		   record_read_sample(record, drain->counters->sample_types[feed->event],
				      &sample)) {
		switches_pay(feed, sample.time_ns);
		waits_note_stack(drain->waits, &sample);
	}
}

static void handle(struct drain *drain, struct feed *feed, const struct perf_event_header *record)
{
	struct tally *tally = &drain->attributor->store->tallies[feed->event];
	struct sample sample;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (!record_read_sample(record, drain->counters->sample_types[feed->event],
					&sample))
			tally_lose(tally, ODB_COUNT_MALFORMED, 1);
		else
			take_sample(drain, feed, &sample, NULL);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		tally_lose(tally, ODB_COUNT_HARDWARE, record_lost_count(record));
		break;
	case PERF_RECORD_THROTTLE:
		tally->counts[ODB_COUNT_THROTTLED]++;
		break;
	default:
		break;
	}
}

/*
 * Whether a record must wait for those of other rings after @until_ns. Samples only add up, so
 * unless there is --wall, one need wait only for news of its own process. Staying with a ring keeps
 * the caches warm.
 */
static bool must_wait(const struct drain *drain, uint32_t pid, uint64_t time_ns, uint64_t until_ns)
{
	return time_ns > until_ns &&
	       (time_ns > drain->next_horizon_ns || drain->waits || drain->n_pending_for_all ||
		drain->n_pending_by_pid[pid % DRAIN_PID_CLASSES]);
}

/* Handles the next record and returns 0, or returns its time if it must wait. */
static uint64_t take_record(struct drain *drain, struct feed *feed, uint64_t until_ns)
{
	struct ring *ring = &feed->ring;
	const struct early_walk *early = early_walks_find(&feed->early, ring->tail);
	const struct perf_event_header *record;
	uint64_t time_ns;

	if (early) {
		struct sample sample = early->sample;

		if (must_wait(drain, sample.pid, sample.time_ns, until_ns))
			return sample.time_ns;
		take_sample(drain, feed, &sample, early);
		ring->tail += early->record_bytes;
		return 0;
	}
	record = ring_peek(ring, drain->scratch);
	if (!record)
		return UINT64_MAX;
	time_ns = record_time(record);
	if (time_ns && must_wait(drain, record_is_switch(record) ? 0 : record_sample_pid(record),
				 time_ns, until_ns))
		return time_ns;
	if (!feed->early.bytes.len)
		ring_prefetch_after(ring, record->size);
	if (record->type == PERF_RECORD_LOST)
		feed->lost_in_records += record_lost_count(record);
	else if (feed_has_event(feed))
		handle(drain, feed, record);
	else
		handle_wall(drain, feed, record);
	ring->tail += record->size;
	return 0;
}

/* Handles the records up to @until_ns at least, and returns the time of the next, or UINT64_MAX. */
static uint64_t drain_feed(struct drain *drain, struct feed *feed, uint64_t until_ns)
{
	uint64_t next_ns;

	do {
		next_ns = take_record(drain, feed, until_ns);
		ring_release(&feed->ring);
	} while (!next_ns);
	return next_ns;
}

static void sift_down(struct drain *drain)
{
	struct waiting_feed *heap = drain->heap, moving = heap[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < drain->n_waiting; at = child) {
		child += child + 1 < drain->n_waiting &&
			 heap[child + 1].time_ns < heap[child].time_ns;
		if (moving.time_ns <= heap[child].time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void drain_samples(struct drain *drain, uint64_t until_ns)
{
	struct waiting_feed *heap = drain->heap;

	while (drain->n_waiting && heap[0].time_ns <= until_ns) {
		uint64_t turn_ns = until_ns;

		for (size_t child = 1; drain->waits && child < OP_MIN(drain->n_waiting, 3); child++)
			turn_ns = OP_MIN(turn_ns, heap[child].time_ns);
		heap[0].time_ns = drain_feed(drain, heap[0].feed, turn_ns);
		sift_down(drain);
	}
}

static int compare_pending(const void *a_pending, const void *b_pending)
{
	const struct pending *a = a_pending, *b = b_pending;

	return a->record.time_ns != b->record.time_ns
		       ? OP_COMPARE(a->record.time_ns, b->record.time_ns)
		       : OP_COMPARE(a->arrival, b->arrival);
}

static void count_losses(struct drain *drain)
{
	const struct feeds *feeds = &drain->counters->feeds;
	struct tally *tallies = drain->attributor->store->tallies;

	for (size_t i = 0; i < feeds->count; i++) {
		struct feed *feed = feeds->items[i];
		struct feed_losses losses;

		if (feed->event != FEED_SIDEBAND)
			may_have_overflowed(feed, feeds->stack_bytes);
		losses = feed_take_losses(feed);
		/* A wait whose stack was lost is counted when it ends. */
		if (feed_has_event(feed)) {
			tally_lose(&tallies[feed->event], ODB_COUNT_RING_FULL, losses.overflowed);
			tallies[feed->event].counts[ODB_COUNT_SKIPPED] += losses.skipped;
		} else if (feed->event != FEED_WAIT_STACKS) {
			tallies[0].counts[feed->event == FEED_SIDEBAND ? ODB_COUNT_RECORDS_LOST
								       : ODB_COUNT_SWITCHES_LOST] +=
				losses.overflowed + losses.skipped;
		}
	}
}

static void walk_ahead(struct drain *drain, uint64_t horizon_ns)
{
	const struct attributor *attributor = drain->attributor;
	size_t n_threads = lookahead_run(drain->counters, attributor->tasks,
					 attributor->settings->depth, horizon_ns);

	if (n_threads <= OP_MAX(drain->most_threads, 1))
		return;
	drain->most_threads = n_threads;
	op_debug(attributor->store->options.notices, "draining with up to %zu threads", n_threads);
}

void drain_rings(struct drain *drain)
{
	uint64_t horizon_ns = tasks_now_ns(drain->attributor->tasks);
	const struct feeds *feeds = &drain->counters->feeds;
	size_t applied = 0;

	if (!op_reserve(drain->heap, drain->heap_capacity, feeds->count))
		return;
	drain->n_waiting = drain->sideband_bytes = 0;
	drain->next_horizon_ns = horizon_ns;
	drain->real_offset_ns =
		op_clock_ns(CLOCK_REALTIME) - tasks_now_ns(drain->attributor->tasks);
	drain->attributor->kernel->may_have_changed = true;
	for (size_t i = 0; i < feeds->count; i++) {
		struct feed *feed = feeds->items[i];

		feed->last_tail = feed->ring.tail;
		ring_catch_up(&feed->ring);
		if (feed->event == FEED_SIDEBAND)
			read_sideband(drain, feed);
		else if (feed->ring.head != feed->ring.tail)
			drain->heap[drain->n_waiting++] = (struct waiting_feed){ .feed = feed };
	}
	walk_ahead(drain, horizon_ns);
	op_sort(drain->pending, drain->n_pending, sizeof(*drain->pending), compare_pending);
	for (; applied < drain->n_pending && drain->pending[applied].record.time_ns <= horizon_ns;
	     applied++) {
		drain_samples(drain, drain->pending[applied].record.time_ns);
		apply(drain, &drain->pending[applied]);
	}
	drain_samples(drain, horizon_ns);
	batch_flush(&drain->attributor->batch, drain->attributor->store->live.writer);
	drain->n_pending -= applied;
	if (applied)
		memmove(drain->pending, drain->pending + applied,
			drain->n_pending * sizeof(*drain->pending));
	drain->horizon_ns = horizon_ns;
	count_losses(drain);
}
