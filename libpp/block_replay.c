// SPDX-License-Identifier: GPL-2.0-or-later
/* Merges the threads' streams by time, and pairs each block's end with its beginning. */
#include "libpp/block_log.h"
#include "libpp/source.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

#define NO_CHUNK SIZE_MAX

struct stream {
	size_t next_chunk;
	struct op_buffer bytes;
	struct op_cursor records;
	struct odb_block_event event;
};

/* Two threads' clocks can be a little apart, so the events of one address may change places. */
struct live {
	struct pp_block block;
	uint32_t n_late_ends; /* Of earlier blocks, which are yet to come. */
	bool is_early_end;    /* Its beginning is yet to come. */
	uint32_t next_free;
};

struct replay {
	struct odb_timeline *timeline;
	const struct pp_block_visitor *visitor;
	uint64_t origin_ns, last_ns;
	size_t *successors;	/* By chunk: its stream's next. */
	struct stream *streams; /* A heap, with the earliest event first. */
	size_t n_streams;
	struct op_map by_address;
	struct live *lives;
	size_t n_lives, lives_capacity;
	uint32_t first_free; /* An index plus 1. */
};

static void release_replay(struct replay *replay)
{
	for (size_t i = 0; i < replay->n_streams; i++)
		op_buffer_release(&replay->streams[i].bytes);
	free(replay->streams);
	free(replay->successors);
	op_map_release(&replay->by_address);
	free(replay->lives);
}

static bool find_streams(struct replay *replay)
{
	OP_SCOPED(op_map_release) struct op_map numbers = { 0 };
	const struct odb_timeline *timeline = replay->timeline;

	replay->successors = calloc(timeline->n_chunks + 1, sizeof(*replay->successors));
	replay->streams = calloc(timeline->n_chunks + 1, sizeof(*replay->streams));
	if (!replay->successors || !replay->streams)
		return false;
	for (size_t i = timeline->n_chunks; i--;) {
		uintptr_t found = op_map_get(&numbers, timeline->chunks[i].stream);

		if (timeline->chunks[i].kind != ODB_TIMELINE_BLOCKS)
			continue;
		if (!found &&
		    !op_map_add(&numbers, timeline->chunks[i].stream, replay->n_streams + 1))
			return false;
		replay->successors[i] = found ? replay->streams[found - 1].next_chunk : NO_CHUNK;
		replay->streams[found ? found - 1 : replay->n_streams++].next_chunk = i;
	}
	return true;
}

/* Reads the next event of the stream at @index, or replaces that by the last stream. */
static bool advance(struct replay *replay, size_t index, struct op_error *err)
{
	struct stream *stream = &replay->streams[index];

	while (!odb_block_event_read(&stream->records, &stream->event)) {
		struct op_cursor records;

		if (stream->next_chunk == NO_CHUNK) {
			op_buffer_release(&stream->bytes);
			*stream = replay->streams[--replay->n_streams];
			break;
		}
		if (!odb_timeline_read(replay->timeline, stream->next_chunk, &records, err))
			return false;
		stream->bytes.len = 0;
		op_buffer_add(&stream->bytes, records.at, op_cursor_left(&records));
		if (stream->bytes.failed)
			return op_fail_memory(err);
		stream->records = op_cursor_over(stream->bytes.bytes, stream->bytes.len);
		stream->event = (struct odb_block_event){ 0 };
		stream->next_chunk = replay->successors[stream->next_chunk];
	}
	return true;
}

static void sift_down(struct replay *replay, size_t at)
{
	struct stream *streams = replay->streams;

	for (size_t child; (child = 2 * at + 1) < replay->n_streams; at = child) {
		struct stream parent = streams[at];

		child += child + 1 < replay->n_streams &&
			 streams[child + 1].event.time_ns < streams[child].event.time_ns;
		if (parent.event.time_ns <= streams[child].event.time_ns)
			break;
		streams[at] = streams[child];
		streams[child] = parent;
	}
}

static struct live *add_live(struct replay *replay, uint64_t key)
{
	size_t index = replay->first_free ? replay->first_free - 1 : replay->n_lives;

	if (index >= UINT32_MAX || !op_reserve(replay->lives, replay->lives_capacity, index + 1) ||
	    !op_map_add(&replay->by_address, key, index + 1))
		return NULL;
	if (replay->first_free)
		replay->first_free = replay->lives[index].next_free;
	else
		replay->n_lives++;
	replay->lives[index] = (struct live){ 0 };
	return &replay->lives[index];
}

