// SPDX-License-Identifier: LGPL-2.1-or-later
/* Writes a sealed segment. */
#include "libdb/definition.h"
#include "libdb/section.h"
#include "libdb/segment.h"
#include "libdb/timeline.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

/* Tables are gathered into sections of about this size. */
#define SECTION_BYTES (8 * OP_MIB)

struct sealer {
	const struct odb_segment *segment;
	int fd;
	struct op_buffer plain;
	uint8_t *is_truncated; /* By node. */
};

static void release_sealer(struct sealer *sealer)
{
	op_buffer_release(&sealer->plain);
	free(sealer->is_truncated);
}

static bool flush_section(struct sealer *sealer, enum odb_part type, struct op_error *err)
{
	bool ok = odb_section_write(sealer->fd, type, &sealer->plain, 0, err);

	sealer->plain.len = 0;
	return ok;
}

static void add_definitions(struct op_buffer *out, const struct odb_segment *segment)
{
	odb_definition_write(out, ODB_DEFINE_ORIGIN, 1, &segment->origin);
	for (size_t i = 1; i < segment->n_metrics; i++)
		odb_definition_write(out, ODB_DEFINE_METRIC, i, &segment->metrics[i]);
	for (size_t i = 1; i < segment->n_images; i++)
		odb_definition_write(out, ODB_DEFINE_IMAGE, i, &segment->images[i]);
	for (size_t i = 1; i < segment->n_contexts; i++)
		odb_definition_write(out, ODB_DEFINE_CONTEXT, i, &segment->contexts[i]);
	for (size_t i = 1; i < segment->n_names; i++)
		odb_definition_write(out, ODB_DEFINE_NAME, i, &segment->names[i]);
	for (size_t i = 0; i < segment->n_ratios; i++)
		odb_definition_write(out, ODB_DEFINE_RATIO, i + 1, &segment->ratios[i]);
}

static void add_nodes(struct sealer *sealer)
{
	const struct odb_segment *segment = sealer->segment;
	struct op_buffer *out = &sealer->plain;

	sealer->is_truncated[ODB_NODE_TRUNCATED] = true;
	op_buffer_add_uleb(out, segment->n_nodes - ODB_FIRST_NODE);
	for (size_t i = ODB_FIRST_NODE; i < segment->n_nodes; i++) {
		const struct odb_node *node = &segment->nodes[i];

		sealer->is_truncated[i] = sealer->is_truncated[node->parent];
		op_buffer_add_uleb(out, i - node->parent);
		op_buffer_add_uleb(out, node->image);
		op_buffer_add_uleb(out, node->offset);
		op_buffer_add_uleb(out, node->detail);
		op_buffer_add_uleb(out, node->flags);
	}
}

static int compare_rows(const void *a_pointer, const void *b_pointer)
{
	const struct odb_row *a = *(const struct odb_row *const *)a_pointer;
	const struct odb_row *b = *(const struct odb_row *const *)b_pointer;

	if (a->context != b->context)
		return OP_COMPARE(a->context, b->context);
	if (a->offset != b->offset)
		return OP_COMPARE(a->offset, b->offset);
	return a->caller != b->caller ? OP_COMPARE(a->caller, b->caller) : OP_COMPARE(a, b);
}

