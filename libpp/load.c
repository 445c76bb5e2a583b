// SPDX-License-Identifier: GPL-2.0-or-later
/* Selects the samples of one segment, and adds them to a profile. */
#include <string.h>

#include "libdb/multiplex.h"
#include "libpp/loader.h"
#include "libpp/selection.h"
#include "libpp/slices.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

#define BATCH_ROWS 32

/*
 * What is known of a segment's items. An index is the profile's plus one, or 0 before it is used.
 */
struct import {
	struct pp_loader *loader;
	struct odb_segment *segment;
	bool has_callers;
	bool is_first; /* Nothing in it can be in the profile yet. */
	struct pp_selection selection;
	uint32_t *images;
	uint32_t *contexts; /* For each metric in turn. */
	uint32_t *nodes;
	uint32_t *places; /* By frame. */
	struct op_arena arena;
};

static uint32_t import_image(struct import *import, uint32_t number)
{
	if (!import->images[number]) {
		struct odb_image record = import->segment->images[number];

		/* The store has an image for each BPF program; to a user they are its functions. */
		if (record.kind == ODB_IMAGE_BPF)
			record = (struct odb_image){ .kind = record.kind, .path = record.path };
		import->images[number] = pp_intern_image(import->loader, &record) + 1;
	}
	return import->images[number] - 1;
}

static uint32_t import_place(struct import *import, struct odb_frame frame)
{
	const struct odb_segment *segment = import->segment;
	struct pp_place place = { .offset = frame.offset,
				  .image = import_image(import, frame.image),
				  .detail = frame.detail,
				  .is_return = frame.flags & ODB_FRAME_RETURN };

	if (place.image == PP_NO_INDEX)
		return PP_NO_INDEX;
	if (segment->images[frame.image].kind == ODB_IMAGE_NAMED) {
		size_t name = frame.offset < segment->n_names ? frame.offset : 0;

		place.offset = pp_intern_name(import->loader, &segment->names[name]);
		if (place.offset == PP_NO_INDEX)
			return PP_NO_INDEX;
	} else if (segment->images[frame.image].kind == ODB_IMAGE_BPF) {
		place.detail = pp_intern_name(
			import->loader,
			&(struct odb_name){ segment->images[frame.image].symbol, .file = "" });
		if (place.detail == PP_NO_INDEX)
			return PP_NO_INDEX;
	}
	return pp_intern_place(import->loader, &place);
}

/* Starts the look-up of a frame's place, if that is a plain one. */
static void expect_frame(const struct import *import, struct odb_frame frame)
{
	frame.image = import->images[frame.image] - 1;
	op_map_prefetch(&import->loader->places.map, odb_frame_key(frame));
}

static struct pp_labels labels_of(const struct odb_context *context)
{
	struct pp_labels labels = { .comm = context->comm, .cgroup = context->cgroup };

	if (context->labels & ODB_LABEL_TGID) {
		labels.known |= PP_AXIS_TGID;
		labels.tgid = context->tgid;
		labels.process_start_ns = context->process_start_ns;
	}
	if (context->labels & ODB_LABEL_TID) {
		labels.known |= PP_AXIS_TID;
		labels.tid = context->tid;
	}
	if (context->labels & ODB_LABEL_CPU) {
		labels.known |= PP_AXIS_CPU;
		labels.cpu = context->cpu;
	}
	return labels;
}

/* optop keeps threads apart unasked, and a column for each would help nobody who names none. */
static struct pp_labels class_labels(const struct import *import, struct pp_labels labels)
{
	const struct pp_spec *spec = import->loader->spec;

	if (!strcmp(import->segment->origin.writer, ODB_WRITER_OPTOP) &&
	    !pp_spec_value(spec, PP_TAG_TID))
		labels.known &=
			~(PP_AXIS_TID | (pp_spec_value(spec, PP_TAG_TGID) ? 0 : PP_AXIS_TGID));
	return labels;
}

