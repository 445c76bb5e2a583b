// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the process, and names its stacks. block_replay.c does the rest. */
#include "libpp/block_log.h"

#include <inttypes.h>

#include "libpp/places.h"
#include "libpp/selection.h"
#include "libpp/source.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* A segment of the source that has a timeline. A snapshot has its subject's start. */
struct candidate {
	size_t index;
	uint64_t start_ns, end_ns;
	bool is_snapshot, has_timeline;
};

struct survey {
	struct candidate *items;
	size_t count, capacity;
};

static void release_survey(struct survey *survey)
{
	free(survey->items);
}

/* Leaves *@ret NULL for a damaged one, of which loading the profile has told. */
static bool read_segment(struct pp_source *source, size_t index, unsigned flags,
			 struct odb_segment **ret, struct op_error *err)
{
	return pp_source_read(source, index, flags, ret, err) || !op_error_may_pass(err);
}

static bool survey_source(const struct pp_profile *profile, const struct pp_spec *spec,
			  uint64_t pid, struct survey *survey, struct op_error *err)
{
	struct pp_source *source = profile->source;

	for (size_t i = 0; i < pp_source_count(source); i++) {
		OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
		uint64_t own, subject;

		if (!read_segment(source, i, ODB_READ_NO_SAMPLES, &segment, err))
			return false;
		if (!segment || !pp_spec_takes_origin(spec, &segment->origin))
			continue;
		own = odb_segment_counter(segment, 0, ODB_COUNTER_PID);
		subject = odb_segment_counter(segment, 0, ODB_COUNTER_SNAPSHOT);
		if (!(own | subject) || (pid && pid != (own | subject)))
			continue;
		if (segment->has_timeline &&
		    !pp_source_timeline_is_sound(source, i, profile->options.notices))
			continue;
		if (!op_reserve(survey->items, survey->capacity, survey->count + 1))
			return op_fail_memory(err);
		survey->items[survey->count++] =
			(struct candidate){ i, segment->origin.start_ns, segment->end_ns, subject,
					    segment->has_timeline };
	}
	return true;
}

static bool is_snapshot_of(const struct candidate *snapshot, const struct candidate *process)
{
	return snapshot->is_snapshot && snapshot->start_ns == process->start_ns;
}

static bool has_pictures(const struct survey *survey, const struct candidate *process)
{
	bool found = process->has_timeline;

	for (size_t i = 0; !found && i < survey->count; i++)
		found = is_snapshot_of(&survey->items[i], process);
	return found && !process->is_snapshot;
}

/* Adds to *@count. */
static bool count_selected(struct pp_source *source, size_t index, const struct pp_spec *spec,
			   uint64_t *count, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	OP_SCOPED(op_arena_release) struct op_arena arena = { 0 };
	struct pp_selection selection = { .spec = spec };

	if (!read_segment(source, index, ODB_READ_NO_CALLERS, &segment, err))
		return false;
	if (!(selection.segment = segment))
		return true;
	if (!pp_selection_prepare(&selection, &arena))
		return op_fail_memory(err);
	for (const struct odb_table *table = segment->tables;
	     table < segment->tables + segment->n_tables; table++) {
		const struct odb_metric *metric = &segment->metrics[table->metric];
		enum odb_resource resource;
		enum odb_measure measure;

		if (!odb_measure_find(metric, &resource, &measure) || measure != ODB_MEASURE_BLOCKS)
			continue;
		for (size_t i = 0; i < table->n_rows; i++)
			if (pp_selection_takes_row(&selection, table->image, &table->rows[i]))
				*count += table->values[i * metric->n_columns];
	}
	return true;
}

static bool take_process(struct pp_block_log *log, const struct survey *survey,
			 const struct candidate *process, struct op_error *err)
{
	struct pp_source *source = log->profile->source;

	log->snapshots = calloc(survey->count, sizeof(*log->snapshots));
	if (!log->snapshots || !pp_index_places(&log->places, log->profile))
		return op_fail_memory(err);
	for (const struct candidate *at = survey->items; at < survey->items + survey->count; at++)
		if (is_snapshot_of(at, process))
			log->snapshots[log->n_snapshots++] = (struct pp_snapshot){
				at->index, at->end_ns - OP_MIN(at->end_ns, at->start_ns)
			};
	log->name = pp_source_segment_name(source, process->index);
	log->fd = pp_source_open_segment(source, process->index, err);
	if (log->fd < 0 || !odb_timeline_open(&log->timeline, log->fd, err) ||
	    !odb_segment_read(log->fd, 0, &log->segment, err))
		return op_fail_within(err, "%s", log->name);
	log->pid = odb_segment_counter(log->segment, 0, ODB_COUNTER_PID);
	log->is_partial = odb_segment_counter(log->segment, 0, ODB_COUNTER_PARTIAL);
	log->span_ns = log->segment->end_ns - OP_MIN(log->segment->end_ns, process->start_ns);
	return true;
}

bool pp_block_log_open(struct pp_block_log *log, struct pp_profile *profile,
		       const struct pp_spec *spec, uint64_t pid, struct op_error *err)
{
	OP_SCOPED(release_survey) struct survey survey = { 0 };
	const struct candidate *best = NULL;
	uint64_t most = 0;

	log->profile = profile;
	log->fd = -1;
	if (!survey_source(profile, spec, pid, &survey, err))
		return false;
	if (pid && !survey.count)
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "this session has no allocations of process %" PRIu64, pid);
	for (const struct candidate *at = survey.items; at < survey.items + survey.count; at++) {
		uint64_t count = 0;

		if (has_pictures(&survey, at) &&
		    !count_selected(profile->source, at->index, spec, &count, err))
			return false;
		log->n_others += count && best;
		if (count > most) {
			most = count;
			best = at;
		}
	}
	return !best || take_process(log, &survey, best, err);
}

void pp_block_log_close(struct pp_block_log *log)
{
	if (!log->profile)
		return;
	odb_timeline_close(&log->timeline);
	op_drop_fd(&log->fd);
	odb_segment_destroy(log->segment);
	op_map_release(&log->places);
	free(log->snapshots);
	*log = (struct pp_block_log){ 0 };
}

const struct pp_frame *pp_block_log_frame(const struct pp_block_log *log, struct pp_log_walk *walk)
{
	while (walk->node >= ODB_FIRST_NODE && walk->node < log->segment->n_nodes) {
		const struct odb_node *node = &log->segment->nodes[walk->node];
		uint32_t place = pp_find_place(&log->places, log->segment, node);

		if (place != PP_NO_PLACE && walk->n_seen < log->profile->places[place].n_frames)
			return pp_place_frame(log->profile, place) - walk->n_seen++;
		*walk = (struct pp_log_walk){ node->parent, 0 };
	}
	return NULL;
}

const struct pp_frame *pp_block_log_allocator(const struct pp_block_log *log,
					      const bool *is_wrapper, uint32_t node)
{
	struct pp_log_walk walk = { node, 0 };
	const struct pp_frame *frame = pp_block_log_frame(log, &walk), *outer;

	while (frame && is_wrapper[frame->symbol->index] &&
	       (outer = pp_block_log_frame(log, &walk)))
		frame = outer;
	return frame;
}
