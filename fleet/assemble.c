// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/assemble.h"

#include <sys/mman.h>

#include "fleet/place.h"
#include "libdb/definition.h"
#include "libdb/multiplex.h"
#include "libdb/writer.h"
#include "libpp/binary.h"
#include "libpp/profile.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/*
 * A definition's mark is its number in the segment; a place's indexes @frames from 1. A function
 * that returns 0 or false has met a bad definition, or has failed to write.
 */
struct assembler {
	const struct fleet_dictionary *dictionary;
	struct pp_remote *remote;
	struct odb_writer *writer;
	struct odb_frame *frames;
	struct odb_metric *metrics; /* By their numbers. */
	struct fleet_definition **path;
	size_t metrics_capacity, path_capacity;
	struct op_arena arena;
};

static void release_assembler(struct assembler *assembler)
{
	odb_writer_destroy(assembler->writer);
	free(assembler->metrics);
	free(assembler->path);
	op_arena_release(&assembler->arena);
}

bool fleet_read_item(const struct fleet_definition *definition, enum fleet_kind kind, void *item,
		     struct op_arena *arena)
{
	static const enum odb_definition_type types[] = { [FLEET_METRIC] = ODB_DEFINE_METRIC,
							  [FLEET_IMAGE] = ODB_DEFINE_IMAGE,
							  [FLEET_CONTEXT] = ODB_DEFINE_CONTEXT,
							  [FLEET_RATIO] = ODB_DEFINE_RATIO };
	struct op_cursor record = definition ? definition->record : (struct op_cursor){ 0 }, fields;
	struct odb_definition header;

	return definition && definition->kind == kind &&
	       odb_definition_next(&record, &header, &fields) &&
	       odb_definition_read(&fields, types[kind], item, arena) && !fields.failed;
}

/* NULL unless it is of @kind, exact or not. */
static struct fleet_definition *find(const struct assembler *assembler, uint64_t id,
				     enum fleet_kind kind)
{
	struct fleet_definition *found = fleet_dictionary_get(assembler->dictionary, id);

	return found && (found->kind == kind || found->kind == kind + FLEET_EXACT) ? found : NULL;
}

static uint32_t add_metric(struct assembler *assembler, uint64_t id)
{
	struct fleet_definition *definition = find(assembler, id, FLEET_METRIC);
	struct odb_metric metric = { 0 };
	uint32_t number;

	if (!definition || definition->mark)
		return definition ? definition->mark : 0;
	if (!fleet_read_item(definition, FLEET_METRIC, &metric, &assembler->arena) ||
	    !metric.n_columns)
		return 0;
	/* Across hosts there is no last value. */
	for (size_t c = 0; c < metric.n_columns; c++)
		if (metric.columns[c].merge != ODB_MERGE_MAX)
			metric.columns[c].merge = ODB_MERGE_SUM;
	number = odb_writer_metric(assembler->writer, &metric);
	if (!number || !op_reserve(assembler->metrics, assembler->metrics_capacity, number + 1))
		return 0;
	assembler->metrics[number] = metric;
	return definition->mark = number;
}

static uint32_t add_image(struct assembler *assembler, uint64_t id, struct odb_image *image)
{
	struct fleet_definition *definition = find(assembler, id, FLEET_IMAGE);

	if (!definition)
		return 0;
	if (definition->mark && !image)
		return definition->mark;
	image = image ?: &(struct odb_image){ 0 };
	if (!fleet_read_item(definition, FLEET_IMAGE, image, &assembler->arena))
		return 0;
	return definition->mark = definition->mark ?: odb_writer_image(assembler->writer, image);
}

static bool keep_names(struct pp_remote *remote, const struct pp_known_place *known)
{
	struct pp_known_place *copy = &remote->places[remote->n_places];

	*copy = *known;
	copy->locations =
		op_arena_array(&remote->arena, known->n_locations + 1, sizeof(*copy->locations));
	if (copy->locations)
		memcpy(copy->locations, known->locations,
		       known->n_locations * sizeof(*copy->locations));
	return copy->locations;
}