static uint32_t import_context(struct import *import, uint32_t metric, uint32_t number)
{
	const struct odb_segment *segment = import->segment;
	const struct odb_context *stored = &segment->contexts[number];
	uint32_t *known = &import->contexts[metric * segment->n_contexts + number];
	struct pp_context context;
	struct pp_labels labels;

	if (*known)
		return *known - 1;
	context = (struct pp_context){ .labels = labels_of(stored),
				       .state = stored->state,
				       .host = segment->origin.host,
				       .slice = import->loader->slice };
	if (stored->application && !import->loader->profile->options.merge_libraries)
		context.application = import_image(import, stored->application);
	if (stored->program || stored->application)
		context.program = import_image(import, stored->program ?: stored->application);
	labels = class_labels(import, context.labels);
	context.class_index = pp_intern_class(import->loader, &segment->metrics[metric], &labels);
	if (context.application == PP_NO_INDEX || context.program == PP_NO_INDEX ||
	    context.class_index == PP_NO_INDEX)
		return PP_NO_INDEX;
	*known = pp_intern_context(import->loader, &context) + 1;
	return *known - 1;
}

/* The metric whose class a table belongs to, or 0 if the table is not wanted. */
static uint32_t metric_of(const struct import *import, const struct odb_table *table)
{
	const struct odb_segment *segment = import->segment;
	const struct odb_metric *metric = &segment->metrics[table->metric];

	if (!metric->n_columns || !pp_spec_takes_metric(import->loader->spec, metric))
		return 0;
	if (metric->is_minor && !import->loader->spec->items[PP_TAG_EVENT].count &&
	    !(import->loader->profile->options.wants & PP_WANT_MINOR_METRICS))
		return 0;
	if (metric->shape != ODB_SHAPE_ARCS)
		return table->metric;
	for (uint32_t i = 1; import->has_callers && i < segment->n_metrics; i++) {
		const struct odb_metric *flat = &segment->metrics[i];

		if (flat->shape == ODB_SHAPE_FLAT && flat->n_columns &&
		    !strcmp(flat->name, metric->name) && flat->count == metric->count &&
		    flat->unit_mask == metric->unit_mask)
			return i;
	}
	return 0;
}

/* An interpreter that resets its profiler cannot remove its rows, and sets them back to 0. */
static bool takes_row(struct import *import, const struct odb_table *table, size_t row)
{
	const struct odb_segment *segment = import->segment;
	size_t n_columns = segment->metrics[table->metric].n_columns;
	bool is_withdrawn = segment->images[table->image].kind == ODB_IMAGE_NAMED;

	for (size_t i = 0; is_withdrawn && i < n_columns; i++)
		is_withdrawn = !table->values[row * n_columns + i];
	return !is_withdrawn &&
	       pp_selection_takes_row(&import->selection, table->image, &table->rows[row]);
}

static uint32_t parent_of(const struct odb_segment *segment, size_t node)
{
	return segment->links ? segment->links[node].parent : segment->nodes[node].parent;
}

/* Takes only the callers of selected samples, so that no other binary needs opening. */
static void mark_nodes(struct import *import)
{
	const struct odb_segment *segment = import->segment;
	uint32_t *nodes = import->nodes;

	for (size_t i = 0; i < segment->n_tables; i++) {
		const struct odb_table *table = &segment->tables[i];
		size_t n_rows = metric_of(import, table) ? table->n_rows : 0;

		for (size_t r = 0; r < n_rows; r++)
			if (takes_row(import, table, r))
				nodes[table->rows[r].caller] = 1;
	}
	for (size_t i = segment->n_nodes; i-- > ODB_FIRST_NODE;) {
		__builtin_prefetch(&nodes[parent_of(segment, i - OP_MIN(i, PP_NODES_AHEAD))], 1);
		if (nodes[i])
			nodes[parent_of(segment, i)] = 1;
	}
	nodes[ODB_NODE_ROOT] = ODB_NODE_ROOT;
	nodes[ODB_NODE_TRUNCATED] = ODB_NODE_TRUNCATED;
}

/*
 * The first nodes of a profile overwrite the links that they are made from, which halves the memory
 * of a large report. None has a higher index than its link.
 */
static void take_links(struct import *import)
{
	struct pp_profile *profile = import->loader->profile;
	void *room = op_take(import->segment->links);

	_Static_assert(sizeof(struct pp_node) == sizeof(struct odb_link), "one replaces the other");
	memcpy(room, profile->nodes, ODB_FIRST_NODE * sizeof(*profile->nodes));
	free(profile->nodes);
	profile->nodes = room;
	import->loader->nodes.capacity = import->segment->n_nodes;
}

static struct pp_node import_link(struct import *import, struct odb_link link)
{
	uint32_t *known = &import->places[link.frame];