static bool end_block(struct replay *replay, struct live *live, uint32_t node)
{
	live->block.end_ns = replay->last_ns;
	live->block.to = node;
	live->block.is_freed = true;
	return replay->visitor->end(replay->visitor->context, &live->block);
}

static bool end_live(struct replay *replay, struct live *live, uint64_t key, uint32_t node)
{
	uint32_t number = live - replay->lives + 1;

	op_map_remove(&replay->by_address, key, number);
	live->next_free = replay->first_free;
	replay->first_free = number;
	return end_block(replay, live, node);
}

static bool take_event(struct replay *replay, const struct odb_block_event *event)
{
	const struct pp_block_visitor *visitor = replay->visitor;
	uint64_t key = event->address * ODB_N_RESOURCES + event->resource;
	uintptr_t found = op_map_get(&replay->by_address, key);
	struct live *live = found ? &replay->lives[found - 1] : NULL;
	struct pp_block block = { event->resource, .address = event->address, .bytes = event->bytes,
				  .start_ns = replay->last_ns, .from = event->node };

	if (!visitor->end)
		return event->type == ODB_BLOCK_END || visitor->begin(visitor->context, &block);
	if (!live && !(live = add_live(replay, key)))
		return false;
	if (event->type == ODB_BLOCK_END) {
		live->is_early_end |= !found;
		if (live->n_late_ends)
			live->n_late_ends--;
		else if (!live->is_early_end)
			return end_live(replay, live, key, event->node);
		return true;
	}
	if (found && !live->is_early_end) {
		live->n_late_ends++;
		if (!end_block(replay, live, 0))
			return false;
	}
	live->block = block;
	return visitor->begin(visitor->context, &live->block) &&
	       (!live->is_early_end || end_live(replay, live, key, 0));
}

static bool run(struct replay *replay, uint64_t *span_ns, struct op_error *err)
{
	if (!find_streams(replay))
		return op_fail_memory(err);
	for (size_t i = replay->n_streams; i--;)
		if (!advance(replay, i, err))
			return false;
	for (size_t i = replay->n_streams / 2; i--;)
		sift_down(replay, i);
	while (replay->n_streams) {
		const struct odb_block_event *event = &replay->streams[0].event;

		if (event->time_ns > replay->origin_ns + replay->last_ns)
			replay->last_ns = event->time_ns - replay->origin_ns;
		if (!take_event(replay, event))
			return op_fail_memory(err);
		if (!advance(replay, 0, err))
			return false;
		sift_down(replay, 0);
	}
	*span_ns = OP_MAX(*span_ns, replay->last_ns + 1);
	for (struct live *live = replay->lives; live < replay->lives + replay->n_lives; live++) {
		live->block.end_ns = *span_ns;
		if (!live->block.is_freed && !live->is_early_end &&
		    !replay->visitor->end(replay->visitor->context, &live->block))
			return op_fail_memory(err);
	}
	return true;
}

bool pp_block_log_replay(struct pp_block_log *log, const struct pp_block_visitor *visitor,
			 struct op_error *err)
{
	OP_SCOPED(odb_timeline_close)
	struct odb_timeline timeline = odb_timeline_share(&log->timeline);
	OP_SCOPED(release_replay)
	struct replay replay = { &timeline, visitor, .origin_ns = log->segment->origin.start_ns };

	return run(&replay, &log->span_ns, err) || op_fail_within(err, "%s", log->name);
}

bool pp_block_log_replay_snapshot(struct pp_block_log *log, size_t index,
				  const struct pp_block_visitor *visitor, struct op_error *err)
{
	const struct pp_source *source = log->profile->source;
	const size_t segment = log->snapshots[index].segment;
	OP_SCOPED(op_drop_fd) int fd = pp_source_open_segment(source, segment, err);
	OP_SCOPED(odb_timeline_close) struct odb_timeline timeline = { 0 };
	OP_SCOPED(release_replay) struct replay replay = { &timeline, .visitor = visitor };
	uint64_t span_ns = 0;

	return fd >= 0 && ((odb_timeline_open(&timeline, fd, err) && run(&replay, &span_ns, err)) ||
			   op_fail_within(err, "%s", pp_source_segment_name(source, segment)));
}
