// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/loader.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "libutil/array.h"

union definition {
	struct odb_origin origin;
	struct odb_metric metric;
	struct odb_image image;
	struct odb_context context;
	struct odb_name name;
	struct odb_ratio ratio;
};

#define APPEND(items, count, capacity, item)                                                       \
	(op_reserve(items, capacity, (count) + 1) && ((items)[(count)++] = (item), true))

static bool keep(struct odb_loader *loader, enum odb_definition_type type,
		 const union definition *item)
{
	struct odb_segment *to = loader->segment;
	size_t *capacity = &loader->capacities[type];

	switch (type) {
	case ODB_DEFINE_METRIC:
		return APPEND(to->metrics, to->n_metrics, *capacity, item->metric);
	case ODB_DEFINE_IMAGE:
		return APPEND(to->images, to->n_images, *capacity, item->image);
	case ODB_DEFINE_CONTEXT:
		return APPEND(to->contexts, to->n_contexts, *capacity, item->context);
	case ODB_DEFINE_NAME:
		return APPEND(to->names, to->n_names, *capacity, item->name);
	case ODB_DEFINE_RATIO:
		return APPEND(to->ratios, to->n_ratios, *capacity, item->ratio);
	default:
		to->origin = item->origin;
		return true;
	}
}

static bool decode(struct odb_loader *loader, enum odb_definition_type type,
		   struct op_cursor *fields, union definition *item)
{
	memset(item, 0, odb_definition_struct_bytes(type));
	return odb_definition_read(fields, type, item, &loader->segment->arena);
}

bool odb_loader_start(struct odb_loader *loader, unsigned flags)
{
	*loader = (struct odb_loader){ .segment = calloc(1, sizeof(*loader->segment)),
				       .with_callers = !(
					       flags & (ODB_READ_NO_CALLERS | ODB_READ_NO_SAMPLES)),
				       .with_samples = !(flags & ODB_READ_NO_SAMPLES) };
	if (!loader->segment || !odb_reserve_nodes(loader, ODB_FIRST_NODE))
		return false;
	memset(loader->segment->nodes, 0, ODB_FIRST_NODE * sizeof(struct odb_node));
	loader->segment->n_nodes = ODB_FIRST_NODE;
	/* The blank item [0] of each list is a definition without fields. */
	for (enum odb_definition_type type = ODB_DEFINE_ORIGIN; type <= ODB_DEFINE_NAME; type++) {
		struct op_cursor none = { 0 };
		union definition item;

		if (!decode(loader, type, &none, &item) || !keep(loader, type, &item))
			return false;
	}
	return true;
}

static bool is_valid_metric(const struct odb_metric *metric)
{
	for (size_t i = 0; i < metric->n_columns; i++)
		if ((unsigned)metric->columns[i].merge > ODB_MERGE_LAST)
			return false;
	return metric->n_columns && (unsigned)metric->shape <= ODB_SHAPE_ARCS;
}

static bool admit(const struct odb_segment *segment, enum odb_definition_type type,
		  union definition *item)
{
	switch (type) {
	case ODB_DEFINE_METRIC:
		return is_valid_metric(&item->metric);
	case ODB_DEFINE_IMAGE:
		/* A later release's kind of image still has a label. */
		if ((unsigned)item->image.kind > ODB_IMAGE_NAMED)
			item->image.kind = ODB_IMAGE_UNKNOWN;
		return true;
	case ODB_DEFINE_CONTEXT:
		return item->context.application < segment->n_images &&
		       item->context.program < segment->n_images;
	case ODB_DEFINE_RATIO:
		return item->ratio.numerator && item->ratio.numerator < segment->n_metrics &&
		       item->ratio.denominator && item->ratio.denominator < segment->n_metrics;
	default:
		return true;
	}
}

static void end_definitions(struct odb_loader *loader)
{
	loader->definitions_ended = true;
	loader->segment->n_damaged++;
}

