// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/selection.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "libpp/jit.h"
#include "libutil/scoped.h"

/* An image also goes by the name that tells its build from others of the same path. */
static unsigned compare_image(const struct pp_spec *spec, const struct odb_image *image)
{
	char id[OP_ID_TEXT_BYTES], name[PATH_MAX + OP_ID_TEXT_BYTES];

	/* A segment that is being copied still has its JIT code as it was stored. */
	if (image->kind == ODB_IMAGE_ANONYMOUS && image->binary.id.len) {
		snprintf(name, sizeof(name), PP_JIT_NAME(image));
		return pp_spec_compare_path(spec, name);
	}
	snprintf(name, sizeof(name), PP_BUILD_NAME_FORMAT, image->path,
		 op_id_format(&image->binary.id, id));
	return pp_spec_compare_path(spec, image->path) |
	       (image->binary.id.len ? pp_spec_compare_path(spec, name) : 0);
}

bool pp_selection_prepare(struct pp_selection *selection, struct op_arena *arena)
{
	const struct odb_segment *segment = selection->segment;

	selection->path_results = op_arena_array(arena, segment->n_images, sizeof(unsigned));
	selection->takes_context = op_arena_array(arena, segment->n_contexts, sizeof(bool));
	if (!selection->path_results || !selection->takes_context)
		return false;
	for (size_t i = 0; i < segment->n_images; i++)
		selection->path_results[i] = compare_image(selection->spec, &segment->images[i]);
	for (size_t i = 0; i < segment->n_contexts; i++)
		selection->takes_context[i] =
			pp_spec_takes_context(selection->spec, &segment->contexts[i]);
	return true;
}

bool pp_selection_takes_row(const struct pp_selection *selection, uint32_t image,
			    const struct odb_row *row)
{
	const struct odb_context *context = &selection->segment->contexts[row->context];
	uint32_t program = context->program ?: context->application ?: image;

	if (selection->exclude_dependent && context->application && context->application != image)
		return false;
	return selection->takes_context[row->context] &&
	       pp_spec_takes_images(selection->spec, selection->path_results[program],
				    selection->path_results[image]);
}

static void drop_rows(struct odb_segment *segment, const struct pp_selection *selection)
{
	const bool takes_origin = pp_spec_takes_origin(selection->spec, &segment->origin);
	size_t n_tables = 0;

	for (size_t i = 0; takes_origin && i < segment->n_tables; i++) {
		struct odb_table *table = &segment->tables[i];
		const struct odb_metric *metric = &segment->metrics[table->metric];
		const size_t width = metric->n_columns;
		size_t n_rows = 0;

		if (!pp_spec_takes_metric(selection->spec, metric))
			continue;
		for (size_t r = 0; r < table->n_rows; r++) {
			if (!pp_selection_takes_row(selection, table->image, &table->rows[r]))
				continue;
			memmove(&table->values[n_rows * width], &table->values[r * width],
				width * sizeof(*table->values));
			table->rows[n_rows++] = table->rows[r];
		}
		table->n_rows = n_rows;
		if (n_rows)
			segment->tables[n_tables++] = *table;
	}
	segment->n_tables = n_tables;
}

/* By old number: first whether an item is used, and then its new number. */
struct numbers {
	uint32_t *images, *contexts, *names, *nodes;
};

/* The number of the name that a frame stands for, in place; NULL if it is an address. */
static uint64_t *name_in(const struct odb_segment *segment, uint32_t image, uint64_t *offset)
{
	return segment->images[image].kind == ODB_IMAGE_NAMED && *offset < segment->n_names ? offset
											    : NULL;
}

static void mark_frame(const struct odb_segment *segment, const struct numbers *used,
		       uint32_t image, uint64_t offset)
{
	used->images[image] = true;
	if (name_in(segment, image, &offset))
		used->names[offset] = true;
}

