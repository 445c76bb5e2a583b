// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/loader.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "libutil/array.h"

/* Of ODB_NEARBY_BYTES each. */
#define MAPPED_WINDOWS 4
/* So many frames take little room, and are added sooner than they would be looked up. */
#define UNSHARED_FRAMES 8192
#define FEW_ROWS 32768
#define MANY_SUMS 250000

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
	*loader = (struct odb_loader){
		.segment = calloc(1, sizeof(*loader->segment)),
		.with_callers = !(flags & (ODB_READ_NO_CALLERS | ODB_READ_NO_SAMPLES)),
		.with_samples = !(flags & ODB_READ_NO_SAMPLES),
		.with_links = flags & ODB_READ_LINKS,
		.with_sums = (flags & ODB_READ_SUMS) && !(flags & ODB_READ_STABLE)
	};
	if (!loader->segment || !odb_reserve_nodes(loader, ODB_FIRST_NODE))
		return false;
	if (loader->with_links)
		memset(loader->segment->links, 0, ODB_FIRST_NODE * sizeof(struct odb_link));
	else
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

void odb_loader_release(struct odb_loader *loader)
{
	op_map_release(&loader->frames);
	op_map_release(&loader->rows);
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

	if (loader->with_links)
		return op_reserve(segment->links, loader->nodes_capacity, segment->n_nodes + count);
	return op_reserve(segment->nodes, loader->nodes_capacity, segment->n_nodes + count);
}

static bool is_valid_offset(const struct odb_segment *segment, uint32_t image, uint64_t offset)
{
	return segment->images[image].kind != ODB_IMAGE_NAMED || offset < segment->n_names;
}

/* Returns its index plus one, or 0 for want of memory. */
static size_t share_frame(struct odb_loader *loader, struct odb_frame frame)
{
	struct odb_segment *segment = loader->segment;
	const uint64_t key = odb_frame_key(frame);
	struct op_map_probe probe = op_map_probe(&loader->frames, key);

	for (uintptr_t found; (found = op_map_next(&probe));) {
		const struct odb_frame *other = &segment->frames[found - 1];

		if (!(key & 1) || (other->offset == frame.offset && other->image == frame.image &&
				   other->detail == frame.detail && other->flags == frame.flags))
			return found;
	}
	if (!APPEND(segment->frames, segment->n_frames, loader->frames_capacity, frame) ||
	    (segment->n_frames > UNSHARED_FRAMES &&
	     !op_map_add(&loader->frames, key, segment->n_frames)))
		return 0;
	return segment->n_frames;
}

static bool link_nodes(struct odb_loader *loader, const struct odb_node *nodes, size_t count)
{
	struct odb_segment *segment = loader->segment;
	uint64_t keys[ODB_BATCH_NODES];

	for (size_t i = 0; i < count; i++) {
		keys[i] = odb_frame_key(odb_node_frame(&nodes[i]));
		op_map_prefetch(&loader->frames, keys[i]);
	}
	for (size_t i = 0; i < count; i++) {
		size_t number = keys[i] & 1 ? 0 : op_map_get(&loader->frames, keys[i]);

		number = number ?: share_frame(loader, odb_node_frame(&nodes[i]));
		if (!number)
			return false;
		segment->links[segment->n_nodes++] =
			(struct odb_link){ nodes[i].parent, number - 1 };
	}
	return true;
}

bool odb_load_nodes(struct odb_loader *loader, const struct odb_node *nodes, size_t count)
{
	struct odb_segment *segment = loader->segment;
	size_t n_valid = 0;

	for (const struct odb_node *node = nodes; n_valid < count; n_valid++, node++)
		if (node->parent >= segment->n_nodes + n_valid || !node->image ||
		    node->image >= segment->n_images ||
		    !is_valid_offset(segment, node->image, node->offset))
			break;
	segment->n_damaged += n_valid < count;
	if (loader->with_links)
		return link_nodes(loader, nodes, n_valid);
	memcpy(segment->nodes + segment->n_nodes, nodes, n_valid * sizeof(*nodes));
	segment->n_nodes += n_valid;
	return true;
}

static bool is_summed(const struct odb_metric *metric)
{
	return metric->n_columns == 2 && !strcmp(metric->columns[0].name, ODB_COLUMN_WEIGHT) &&
	       metric->columns[0].merge == ODB_MERGE_SUM &&
	       metric->columns[1].merge == ODB_MERGE_SUM;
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
	op_map_release(&loader->rows);
	loader->sums_table =
		loader->with_sums && max_rows > FEW_ROWS && is_summed(&segment->metrics[metric]);
	segment->has_sums |= loader->sums_table;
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

static uint64_t hash_row(const struct odb_row *row)
{
	return op_hash_mix(odb_pair(row->context, row->caller), row->detail) + 2 * row->offset +
	       row->flags;
}

/* The earlier row that equals @row, or SIZE_MAX. */
static size_t find_row(const struct odb_loader *loader, const struct odb_table *table,
		       const struct odb_row *row)
{
	struct op_map_probe probe = op_map_probe(&loader->rows, hash_row(row));

	for (uintptr_t found; (found = op_map_next(&probe));)
		if (!memcmp(&table->rows[found - 1], row, sizeof(*row)))
			return found - 1;
	return SIZE_MAX;
}

bool odb_sum_rows(struct odb_loader *loader, struct odb_table *table)
{
	const size_t first = loader->rows.count, end = table->n_rows;

	if (!loader->sums_table)
		return true;
	/* In passes, so that the cache misses overlap. */
	for (size_t i = first; i < end; i++)
		op_map_prefetch(&loader->rows, hash_row(&table->rows[i]));
	for (size_t i = first; i < end; i++) {
		const size_t likely = op_map_get(&loader->rows, hash_row(&table->rows[i])) ?: 1;

		__builtin_prefetch(&table->rows[likely - 1]);
		__builtin_prefetch(&table->values[2 * (likely - 1)], 1);
	}
	table->n_rows = first;
	for (size_t i = first; i < end; i++) {
		const uint64_t weight = table->values[2 * i], count = table->values[2 * i + 1];
		size_t to = find_row(loader, table, &table->rows[i]);

		if (to == SIZE_MAX) {
			to = table->n_rows++;
			table->rows[to] = table->rows[i];
			table->values[2 * to] = table->values[2 * to + 1] = 0;
			if (!op_map_add(&loader->rows, hash_row(&table->rows[to]), to + 1))
				return false;
		}
		table->values[2 * to] += weight;
		table->values[2 * to + 1] += count;
	}
	/* Rows that hardly repeat, as in many threads, are not worth the map. */
	loader->sums_table = table->n_rows < MANY_SUMS;
	return true;
}

void odb_loader_touch(struct odb_loader *loader, const uint8_t *file, size_t len, size_t position)
{
	const size_t window = position / ODB_NEARBY_BYTES;

	if (!loader->is_mapped || len <= MAPPED_WINDOWS * ODB_NEARBY_BYTES ||
	    window == loader->window)
		return;
	loader->window = window;
	if (++loader->n_windows % MAPPED_WINDOWS == 0)
		madvise((void *)file, len, MADV_DONTNEED);
}

void odb_loader_pass_timeline(struct odb_loader *loader, const uint8_t *file, size_t position,
			      size_t bytes)
{
	const size_t window = position / ODB_NEARBY_BYTES;

	loader->segment->has_timeline = true;
	if (loader->is_mapped && (position + bytes) / ODB_NEARBY_BYTES != window)
		madvise((void *)(file + window * ODB_NEARBY_BYTES), ODB_NEARBY_BYTES,
			MADV_DONTNEED);
}