static void add_table(struct sealer *sealer, const struct odb_table *table)
{
	OP_SCOPED(op_drop_memory)
	const struct odb_row **order = calloc(table->n_rows + 1, sizeof(*order));
	size_t n_columns = sealer->segment->metrics[table->metric].n_columns;
	struct op_buffer *out = &sealer->plain;
	struct odb_row last = { 0 };

	if (!order) {
		out->failed = true;
		return;
	}
	for (size_t i = 0; i < table->n_rows; i++)
		order[i] = &table->rows[i];
	op_sort(order, table->n_rows, sizeof(*order), compare_rows);
	op_buffer_add_uleb(out, table->image);
	op_buffer_add_uleb(out, table->metric);
	op_buffer_add_uleb(out, n_columns);
	op_buffer_add_uleb(out, table->n_rows);
	for (size_t i = 0; i < table->n_rows; i++) {
		const struct odb_row *row = order[i];
		const uint64_t *values = &table->values[(size_t)(row - table->rows) * n_columns];

		op_buffer_add_uleb(out, row->context - last.context);
		op_buffer_add_sleb(out, (int64_t)(row->offset - last.offset));
		op_buffer_add_sleb(out, (int64_t)row->caller - last.caller);
		op_buffer_add_uleb(out, row->detail);
		op_buffer_add_uleb(out, row->flags | sealer->is_truncated[row->caller] *
							     ODB_ROW_TRUNCATED);
		for (size_t column = 0; column < n_columns; column++)
			op_buffer_add_uleb(out, values[column]);
		last = *row;
	}
}

static bool write_tables(struct sealer *sealer, struct op_error *err)
{
	for (size_t i = 0; i < sealer->segment->n_tables; i++) {
		add_table(sealer, &sealer->segment->tables[i]);
		if (sealer->plain.len >= SECTION_BYTES &&
		    !flush_section(sealer, ODB_PART_ROWS, err))
			return false;
	}
	return flush_section(sealer, ODB_PART_ROWS, err);
}

static void add_counters(struct op_buffer *out, const struct odb_segment *segment)
{
	for (size_t i = 0; i < segment->n_counters; i++) {
		const struct odb_counter *counter = &segment->counters[i];

		op_buffer_add_uleb(out, counter->metric);
		op_buffer_add(out, counter->name, strlen(counter->name) + 1);
		op_buffer_add_uleb(out, counter->value);
	}
}

static bool copy_timeline(int from, int to, struct op_error *err)
{
	OP_SCOPED(odb_timeline_close) struct odb_timeline timeline = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer plain = { 0 };

	if (!odb_timeline_open(&timeline, from, err))
		return false;
	for (size_t i = 0; i < timeline.n_chunks; i++) {
		const struct odb_chunk_head head = { timeline.chunks[i].kind,
						     timeline.chunks[i].stream };
		struct op_cursor records;

		if (!odb_timeline_read(&timeline, i, &records, err))
			return false;
		plain.len = 0;
		op_buffer_add(&plain, &head, sizeof(head));
		op_buffer_add(&plain, records.at, op_cursor_left(&records));
		if (!odb_section_write(to, ODB_PART_TIMELINE, &plain, sizeof(head), err))
			return false;
	}
	return true;
}

bool odb_segment_write(const struct odb_segment *segment, int fd, struct op_error *err)
{
	return odb_segment_write_with_timeline(segment, -1, fd, err);
}

bool odb_segment_write_with_timeline(const struct odb_segment *segment, int from, int fd,
				     struct op_error *err)
{
	static const struct odb_file_header header = { .magic = ODB_MAGIC,
						       .version = ODB_FORMAT_VERSION,
						       .form = ODB_FORM_SEALED };
	OP_SCOPED(release_sealer) struct sealer sealer = { .segment = segment, .fd = fd };

	sealer.is_truncated = calloc(segment->n_nodes, 1);
	if (!sealer.is_truncated)
		return op_fail_memory(err);
	if (!op_write_all(fd, &header, sizeof(header)))
		return op_fail_os(err, "cannot write the sealed sample file");
	add_definitions(&sealer.plain, segment);
	if (!flush_section(&sealer, ODB_PART_DEFINITIONS, err))
		return false;
	add_nodes(&sealer);
	if (!flush_section(&sealer, ODB_PART_NODES, err) || !write_tables(&sealer, err))
		return false;
	add_counters(&sealer.plain, segment);
	if (!flush_section(&sealer, ODB_PART_COUNTERS, err))
		return false;
	if (from >= 0 && segment->has_timeline && !copy_timeline(from, fd, err))
		return false;
	op_buffer_add_uleb(&sealer.plain, segment->end_ns);
	return flush_section(&sealer, ODB_PART_END, err);
}