static void mark_used(const struct odb_segment *segment, const struct numbers *used)
{
	for (size_t i = 0; i < segment->n_tables; i++) {
		const struct odb_table *table = &segment->tables[i];

		for (const struct odb_row *row = table->rows; row < table->rows + table->n_rows;
		     row++) {
			used->contexts[row->context] = used->nodes[row->caller] = true;
			mark_frame(segment, used, table->image, row->offset);
		}
	}
	for (size_t i = segment->n_nodes; i-- > ODB_FIRST_NODE;) {
		if (used->nodes[i]) {
			used->nodes[segment->nodes[i].parent] = true;
			mark_frame(segment, used, segment->nodes[i].image,
				   segment->nodes[i].offset);
		}
	}
	for (size_t i = 0; i < segment->n_contexts; i++)
		if (used->contexts[i])
			used->images[segment->contexts[i].application] =
				used->images[segment->contexts[i].program] = true;
}

/* Those below @first keep their numbers, and the used ones keep their order. */
static void renumber(uint32_t *numbers, size_t count, uint32_t first)
{
	for (uint32_t i = 0, next = 0; i < count; i++)
		numbers[i] = i < first || numbers[i] ? next++ : 0;
}

static void renumber_name(const struct odb_segment *segment, const struct numbers *new,
			  uint32_t image, uint64_t *offset)
{
	if (name_in(segment, image, offset))
		*offset = new->names[*offset];
}

static void rewrite_references(struct odb_segment *segment, const struct numbers *new)
{
	for (size_t i = 0; i < segment->n_tables; i++) {
		struct odb_table *table = &segment->tables[i];

		for (struct odb_row *row = table->rows; row < table->rows + table->n_rows; row++) {
			renumber_name(segment, new, table->image, &row->offset);
			row->context = new->contexts[row->context];
			row->caller = new->nodes[row->caller];
		}
		table->image = new->images[table->image];
	}
	for (size_t i = ODB_FIRST_NODE; i < segment->n_nodes; i++) {
		struct odb_node *node = &segment->nodes[i];

		renumber_name(segment, new, node->image, &node->offset);
		node->parent = new->nodes[node->parent];
		node->image = new->images[node->image];
	}
	for (size_t i = 0; i < segment->n_contexts; i++) {
		struct odb_context *context = &segment->contexts[i];

		context->application = new->images[context->application];
		context->program = new->images[context->program];
	}
}

/* Returns how many items are left. */
static size_t close_gaps(void *items, size_t item_bytes, const uint32_t *numbers, size_t count)
{
	size_t left = 1;

	for (size_t i = 1; i < count; i++)
		if (numbers[i])
			memmove((char *)items + left++ * item_bytes, (char *)items + i * item_bytes,
				item_bytes);
	return left;
}

#define CLOSE_GAPS(segment, new, kind)                                                             \
	((segment)->n_##kind = close_gaps((segment)->kind, sizeof(*(segment)->kind), (new).kind,   \
					  (segment)->n_##kind))

bool pp_narrow_segment(struct odb_segment *segment, const struct pp_spec *spec,
		       bool exclude_dependent)
{
	OP_SCOPED(op_arena_release) struct op_arena arena = { 0 };
	struct pp_selection selection = { spec, segment, .exclude_dependent = exclude_dependent };
	const struct numbers numbers = {
		.images = op_arena_array(&arena, segment->n_images, sizeof(uint32_t)),
		.contexts = op_arena_array(&arena, segment->n_contexts, sizeof(uint32_t)),
		.names = op_arena_array(&arena, segment->n_names, sizeof(uint32_t)),
		.nodes = op_arena_array(&arena, segment->n_nodes, sizeof(uint32_t)),
	};

	if (!numbers.images || !numbers.contexts || !numbers.names || !numbers.nodes ||
	    !pp_selection_prepare(&selection, &arena))
		return false;
	drop_rows(segment, &selection);
	mark_used(segment, &numbers);
	renumber(numbers.images, segment->n_images, 1);
	renumber(numbers.contexts, segment->n_contexts, 1);
	renumber(numbers.names, segment->n_names, 1);
	renumber(numbers.nodes, segment->n_nodes, ODB_FIRST_NODE);
	rewrite_references(segment, &numbers);
	CLOSE_GAPS(segment, numbers, images);
	CLOSE_GAPS(segment, numbers, contexts);
	CLOSE_GAPS(segment, numbers, names);
	CLOSE_GAPS(segment, numbers, nodes);
	return true;
}