static const struct odb_frame *add_place(struct assembler *assembler, uint64_t id)
{
	struct fleet_definition *definition = find(assembler, id, FLEET_PLACE);
	struct pp_remote *remote = assembler->remote;
	struct odb_image image = { 0 };
	struct fleet_place place;
	struct op_cursor refs;

	if (!definition || definition->mark)
		return definition ? &assembler->frames[definition->mark - 1] : NULL;
	refs = definition->refs;
	if (!fleet_place_read(&place, definition) || !keep_names(remote, &place.known))
		return NULL;
	place.frame.image = add_image(assembler, op_cursor_u64(&refs), &image);
	if (!place.frame.image)
		return NULL;
	if (pp_has_binary(&image))
		place.frame.detail = remote->n_places;
	if (image.kind == ODB_IMAGE_NAMED) {
		const struct odb_name name = { definition->name, place.known.start.file,
					       place.known.start.line };

		place.frame.offset = odb_writer_name(assembler->writer, &name);
		if (!place.frame.offset)
			return NULL;
	}
	definition->mark = ++remote->n_places;
	assembler->frames[definition->mark - 1] = place.frame;
	return &assembler->frames[definition->mark - 1];
}

static bool add_chain(struct assembler *assembler, struct fleet_definition *chain, uint32_t *node)
{
	struct op_cursor places = chain->refs;

	op_cursor_u64(&places);
	while (op_cursor_left(&places)) {
		const struct odb_frame *frame = add_place(assembler, op_cursor_u64(&places));

		*node = frame ? odb_writer_node(assembler->writer, *node, frame) : 0;
		if (!*node)
			return false;
	}
	chain->mark = *node;
	return true;
}

static bool add_callers(struct assembler *assembler, uint64_t id, uint32_t *node)
{
	size_t depth = 0;

	for (*node = (uint32_t)id; id >= ODB_FIRST_NODE; *node = (uint32_t)id) {
		struct fleet_definition *chain = find(assembler, id, FLEET_CHAIN);
		struct op_cursor refs;

		/* A path longer than the dictionary goes round in a circle. */
		if (!chain || depth > assembler->dictionary->by_id.count ||
		    !op_reserve(assembler->path, assembler->path_capacity, depth + 1))
			return false;
		if (chain->mark) {
			*node = chain->mark;
			break;
		}
		assembler->path[depth++] = chain;
		refs = chain->refs;
		id = op_cursor_u64(&refs);
	}
	while (depth)
		if (!add_chain(assembler, assembler->path[--depth], node))
			return false;
	return true;
}

/* @refs are the site's last two. Without labels, a site has just one context, which is its mark. */
static uint32_t add_context(struct assembler *assembler, struct fleet_definition *site,
			    struct op_cursor refs, uint64_t labels)
{
	OP_SCOPED(op_arena_release) struct op_arena texts = { 0 };
	const uint64_t application = op_cursor_u64(&refs), program = op_cursor_u64(&refs);
	struct odb_context context = { 0 };

	if (!labels && site->mark)
		return site->mark;
	if (labels && !fleet_read_item(find(assembler, labels, FLEET_CONTEXT), FLEET_CONTEXT,
				       &context, &texts))
		return 0;
	context.state = site->name;
	context.application = application ? add_image(assembler, application, NULL) : 0;
	context.program = program ? add_image(assembler, program, NULL) : 0;
	if (!application != !context.application || !program != !context.program)
		return 0;
	return site->mark = odb_writer_context(assembler->writer, &context);
}

