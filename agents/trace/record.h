// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Writes entries and exits straight into the segment. A process may die, or a signal handler may
 * jump away, between any two stores: their order is such that no time is then counted twice.
 */
#pragma once

#include "agents/trace/lane.h"
#include "libdb/calls.h"

#define TRACE_INLINE static inline __attribute__((always_inline))

TRACE_INLINE void store(uint64_t *column, uint64_t value)
{
	__atomic_store_n(column, value, __ATOMIC_RELAXED);
	op_signal_fence();
}

/* What a handler has left pending comes after the event that it interrupted. */
TRACE_INLINE uint64_t lane_now_ns(struct lane *lane)
{
	uint64_t now_ns = agent_clock_ns(&lane->clock);

	if (op_unlikely(__atomic_load_n(&lane->n_pending, __ATOMIC_RELAXED)))
		now_ns = OP_MIN(now_ns, lane->pending[0].time_ns);
	return now_ns;
}

/*
 * Charges the time up to @time_ns to the running call, and lets @times run. Time never goes back.
 */
TRACE_INLINE uint64_t switch_to(struct lane *lane, uint64_t *times, uint64_t time_ns)
{
	uint64_t *old = lane->running;

	time_ns = OP_MAX(time_ns, lane->now_ns);
	if (old) {
		uint64_t since_ns = old[ODB_CALL_RESUMED] ?: time_ns;

		store(&old[ODB_CALL_RESUMED], 0);
		store(&old[ODB_CALL_SELF], old[ODB_CALL_SELF] + (time_ns - since_ns));
	}
	lane->now_ns = time_ns;
	lane->running = times;
	op_signal_fence();
	if (times)
		store(&times[ODB_CALL_RESUMED], time_ns);
	return time_ns;
}

/* Where the next record goes, or NULL. Room for one more is kept, to say that the rest was lost. */
TRACE_INLINE uint8_t *timeline_room(struct lane *lane)
{
	if (op_unlikely(*lane->chunk.used_bytes + 2 * ODB_MAX_CALL_RECORD_BYTES >
			lane->chunk.capacity) &&
	    !lane_next_chunk(lane))
		return NULL;
	return lane->chunk.bytes + *lane->chunk.used_bytes;
}

TRACE_INLINE void timeline_publish(struct lane *lane, const uint8_t *end, uint64_t time_ns)
{
	__atomic_store_n(lane->chunk.used_bytes, (uint32_t)(end - lane->chunk.bytes),
			 __ATOMIC_RELEASE);
	lane->timeline_ns = time_ns;
}

TRACE_INLINE void timeline_apply(struct lane *lane, struct timeline_news news)
{
	timeline_publish(lane, news.end, news.time_ns);
	news.frame->entry_chunk = news.entry_chunk;
	op_signal_fence();
	lane->news.frame = NULL;
}

TRACE_INLINE void timeline_change(struct lane *lane, struct timeline_news news)
{
	lane->news = (struct timeline_news){ NULL, news.entry_chunk, news.end, news.time_ns };
	op_signal_fence();
	lane->news.frame = news.frame;
	op_signal_fence();
	timeline_apply(lane, news);
}

TRACE_INLINE void timeline_enter(struct lane *lane, struct frame *frame, bool is_continued)
{
	uint32_t node = lane_site_node(lane, frame);
	uint8_t *at = node ? timeline_room(lane) : NULL;

	if (!at)
		return;
	frame->entry_position = *lane->chunk.used_bytes;
	frame->entry_after_ns = lane->timeline_ns;
	frame->entry_ns = lane->now_ns;
	at = odb_put_entry(at, lane->now_ns - lane->timeline_ns, node, is_continued);
	timeline_change(lane, (struct timeline_news){ frame, lane->chunk.bytes, at, lane->now_ns });
}

/* A short call is taken back, not held back, so that a crash finds the open calls written. */
TRACE_INLINE void timeline_leave(struct lane *lane, struct frame *frame)
{
	uint8_t *at;

	if (frame->entry_chunk == lane->chunk.bytes &&
	    lane->now_ns - frame->entry_ns < tracer.min_ns) {
		at = lane->chunk.bytes + frame->entry_position;
		timeline_change(lane,
				(struct timeline_news){ frame, NULL, at, frame->entry_after_ns });
	} else if (frame->entry_chunk && (at = timeline_room(lane))) {
		at = odb_put_exit(at, lane->now_ns - lane->timeline_ns);
		timeline_change(lane, (struct timeline_news){ frame, NULL, at, lane->now_ns });
	}
}

/* Whether calls of @path are to be recorded now. Gives it its rows. */
TRACE_INLINE bool takes_path(struct lane *lane, struct path *path)
{
	return lane->is_recording && (op_likely(path->times) || (path->depth <= tracer.max_depth &&
								 lane_store_path(lane, path)));
}

/*
 * One that @is_continued began earlier, and so is not counted now. Unless it was counted then, it
 * has no part in the row's duration and longest call.
 */
TRACE_INLINE void open_frame(struct lane *lane, struct frame *frame, uint64_t time_ns,
			     bool is_continued)
{
	uint64_t *times = frame->path->times, *calls = frame->path->calls;

	frame->outer_times = lane->running;
	frame->entry_chunk = NULL;
	op_signal_fence();
	frame->times = times;
	if (!is_continued) {
		store(calls, *calls + 1);
		frame->is_counted = true;
		op_signal_fence();
		store(&times[ODB_CALL_COUNT], times[ODB_CALL_COUNT] + 1);
	}
	time_ns = switch_to(lane, times, time_ns);
	if (frame->is_counted)
		store(&times[ODB_CALL_ENTERED], time_ns);
	if (lane->has_timeline)
		timeline_enter(lane, frame, is_continued);
}

/* It must be being recorded, and be the innermost that is. */
TRACE_INLINE void close_frame(struct lane *lane, struct frame *frame, uint64_t time_ns)
{
	uint64_t *times = frame->times, duration_ns;

	time_ns = switch_to(lane, frame->outer_times, time_ns);
	duration_ns = time_ns - (times[ODB_CALL_ENTERED] ?: time_ns);
	store(&times[ODB_CALL_ENTERED], 0);
	store(&times[ODB_CALL_DURATION], times[ODB_CALL_DURATION] + duration_ns);
	frame->counted_ns += duration_ns;
	if (frame->counted_ns > times[ODB_CALL_LONGEST])
		store(&times[ODB_CALL_LONGEST], frame->counted_ns);
	frame->times = NULL;
	op_signal_fence();
	if (lane->has_timeline)
		timeline_leave(lane, frame);
}

/* There must be room. */
TRACE_INLINE struct frame *push_frame(struct lane *lane, const struct call *call, struct path *path)
{
	struct frame *frame = lane->top + 1;

	frame->call = *call;
	frame->path = path;
	frame->is_counted = false;
	frame->counted_ns = 0;
	frame->times = NULL;
	frame->entry_chunk = NULL;
	op_signal_fence();
	return lane->top = frame;
}
