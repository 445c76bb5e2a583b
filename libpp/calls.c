// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A call's duration is known only at its exit, but it is visited before its callees. So a stream is
 * read twice: first to note the ends of the few calls that have very many callees, and then to
 * visit those at once, while the others wait in a window until they end.
 */
#include "libpp/calls.h"

#include <inttypes.h>

#include "libdb/calls.h"
#include "libdb/timeline.h"
#include "libpp/places.h"
#include "libpp/source.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define WINDOW_CALLS 4096
#define NOT_WAITING SIZE_MAX

/* What a node of the segment stands for. */
struct callee {
	bool is_known;
	struct pp_symbol *symbol; /* NULL if it is hidden. */
	uint64_t address, site;
};

struct open_call {
	bool is_shown;
	uint64_t number; /* Among those shown. */
	uint64_t start_ns;
	uint64_t callees_ns;
	size_t window_index;
};

struct walk {
	struct pp_calls *calls;
	bool (*visit)(void *context, const struct pp_call *call);
	void *context;
	bool has_stopped, has_found_timeline;
	uint64_t program; /* A pp_key_of_image(), or 0. */
	struct pp_call_thread thread;

	const struct odb_segment *segment;
	struct callee *callees;

	bool is_first_reading, takes_thread;
	uint64_t now_ns, min_ns, n_shown;
	uint32_t depth; /* Of those shown. */
	struct open_call *stack;
	size_t n_open, stack_capacity;
	struct pp_call *window;
	size_t n_waiting, window_capacity;
	struct op_map large; /* By number, a pp_call with only its end filled in. */
	struct op_arena arena;
};

static void release_walk(struct walk *walk)
{
	free(walk->callees);
	free(walk->stack);
	free(walk->window);
	op_map_release(&walk->large);
	op_arena_release(&walk->arena);
}

static uint64_t address_in_program(const struct walk *walk, const struct odb_node *node)
{
	const struct odb_image *image = &walk->segment->images[node->image];
	uint64_t address = 0;

	if (pp_key_of_image(image) == walk->program)
		op_binary_address(&image->binary, node->offset, &address);
	return address;
}

/* What the profile lacks was not selected, or was first called after it had been loaded. */
static const struct callee *find_callee(struct walk *walk, uint64_t number)
{
	const struct odb_segment *segment = walk->segment;
	struct pp_profile *profile = walk->calls->profile;
	struct callee *callee = &walk->callees[number < segment->n_nodes ? number : 0];
	const struct odb_node *node;
	struct pp_symbol *symbol;
	uint32_t place;

	if (callee->is_known || number < ODB_FIRST_NODE || number >= segment->n_nodes)
		return callee;
	callee->is_known = true;
	node = &segment->nodes[number];
	place = pp_find_place(&walk->calls->places, segment, node);
	symbol = place != PP_NO_PLACE ? pp_place_frame(profile, place)->symbol : NULL;
	if (!symbol || pp_hiding_hides(walk->calls->hiding, symbol->image->record.path,
				       symbol->name, pp_symbol_name(profile, symbol)))
		return callee;
	callee->symbol = symbol;
	callee->address = address_in_program(walk, node);
	if (node->parent >= ODB_FIRST_NODE)
		callee->site = address_in_program(walk, &segment->nodes[node->parent]);
	return callee;
}

static void deliver(struct walk *walk, const struct pp_call *call)
{
	if (!walk->has_stopped && call->duration_ns >= walk->min_ns)
		walk->has_stopped = !walk->visit(walk->context, call);
}

static bool show(struct walk *walk, struct open_call *open, const struct callee *callee,
		 bool is_continued)
{
	const struct odb_origin *origin = &walk->segment->origin;
	const struct pp_call *large = op_map_get_pointer(&walk->large, open->number);
	struct pp_call call = large ? *large : (struct pp_call){ 0 };

	call.thread = &walk->thread;
	call.symbol = callee->symbol;
	call.address = callee->address;
	call.site = callee->site;
	call.start_real_ns = origin->start_real_ns + (walk->now_ns - origin->start_ns);
	call.depth = walk->depth;
	call.is_continued = is_continued;
	if (large && !walk->n_waiting) {
		deliver(walk, &call);
		return true;
	}
	if (!op_reserve(walk->window, walk->window_capacity, walk->n_waiting + 1))
		return false;
	open->window_index = walk->n_waiting;
	walk->window[walk->n_waiting++] = call;
	return true;
}

