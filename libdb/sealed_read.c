// SPDX-License-Identifier: LGPL-2.1-or-later
/* Reads a sealed segment. */
#include "libdb/loader.h"
#include "libdb/section.h"
#include "libutil/scoped.h"

/* The fewest bytes that a node and a row can take, which bound what their counts may claim. */
#define MIN_NODE_BYTES 5
#define MIN_ROW_BYTES 6

static uint32_t take_u32(struct op_cursor *in)
{
	uint64_t value = op_cursor_uleb(in);

	if (value > UINT32_MAX)
		op_cursor_fail(in);
	return (uint32_t)value;
}

static size_t take_count(struct op_cursor *in, size_t min_item_bytes)
{
	uint64_t count = op_cursor_uleb(in);

	if (count <= op_cursor_left(in) / min_item_bytes)
		return count;
	op_cursor_fail(in);
	return 0;
}

static bool load_nodes(struct odb_loader *loader, struct op_cursor *in)
{
	size_t count = take_count(in, MIN_NODE_BYTES);

	if (!odb_reserve_nodes(loader, count))
		return false;
	for (; count && !in->failed; count--) {
		struct odb_node node;

		node.parent = loader->segment->n_nodes - take_u32(in);
		node.image = take_u32(in);
		node.offset = op_cursor_uleb(in);
		node.detail = take_u32(in);
		node.flags = take_u32(in);
		if (!odb_load_node(loader, &node))
			op_cursor_fail(in);
	}
	return true;
}

static bool load_table(struct odb_loader *loader, struct op_cursor *in)
{
	uint32_t image = take_u32(in), metric = take_u32(in), n_columns = take_u32(in);
	size_t n_rows = take_count(in, MIN_ROW_BYTES);
	struct odb_row row = { 0 };
	struct odb_table *table;

	if (!odb_load_table(loader, image, metric, n_columns, n_rows, &table))
		return false;
	if (!table)
		op_cursor_fail(in);
	for (; n_rows && !in->failed; n_rows--) {
		uint64_t *values;

		row.context += take_u32(in);
		row.offset += (uint64_t)op_cursor_sleb(in);
		row.caller += (uint32_t)op_cursor_sleb(in);
		row.detail = take_u32(in);
		row.flags = take_u32(in);
		values = odb_load_row(loader, table, row);
		for (size_t i = 0; i < n_columns; i++)
			values[i] = op_cursor_uleb(in);
	}
	return true;
}

static bool load_counter(struct odb_loader *loader, struct op_cursor *in)
{
	uint32_t metric = take_u32(in);
	const char *name = op_cursor_string(in);

	return odb_load_counter(loader, metric, name, op_cursor_uleb(in));
}

static bool load_contents(struct odb_loader *loader, enum odb_part type, struct op_cursor *in)
{
	bool ok = true;

	if (type == ODB_PART_DEFINITIONS)
		return odb_load_definitions(loader, *in);
	if (type == ODB_PART_NODES)
		return load_nodes(loader, in);
	if (type == ODB_PART_END)
		loader->segment->end_ns = op_cursor_uleb(in);
	while (ok && type != ODB_PART_END && op_cursor_left(in))
		ok = type == ODB_PART_ROWS ? load_table(loader, in) : load_counter(loader, in);
	return ok;
}

static bool load_section(struct odb_loader *loader, const struct odb_section *section,
			 struct op_cursor in, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer plain = { 0 };

	if (!odb_section_check(section, in.at, err))
		return false;
	if (!section->type || section->type > ODB_PART_END ||
	    (section->type == ODB_PART_NODES && !loader->with_callers) ||
	    (section->type == ODB_PART_ROWS && !loader->with_samples))
		return true;
	if (!odb_section_unpack(section, &in, &plain, err))
		return false;
	if (!load_contents(loader, section->type, &in))
		return op_fail_memory(err);
	if (in.failed || loader->segment->n_damaged)
		return op_fail(err, OP_ERR_CORRUPT, "the sample file contradicts itself");
	return true;
}

bool odb_load_sealed(struct odb_loader *loader, const uint8_t *bytes, size_t len,
		     struct op_error *err)
{
	struct op_cursor file = op_cursor_over(bytes, len);
	struct odb_section section;

	loader->segment->sealed = true;
	op_cursor_bytes(&file, sizeof(struct odb_file_header));
	do {
		const void *header = op_cursor_bytes(&file, sizeof(section));
		struct op_cursor contents = { 0 };

		if (header) {
			memcpy(&section, header, sizeof(section));
			contents = op_cursor_slice(&file, section.stored_bytes);
		}
		if (!header || file.failed)
			return op_fail(err, OP_ERR_CORRUPT, "the sample file is cut short");
		if (section.type == ODB_PART_TIMELINE) {
			loader->segment->has_timeline = true;
			odb_loader_skip(loader, bytes, len, (const uint8_t *)header - bytes);
		} else if (!load_section(loader, &section, contents, err)) {
			return false;
		}
	} while (section.type != ODB_PART_END);
	return true;
}