	if (!*known) {
		/* Frames are in the order of their first use. */
		if (link.frame + PP_AHEAD < import->segment->n_frames)
			expect_frame(import, import->segment->frames[link.frame + PP_AHEAD]);
		*known = import_place(import, import->segment->frames[link.frame]) + 1;
	}
	return (struct pp_node){ import->nodes[link.parent], *known - 1 };
}

static bool import_nodes(struct import *import)
{
	const struct odb_segment *segment = import->segment;
	const struct odb_link *links = segment->links;
	uint32_t *nodes = import->nodes;

	mark_nodes(import);
	if (links && import->loader->profile->n_nodes == ODB_FIRST_NODE)
		take_links(import);
	for (size_t i = ODB_FIRST_NODE; i < segment->n_nodes; i++) {
		struct pp_node node;

		if (links && i + PP_NODES_AHEAD < segment->n_nodes)
			__builtin_prefetch(&nodes[links[i + PP_NODES_AHEAD].parent]);
		if (!nodes[i])
			continue;
		node = links ? import_link(import, links[i])
			     : (struct pp_node){ nodes[segment->nodes[i].parent],
						 import_place(import,
							      odb_node_frame(&segment->nodes[i])) };
		if (node.place == PP_NO_INDEX)
			return false;
		nodes[i] = pp_intern_node(import->loader, node, import->is_first);
		if (nodes[i] == PP_NO_INDEX)
			return false;
	}
	return true;
}

static bool add_entry(struct import *import, struct pp_entry entry, const struct odb_metric *metric,
		      const uint64_t *values, double factor)
{
	struct pp_profile *profile = import->loader->profile;
	struct pp_class *class = &profile->classes[profile->contexts[entry.context].class_index];
	uint32_t index = pp_intern_entry(import->loader, entry, metric->n_columns,
					 import->is_first && import->has_callers);
	uint64_t *to;

	if (index == PP_NO_INDEX)
		return false;
	/* Until the classes are finished, this is the weight of their samples as taken. */
	class->period += (double)values[0];
	to = &profile->values[index];
	for (size_t i = 0; i < metric->n_columns; i++) {
		enum odb_merge merge = metric->columns[i].merge;
		uint64_t value = i ? values[i] : odb_scale_weight(values[i], factor);

		to[i] = merge == ODB_MERGE_LAST ? value : pp_combine(merge, to[i], value);
	}
	return true;
}

static bool add_arc(struct import *import, struct pp_entry arc, uint64_t value)
{
	struct pp_profile *profile = import->loader->profile;
	struct pp_class *class = &profile->classes[profile->contexts[arc.context].class_index];

	if (class->metric.shape == ODB_SHAPE_FLAT)
		class->metric.shape = ODB_SHAPE_ARCS;
	return arc.caller < ODB_FIRST_NODE || pp_add_arc(import->loader, arc, value);
}

/* Makes the entries of @count rows. One that is not taken gets no place. */
static bool import_rows(struct import *import, const struct odb_table *table, uint32_t metric,
			size_t first, size_t count, struct pp_entry *entries)
{
	const struct odb_row *rows = &table->rows[first];
	const bool is_flat = import->segment->metrics[table->metric].shape == ODB_SHAPE_FLAT;

	import->loader->has_flat_rows |= is_flat;
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(&import->nodes[rows[i].caller]);
		expect_frame(import, odb_row_frame(&rows[i], table->image));
	}
	for (size_t i = 0; i < count; i++) {
		struct pp_entry *entry = &entries[i];

		*entry = (struct pp_entry){ .place = PP_NO_INDEX };
		if (!takes_row(import, table, first + i))
			continue;
		entry->caller =
			import->has_callers ? import->nodes[rows[i].caller] : rows[i].caller;
		if (is_flat && entry->caller == ODB_NODE_ROOT)
			entry->caller = ODB_NODE_TRUNCATED;
		entry->context = import_context(import, metric, rows[i].context);
		entry->place = import_place(import, odb_row_frame(&rows[i], table->image));
		if (entry->context == PP_NO_INDEX || entry->place == PP_NO_INDEX)
			return false;
		pp_expect_entry(import->loader, entry);
	}
	return true;
}

