// SPDX-License-Identifier: LGPL-2.1-or-later
/* Reads a sealed segment. */
#include "libdb/loader.h"
#include "libdb/section.h"
#include "libutil/scoped.h"

/* The fewest bytes that a node and a row can take, which bound what their counts may claim. */
#define MIN_NODE_BYTES 5
#define MIN_ROW_BYTES 6
/* The most that a batch of nodes can take, at 10 bytes a number. A row takes less. */
#define MAX_ITEM_BYTES ((size_t)10 * MIN_NODE_BYTES * ODB_BATCH_NODES)
#define PIECE_BYTES (256 * OP_KIB)

static inline uint32_t take_u32(struct op_cursor *in)
{
	uint64_t value = op_cursor_uleb(in);

	if (value > UINT32_MAX)
		op_cursor_fail(in);
	return (uint32_t)value;
}

/* Puts the next item into the piece at hand. False once the stream has failed. */
static bool advance(struct odb_stream *stream)
{
	if (op_unlikely(op_cursor_left(&stream->in) < MAX_ITEM_BYTES))
		odb_stream_refill(stream);
	return !stream->in.failed;
}

static size_t take_count(struct odb_stream *stream, size_t min_item_bytes)
{
	uint64_t count = op_cursor_uleb(&stream->in);

	if (count <= (op_cursor_left(&stream->in) + stream->n_later) / min_item_bytes)
		return count;
	op_cursor_fail(&stream->in);
	return 0;
}

static bool load_nodes(struct odb_loader *loader, struct odb_stream *stream)
{
	const struct odb_segment *segment = loader->segment;
	size_t count = take_count(stream, MIN_NODE_BYTES);

	if (!odb_reserve_nodes(loader, count))
		return false;
	for (size_t n; count && advance(stream) && !segment->n_damaged; count -= n) {
		struct odb_node nodes[ODB_BATCH_NODES];
		struct op_cursor in = stream->in;

		n = OP_MIN(count, OP_COUNT(nodes));
		for (size_t i = 0; i < n; i++) {
			nodes[i].parent = segment->n_nodes + i - take_u32(&in);
			nodes[i].image = take_u32(&in);
			nodes[i].offset = op_cursor_uleb(&in);
			nodes[i].detail = take_u32(&in);
			nodes[i].flags = take_u32(&in);
		}
		stream->in = in;
		if (!odb_load_nodes(loader, nodes, n))
			return false;
	}
	return true;
}

static bool load_table(struct odb_loader *loader, struct odb_stream *stream)
{
	uint32_t image = take_u32(&stream->in), metric = take_u32(&stream->in);
	uint32_t n_columns = take_u32(&stream->in);
	size_t n_rows = take_count(stream, MIN_ROW_BYTES);
	struct odb_row row = { 0 };
	struct odb_table *table;

	if (!odb_load_table(loader, image, metric, n_columns, n_rows, &table))
		return false;
	if (!table)
		op_cursor_fail(&stream->in);
	for (; n_rows && advance(stream); n_rows--) {
		struct op_cursor in = stream->in;
		uint64_t *values;

		row.context += take_u32(&in);
		row.offset += (uint64_t)op_cursor_sleb(&in);
		row.caller += (uint32_t)op_cursor_sleb(&in);
		row.detail = take_u32(&in);
		row.flags = take_u32(&in);
		values = odb_load_row(loader, table, row);
		for (size_t i = 0; i < n_columns; i++)
			values[i] = op_cursor_uleb(&in);
		stream->in = in;
		if (n_rows % ODB_BATCH_ROWS == 0 && !odb_sum_rows(loader, table))
			return false;
	}
	return true;
}

static bool load_counter(struct odb_loader *loader, struct op_cursor *in)
{
	uint32_t metric = take_u32(in);
	const char *name = op_cursor_string(in);

	return odb_load_counter(loader, metric, name, op_cursor_uleb(in));
}

static bool load_contents(struct odb_loader *loader, enum odb_part type, struct odb_stream *stream)
{
	struct op_cursor *in = &stream->in;
	bool ok = true;

	if (type == ODB_PART_DEFINITIONS)
		return odb_load_definitions(loader, *in);
	if (type == ODB_PART_NODES)
		return load_nodes(loader, stream);
	if (type == ODB_PART_END)
		loader->segment->end_ns = op_cursor_uleb(in);
	while (ok && type != ODB_PART_END && advance(stream) && op_cursor_left(in))
		ok = type == ODB_PART_ROWS ? load_table(loader, stream) : load_counter(loader, in);
	return ok;
}

static bool load_section(struct odb_loader *loader, const struct odb_section *section,
			 struct op_cursor in, struct odb_stream *stream, struct op_error *err)
{
	const bool is_long = section->type == ODB_PART_NODES || section->type == ODB_PART_ROWS;

	if (!odb_section_check(section, in.at, err))
		return false;
	if (!section->type || section->type > ODB_PART_END ||
	    (section->type == ODB_PART_NODES && !loader->with_callers) ||
	    (section->type == ODB_PART_ROWS && !loader->with_samples))
		return true;
	if (!odb_stream_start(stream, section, in, is_long ? PIECE_BYTES : SIZE_MAX, err))
		return false;
	if (!load_contents(loader, section->type, stream))
		return op_fail_memory(err);
	if (!odb_stream_check(stream, err))
		return false;
	if (stream->in.failed || loader->segment->n_damaged)
		return op_fail(err, OP_ERR_CORRUPT, "the sample file contradicts itself");
	return true;
}

bool odb_load_sealed(struct odb_loader *loader, const uint8_t *bytes, size_t len,
		     struct op_error *err)
{
	OP_SCOPED(odb_stream_release) struct odb_stream stream = { 0 };
	struct op_cursor file = op_cursor_over(bytes, len);
	struct odb_section section;

	loader->segment->sealed = true;
	op_cursor_bytes(&file, sizeof(struct odb_file_header));
	do {
		const void *header = op_cursor_bytes(&file, sizeof(section));
		struct op_cursor contents = { 0 };
		size_t position;

		if (header) {
			memcpy(&section, header, sizeof(section));
			contents = op_cursor_slice(&file, section.stored_bytes);
		}
		if (!header || file.failed)
			return op_fail(err, OP_ERR_CORRUPT, "the sample file is cut short");
		position = (const uint8_t *)header - bytes;
		odb_loader_touch(loader, bytes, len, position);
		if (section.type == ODB_PART_TIMELINE)
			odb_loader_pass_timeline(loader, bytes, position,
						 sizeof(section) + section.stored_bytes);
		else if (!load_section(loader, &section, contents, &stream, err))
			return false;
	} while (section.type != ODB_PART_END);
	return true;
}