static bool add_sum(struct assembler *assembler, const struct fleet_sum *sum)
{
	const struct fleet_definition *stack = find(assembler, sum->key, FLEET_STACK);
	struct op_cursor parts = stack ? stack->refs : op_cursor_over(&sum->key, sizeof(sum->key));
	struct fleet_definition *site = find(assembler, op_cursor_u64(&parts), FLEET_SITE);
	struct odb_sample sample = { .n_frames = 1 };
	struct op_cursor refs, record;
	uint64_t *values;
	uint32_t node;

	if (!site)
		return false;
	refs = site->refs;
	record = site->record;
	sample.frames = add_place(assembler, op_cursor_u64(&refs));
	sample.metric = add_metric(assembler, op_cursor_u64(&refs));
	sample.context = add_context(assembler, site, refs, sum->context);
	sample.truncated = op_cursor_u8(&record);
	if (!sample.frames || !sample.metric || !sample.context ||
	    !add_callers(assembler,
			 stack && assembler->remote->has_callers ? op_cursor_u64(&parts)
								 : ODB_NODE_ROOT,
			 &node))
		return false;
	values = odb_writer_row(assembler->writer, &sample, node);
	for (size_t i = 0; values && i < OP_COUNT(sum->values); i++) {
		const struct odb_metric *metric = &assembler->metrics[sample.metric];
		const unsigned c = op_cursor_u8(&record);

		if (c < metric->n_columns)
			values[c] = pp_combine(metric->columns[c].merge, values[c], sum->values[i]);
	}
	return values && !record.failed;
}

static bool add_note(struct assembler *assembler, const struct fleet_note *note)
{
	const struct fleet_definition *definition =
		fleet_dictionary_get(assembler->dictionary, note->id);
	struct op_cursor refs = definition->refs;
	const uint64_t first = op_cursor_u64(&refs);
	const uint32_t metric = first ? add_metric(assembler, first) : 0;
	struct odb_ratio ratio = { 0 };

	if (!first != !metric)
		return false;
	if (definition->kind == FLEET_COUNTER)
		return odb_writer_count(assembler->writer, metric, definition->name, note->count);
	if (!fleet_read_item(definition, FLEET_RATIO, &ratio, &assembler->arena))
		return false;
	ratio.numerator = metric;
	ratio.denominator = add_metric(assembler, op_cursor_u64(&refs));
	return ratio.denominator && odb_writer_ratio(assembler->writer, &ratio);
}

/* Weights were scaled before they were pushed, and a report will scale them by the counters. */
static void unscale(struct odb_segment *segment)
{
	for (size_t t = 0; t < segment->n_tables; t++) {
		const struct odb_table *table = &segment->tables[t];
		const size_t width = segment->metrics[table->metric].n_columns;
		const double factor = odb_multiplex_factor(segment, table->metric);

		for (size_t i = 0; i < table->n_rows; i++)
			table->values[i * width] =
				odb_scale_weight(table->values[i * width], 1 / factor);
	}
}

static bool add_all(struct assembler *assembler, const struct fleet_totals *totals)
{
	for (size_t i = 0; i < totals->n_sums; i++)
		if (!add_sum(assembler, &totals->sums[i]))
			return false;
	for (size_t i = 0; i < totals->n_notes; i++)
		if (!add_note(assembler, &totals->notes[i]))
			return false;
	odb_writer_set_end(assembler->writer, totals->end_ns);
	return true;
}

bool fleet_assemble(const struct fleet_totals *totals, struct fleet_dictionary *dictionary,
		    struct pp_remote *remote, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int fd = memfd_create("fleet", MFD_CLOEXEC);
	OP_SCOPED(release_assembler) struct assembler assembler = { dictionary, .remote = remote };
	size_t n_places = 1;

	if (fd < 0)
		return op_fail_os(err, "cannot make a file in memory");
	op_map_for_each(slot, &dictionary->by_id)
		n_places += !!find(&assembler, slot->key, FLEET_PLACE);
	remote->arena = dictionary->arena;
	dictionary->arena = (struct op_arena){ 0 };
	remote->places = op_arena_array(&remote->arena, n_places, sizeof(*remote->places));
	assembler.frames = op_arena_array(&assembler.arena, n_places, sizeof(*assembler.frames));
	if (!remote->places || !assembler.frames)
		return op_fail_memory(err);
	if (!odb_writer_create(fd, &totals->origin, &assembler.writer, err))
		return false;
	if (!add_all(&assembler, totals)) {
		errno = odb_writer_error(assembler.writer);
		return errno ? op_fail_os(err, "cannot hold the fleet's answer; ask for less")
			     : op_fail(err, OP_ERR_CORRUPT, "a row of \"definitions\" is damaged");
	}
	if (!odb_segment_read(fd, 0, &remote->segment, err))
		return false;
	unscale(remote->segment);
	return true;
}
