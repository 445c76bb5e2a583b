// SPDX-License-Identifier: LGPL-2.1-or-later
/* The life of a lane: threads come and go, and segments and pauses begin and end. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "agents/trace/record.h"

#define FIRST_FRAMES 64
/* A thread that makes few calls takes little disk space, and a busy one takes the lock rarely. */
#define MIN_CHUNK_BYTES (4 * OP_KIB)
#define MAX_CHUNK_BYTES (512 * OP_KIB)

AGENT_THREAD_LOCAL struct lane *trace_lane;

static AGENT_THREAD_LOCAL bool is_untraced;
static pthread_key_t thread_key;
static bool has_thread_key;

void lane_count_loss(enum odb_count cause, uint64_t count)
{
	if (!agent_lock())
		return;
	if (agent_segment_serial())
		agent_count(cause, count);
	agent_unlock();
}

bool lane_grow(struct lane *lane)
{
	size_t depth = lane->top - lane->frames, count = OP_MAX(2 * (depth + 1), FIRST_FRAMES);
	struct frame *frames;

	if (!agent_lock())
		return false;
	frames = reallocarray(lane->frames, count, sizeof(*frames));
	if (frames) {
		lane->frames = frames;
		lane->top = frames + depth;
		lane->last_frame = frames + count - 1;
	}
	agent_unlock();
	return frames;
}

bool lane_next_chunk(struct lane *lane)
{
	size_t bytes =
		OP_MIN(OP_MAX(2ULL * lane->chunk.capacity, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);
	struct odb_chunk *chunk = &lane->chunk;

	if (!agent_lock())
		return false;
	lane->has_timeline =
		lane->segment_serial == agent_segment_serial() &&
		odb_writer_chunk(agent_writer(), ODB_TIMELINE_CALLS, lane->number, bytes, chunk);
	if (!lane->has_timeline && lane->segment_serial == agent_segment_serial()) {
		agent_warn(
			"the timeline of thread %u ends early, because the sample file cannot grow; "
			"free some disk space, or keep only long calls with --timeline=TIME",
			lane->tid);
		if (chunk->bytes)
			timeline_publish(lane,
					 odb_put_thread(chunk->bytes + *chunk->used_bytes,
							lane->now_ns - lane->timeline_ns,
							&(struct odb_call_thread){ 0 }),
					 lane->now_ns);
		*chunk = (struct odb_chunk){ 0 };
	}
	agent_unlock();
	return lane->has_timeline;
}

static void start_timeline(struct lane *lane)
{
	const struct odb_call_thread thread = { lane->now_ns, getpid(), lane->tid, lane->context,
						tracer.min_ns };
	uint8_t *at;

	lane->timeline_ns = lane->now_ns;
	lane->has_timeline = tracer.has_timeline && lane->context &&
			     (lane->chunk.bytes || lane_next_chunk(lane));
	at = lane->has_timeline ? timeline_room(lane) : NULL;
	if (at)
		timeline_publish(lane, odb_put_thread(at, 0, &thread), lane->now_ns);
}

static void set_recording(struct lane *lane, bool is_recording, uint64_t time_ns)
{
	is_recording = is_recording && lane->context;
	if (lane->is_recording == is_recording)
		return;
	lane->is_recording = is_recording;
	for (struct frame *frame = lane->top; !is_recording && frame > lane->frames; frame--)
		if (frame->times)
			close_frame(lane, frame, time_ns);
	for (struct frame *frame = lane->frames + 1; frame <= lane->top; frame++)
		if (takes_path(lane, frame->path))
			open_frame(lane, frame, time_ns, true);
}

/* The rows of the open calls are in a segment that has been discarded, or is the parent's. */
static void leave_segment(struct lane *lane)
{
	for (struct frame *frame = lane->frames; frame <= lane->top; frame++) {
		frame->times = NULL;
		frame->entry_chunk = NULL;
		frame->is_counted = false;
		frame->counted_ns = 0;
	}
	lane->running = NULL;
	lane->is_recording = false;
	lane->chunk = (struct odb_chunk){ 0 };
}

static void refresh(struct lane *lane)
{
	struct odb_writer *writer = tracer_update() ? tracer_writer() : NULL;
	bool is_new_segment = lane->segment_serial != agent_segment_serial();
	uint32_t old_context = lane->context;

	if (is_new_segment)
		leave_segment(lane);
	if (is_new_segment || !lane->tid) {
		lane->segment_serial = agent_segment_serial();
		lane->tid = gettid();
		lane->context = writer ? agent_context(lane->tid, lane->number) : 0;
		if (writer && !lane->context)
			agent_count(ODB_COUNT_STORE_FULL, 1);
		lane->now_ns = OP_MAX(lane->now_ns, tracer.segment_start_ns);
		start_timeline(lane);
	}
	if (lane->epoch != agent_epoch() || lane->context != old_context) {
		lane->epoch = agent_epoch();
		lane_forget_paths(lane);
	}
	/* A thread that has been waiting applies each command as of its time. */
	for (uint64_t i = trace_log_resume(lane->n_commands, tracer.log.count);
	     i <= tracer.log.count; i++) {
		struct trace_command command = trace_log_last(&tracer.log, i);

		set_recording(lane, !command.is_paused, command.time_ns);
	}
	lane->n_commands = tracer.log.count;
	lane->n_outside_commands = tracer.n_absorbed;
}

void lane_refresh(struct lane *lane)
{
	if (!agent_lock())
		return;
	refresh(lane);
	agent_unlock();
}

/* If a later destructor is traced, the thread takes a lane again, and this runs again. */
static void end_thread(void *value)
{
	struct lane *lane = value;

	if (!agent_lock())
		return;
	if (!lane_is_current(lane))
		refresh(lane);
	lane_unwind(lane, lane->frames, agent_kernel_ns());
	lane->busy_sp = lane->jump_ns = lane->n_pending = lane->tid = 0;
	lane->next_idle = tracer.idle_lanes;
	tracer.idle_lanes = lane;
	trace_lane = NULL;
	agent_unlock();
}

static struct lane *take_lane(void)
{
	struct lane *lane = tracer.idle_lanes;

	if (lane) {
		tracer.idle_lanes = lane->next_idle;
		return lane;
	}
	lane = calloc(1, sizeof(*lane));
	if (lane && lane_grow(lane)) {
		lane->number = tracer.n_lanes++;
		return lane;
	}
	free(lane);
	lane_count_loss(ODB_COUNT_NO_MEMORY, 1);
	return NULL;
}

struct lane *lane_create(void)
{
	/* The loader runs ifunc resolvers before the C library has the environment. */
	if (!environ && !tracer.process_serial)
		return NULL;
	if (is_untraced || agent_is_locked() || !agent_lock())
		return NULL;
	is_untraced = !tracer_update();
	/* A signal handler may have come first. */
	if (!is_untraced && !trace_lane) {
		struct lane *lane = take_lane();

		if (!has_thread_key)
			has_thread_key = !pthread_key_create(&thread_key, end_thread);
		if (lane && has_thread_key)
			pthread_setspecific(thread_key, lane);
		if (lane)
			refresh(lane);
		trace_lane = lane;
	}
	agent_unlock();
	return trace_lane;
}