/* A batch at a time, so that the cache misses of each step overlap. */
static bool import_table(struct import *import, const struct odb_table *table)
{
	const struct odb_metric *metric = &import->segment->metrics[table->metric];
	uint32_t class_metric = metric_of(import, table);
	double factor = odb_multiplex_factor(import->segment, table->metric);

	for (size_t first = 0; class_metric && first < table->n_rows; first += BATCH_ROWS) {
		const size_t count = OP_MIN(table->n_rows - first, BATCH_ROWS);
		struct pp_entry entries[BATCH_ROWS];

		if (!import_rows(import, table, class_metric, first, count, entries))
			return false;
		for (size_t i = 0; i < count; i++) {
			const uint64_t *values = &table->values[(first + i) * metric->n_columns];

			if (entries[i].place == PP_NO_INDEX)
				continue;
			if (metric->shape == ODB_SHAPE_ARCS
				    ? !add_arc(import, entries[i], values[0])
				    : !add_entry(import, entries[i], metric, values, factor))
				return false;
		}
	}
	return true;
}

static bool add_tallies(struct pp_loader *loader, const struct odb_segment *segment)
{
	struct pp_profile *profile = loader->profile;

	for (size_t i = 0; i < segment->n_counters; i++) {
		const struct odb_counter *counter = &segment->counters[i];
		size_t at = 0;

		if (counter->metric &&
		    !pp_spec_takes_metric(loader->spec, &segment->metrics[counter->metric]))
			continue;
		while (at < profile->n_tallies &&
		       strcmp(profile->tallies[at].name, counter->name) != 0)
			at++;
		if (at == profile->n_tallies) {
			struct pp_tally tally = { .name = counter->name };

			if (!pp_keep_text(profile, &tally.name) ||
			    !op_reserve(profile->tallies, loader->tallies_capacity, at + 1))
				return false;
			profile->tallies[profile->n_tallies++] = tally;
		}
		profile->tallies[at].value += counter->value;
	}
	return true;
}

static bool add_origin(struct pp_loader *loader, const struct odb_segment *segment)
{
	struct pp_profile *profile = loader->profile;
	struct odb_origin *origin = &profile->origin;
	const struct odb_span span = odb_segment_span(segment);

	profile->end_real_ns = OP_MAX(profile->end_real_ns, span.end_ns);
	if (loader->n_segments++) {
		profile->start_real_ns = OP_MIN(profile->start_real_ns, span.start_ns);
		return true;
	}
	profile->start_real_ns = span.start_ns;
	*origin = segment->origin;
	return pp_keep_text(profile, &origin->writer) && pp_keep_text(profile, &origin->command) &&
	       pp_keep_text(profile, &origin->host) && pp_keep_text(profile, &origin->kernel) &&
	       pp_keep_text(profile, &origin->machine) && pp_keep_text(profile, &origin->boot_id) &&
	       pp_keep_text(profile, &origin->cpu_name);
}

static bool import_all(struct import *import)
{
	const struct odb_segment *segment = import->segment;
	struct op_arena *arena = &import->arena;

	import->selection =
		(struct pp_selection){ import->loader->spec, segment,
				       .exclude_dependent =
					       import->loader->profile->options.exclude_dependent };
	import->images = op_arena_array(arena, segment->n_images, sizeof(uint32_t));
	import->contexts =
		op_arena_array(arena, segment->n_metrics * segment->n_contexts, sizeof(uint32_t));
	import->nodes = op_arena_array(arena, segment->n_nodes + ODB_FIRST_NODE, sizeof(uint32_t));
	import->places = op_arena_array(arena, segment->n_frames, sizeof(uint32_t));
	if (!pp_selection_prepare(&import->selection, arena) || !import->images ||
	    !import->contexts || !import->nodes || !import->places)
		return false;
	if (import->has_callers && !import_nodes(import))
		return false;
	for (size_t i = 0; i < segment->n_tables; i++)
		if (!import_table(import, &segment->tables[i]))
			return false;
	return true;
}

bool pp_load_segment(struct pp_loader *loader, struct odb_segment *segment, bool has_callers)
{
	struct import import = { .loader = loader,
				 .segment = segment,
				 .has_callers = has_callers,
				 .is_first =
					 !loader->profile->n_places && !loader->segment_repeats };
	bool ok;

	if (!pp_spec_takes_origin(loader->spec, &segment->origin))
		return true;
	ok = pp_slices_enter(loader, segment) && import_all(&import) &&
	     add_origin(loader, segment) && add_tallies(loader, segment) &&
	     pp_add_ratios(loader, segment);
	op_arena_release(&import.arena);
	return ok;
}