bool odb_load_definitions(struct odb_loader *loader, struct op_cursor records)
{
	while (op_cursor_left(&records) && !loader->definitions_ended) {
		struct odb_definition header;
		struct op_cursor fields;
		union definition item;

		if (!odb_definition_next(&records, &header, &fields) || !header.type) {
			end_definitions(loader);
			break;
		}
		if (header.type >= ODB_DEFINE_LIMIT)
			continue;
		if (!decode(loader, header.type, &fields, &item))
			return false;
		if (fields.failed || header.number != ++loader->n_defined[header.type] ||
		    !admit(loader->segment, header.type, &item))
			end_definitions(loader);
		else if (!keep(loader, header.type, &item))
			return false;
	}
	return true;
}

bool odb_load_counter(struct odb_loader *loader, uint32_t metric, const char *name, uint64_t value)
{
	struct odb_segment *segment = loader->segment;
	struct odb_counter counter = { op_arena_text(&segment->arena, name), metric, value };

	if (metric >= segment->n_metrics) {
		segment->n_damaged++;
		return true;
	}
	return counter.name &&
	       APPEND(segment->counters, segment->n_counters, loader->counters_capacity, counter);
}

bool odb_reserve_nodes(struct odb_loader *loader, size_t count)
{
	struct odb_segment *segment = loader->segment;

	return op_reserve(segment->nodes, loader->nodes_capacity, segment->n_nodes + count);
}

static bool is_valid_offset(const struct odb_segment *segment, uint32_t image, uint64_t offset)
{
	return segment->images[image].kind != ODB_IMAGE_NAMED || offset < segment->n_names;
}

bool odb_load_node(struct odb_loader *loader, const struct odb_node *node)
{
	struct odb_segment *segment = loader->segment;

	if (node->parent >= segment->n_nodes || !node->image || node->image >= segment->n_images ||
	    !is_valid_offset(segment, node->image, node->offset)) {
		segment->n_damaged++;
		return false;
	}
	segment->nodes[segment->n_nodes++] = *node;
	return true;
}

bool odb_load_table(struct odb_loader *loader, uint32_t image, uint32_t metric, size_t n_columns,
		    size_t max_rows, struct odb_table **ret)
{
	struct odb_segment *segment = loader->segment;
	struct odb_table table = { .image = image, .metric = metric };

	*ret = NULL;
	if (!image || image >= segment->n_images || !metric || metric >= segment->n_metrics ||
	    n_columns != segment->metrics[metric].n_columns) {
		segment->n_damaged++;
		return true;
	}
	table.rows = op_arena_array(&segment->arena, max_rows, sizeof(*table.rows));
	table.values = op_arena_array(&segment->arena, max_rows, n_columns * sizeof(uint64_t));
	if (!table.rows || !table.values ||
	    !APPEND(segment->tables, segment->n_tables, loader->tables_capacity, table))
		return false;
	*ret = &segment->tables[segment->n_tables - 1];
	return true;
}

uint64_t *odb_load_row(struct odb_loader *loader, struct odb_table *table, struct odb_row row)
{
	struct odb_segment *segment = loader->segment;

	if (!loader->with_callers)
		row.caller = row.flags & ODB_ROW_TRUNCATED ? ODB_NODE_TRUNCATED : ODB_NODE_ROOT;
	row.flags &= ~ODB_ROW_TRUNCATED;
	/* What a row refers to may be gone, but its value stays in the totals. */
	if (op_unlikely(row.caller >= segment->n_nodes)) {
		row.caller = ODB_NODE_TRUNCATED;
		segment->n_damaged++;
	}
	if (op_unlikely(row.context >= segment->n_contexts)) {
		row.context = 0;
		segment->n_damaged++;
	}
	if (op_unlikely(!is_valid_offset(segment, table->image, row.offset))) {
		row.offset = 0;
		segment->n_damaged++;
	}
	table->rows[table->n_rows] = row;
	return &table->values[table->n_rows++ * segment->metrics[table->metric].n_columns];
}

void odb_loader_skip(const struct odb_loader *loader, const uint8_t *file, size_t len,
		     size_t position)
{
	size_t start = position / ODB_NEARBY_BYTES * ODB_NEARBY_BYTES;

	start -= OP_MIN(start, ODB_NEARBY_BYTES);
	if (loader->is_mapped)
		madvise((void *)(file + start), OP_MIN(3 * ODB_NEARBY_BYTES, len - start),
			MADV_DONTNEED);
}