static bool enter(struct walk *walk, const struct odb_call_record *record)
{
	const struct callee *callee = find_callee(walk, record->node);
	uint64_t max_depth = walk->calls->hiding->depth;
	struct open_call *open;

	if (!op_reserve(walk->stack, walk->stack_capacity, walk->n_open + 1))
		return false;
	open = &walk->stack[walk->n_open++];
	*open = (struct open_call){ .is_shown = walk->takes_thread && callee->symbol &&
						(!max_depth || walk->depth < max_depth),
				    .number = walk->n_shown,
				    .start_ns = walk->now_ns,
				    .window_index = NOT_WAITING };
	if (!open->is_shown)
		return true;
	if (!walk->is_first_reading && !show(walk, open, callee, record->is_continued))
		return false;
	walk->n_shown++;
	walk->depth++;
	return true;
}

static bool leave(struct walk *walk, bool is_unfinished)
{
	const struct open_call *open = &walk->stack[--walk->n_open];
	uint64_t duration_ns = walk->now_ns - open->start_ns;
	struct pp_call *call = NULL;

	if (walk->n_open)
		walk->stack[walk->n_open - 1].callees_ns +=
			open->is_shown ? duration_ns : open->callees_ns;
	if (!open->is_shown)
		return true;
	walk->depth--;
	if (walk->is_first_reading && walk->n_shown - open->number > WINDOW_CALLS) {
		call = op_arena_array(&walk->arena, 1, sizeof(*call));
		if (!call || !op_map_add(&walk->large, open->number, (uintptr_t)call))
			return false;
	} else if (open->window_index != NOT_WAITING) {
		call = &walk->window[open->window_index];
	}
	if (call) {
		call->duration_ns = duration_ns;
		call->self_ns = duration_ns - open->callees_ns;
		call->is_unfinished = is_unfinished;
	}
	if (call && !open->window_index) {
		for (size_t i = 0; i < walk->n_waiting; i++)
			deliver(walk, &walk->window[i]);
		walk->n_waiting = 0;
	}
	return true;
}

static bool leave_all(struct walk *walk)
{
	while (walk->n_open)
		if (!leave(walk, true))
			return false;
	return true;
}

static void begin_thread(struct walk *walk, const struct odb_call_thread *thread)
{
	const struct odb_segment *segment = walk->segment;
	struct odb_context context =
		segment->contexts[thread->context < segment->n_contexts ? thread->context : 0];

	if (!thread->context && !walk->is_first_reading && !walk->calls->has_warned)
		op_warn(walk->calls->profile->options.notices,
			"the timeline of thread %" PRIu32 " ends early: its file could not grow",
			walk->thread.tid);
	context.labels |= ODB_LABEL_TGID | ODB_LABEL_TID;
	walk->thread.tgid = context.tgid = thread->tgid;
	walk->thread.tid = context.tid = thread->tid;
	walk->thread.number += !walk->is_first_reading;
	op_copy_text(walk->thread.comm, sizeof(walk->thread.comm), context.comm);
	walk->takes_thread = pp_spec_takes_context(walk->calls->spec, &context);
	walk->now_ns = thread->time_ns;
	walk->min_ns = OP_MAX(thread->min_ns, walk->calls->min_ns);
	if (!walk->program && walk->takes_thread && context.program)
		walk->program = pp_key_of_image(&segment->images[context.program]);
}

static bool take_records(struct walk *walk, struct op_cursor *in)
{
	struct odb_call_record record;
	bool ok = true;

	while (ok && odb_take_call_record(in, &record)) {
		walk->now_ns += record.after_ns;
		if (record.kind == ODB_RECORD_ENTRY) {
			ok = enter(walk, &record);
		} else if (record.kind == ODB_RECORD_EXIT) {
			ok = !walk->n_open || leave(walk, false);
		} else {
			ok = leave_all(walk);
			begin_thread(walk, &record.thread);
		}
	}
	return ok;
}

static bool read_stream(struct walk *walk, struct odb_timeline *timeline, size_t first, size_t end,
			struct op_error *err)
{
	walk->takes_thread = false;
	walk->n_shown = 0;
	for (size_t i = first; i < end && !walk->has_stopped; i++) {
		struct op_cursor records;

		if (!odb_timeline_read(timeline, i, &records, err))
			return false;
		if (!take_records(walk, &records))
			return op_fail_memory(err);
	}
	walk->now_ns = OP_MAX(walk->now_ns, walk->segment->end_ns);
	return leave_all(walk) || op_fail_memory(err);
}

static int compare_chunks(const void *left, const void *right)
{
	const struct odb_timeline_chunk *a = left, *b = right;

	return OP_COMPARE(a->kind, b->kind) ?: OP_COMPARE(a->stream, b->stream) ?:
		       OP_COMPARE(a->position, b->position);
}

static bool walk_streams(struct walk *walk, struct odb_timeline *timeline, struct op_error *err)
{
	const struct odb_timeline_chunk *chunks = timeline->chunks;

	op_sort(timeline->chunks, timeline->n_chunks, sizeof(*chunks), compare_chunks);
	for (size_t first = 0, end = 0; first < timeline->n_chunks; first = end) {
		while (end < timeline->n_chunks && chunks[end].kind == chunks[first].kind &&
		       chunks[end].stream == chunks[first].stream)
			end++;
		if (chunks[first].kind != ODB_TIMELINE_CALLS)
			continue;
		walk->has_found_timeline = true;
		op_map_release(&walk->large);
		op_arena_release(&walk->arena);
		for (int reading = 0; reading < 2; reading++) {
			walk->is_first_reading = !reading;
			if (!read_stream(walk, timeline, first, end, err))
				return false;
		}
	}
	return true;
}

static bool walk_segment(struct walk *walk, size_t index, struct op_error *err)
{
	struct pp_source *source = walk->calls->profile->source;
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	OP_SCOPED(odb_timeline_close) struct odb_timeline timeline = { 0 };
	OP_SCOPED(op_drop_fd) int fd = -1;

	/* Loading the profile has warned of a damaged one. */
	if (!pp_source_read(source, index, 0, &segment, err))
		return err->code == OP_ERR_CORRUPT || err->code == OP_ERR_VERSION;
	if (!segment || !segment->has_timeline ||
	    !pp_spec_takes_origin(walk->calls->spec, &segment->origin) ||
	    !pp_source_timeline_is_sound(source, index, walk->calls->profile->options.notices))
		return true;
	free(walk->callees);
	walk->segment = segment;
	walk->callees = calloc(segment->n_nodes + 1, sizeof(*walk->callees));
	if (!walk->callees)
		return op_fail_memory(err);
	fd = pp_source_open_segment(source, index, err);
	return fd >= 0 &&
	       ((odb_timeline_open(&timeline, fd, err) && walk_streams(walk, &timeline, err)) ||
		op_fail_within(err, "%s", pp_source_segment_name(source, index)));
}

bool pp_calls_walk(struct pp_calls *calls, bool (*visit)(void *context, const struct pp_call *call),
		   void *context, struct op_error *err)
{
	OP_SCOPED(release_walk)
	struct walk walk = { .calls = calls, .visit = visit, .context = context };

	for (size_t i = 0; i < pp_source_count(calls->profile->source) && !walk.has_stopped; i++)
		if (!walk_segment(&walk, i, err))
			return false;
	calls->has_warned = true;
	return walk.has_found_timeline ||
	       op_fail(err, OP_ERR_NOT_FOUND,
		       "%s has no timeline of calls; record one with optrace --timeline",
		       pp_source_name(calls->profile->source));
}

bool pp_calls_open(struct pp_calls *calls, const struct pp_load_options *options,
		   struct op_error *err)
{
	const struct pp_load_options load = { .wants = PP_WANT_SYMBOLS,
					      .merge = PP_AXIS_TGID,
					      .demangler = options->demangler,
					      .notices = options->notices };

	/* A timeline knows its threads even if the totals do not. This copy owns nothing. */
	calls->all_threads = *calls->spec;
	calls->all_threads.items[PP_TAG_TGID] = (struct op_strings){ 0 };
	calls->all_threads.items[PP_TAG_TID] = (struct op_strings){ 0 };
	if (!pp_profile_load(&calls->all_threads, &load, &calls->profile, err))
		return false;
	return pp_index_places(&calls->places, calls->profile) || op_fail_memory(err);
}

void pp_calls_close(struct pp_calls *calls)
{
	pp_profile_destroy(op_take(calls->profile));
	op_map_release(&calls->places);
}
