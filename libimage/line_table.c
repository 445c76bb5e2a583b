// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/line_table.h"

#include <dwarf.h>
#include <stdlib.h>

#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

struct line_path {
	const char *name; /* NULL if unknown. */
	uint64_t dir;
	const char *joined;
};

struct line_row {
	uint32_t offset; /* From the start of its sequence. */
	uint32_t file;
	uint32_t line;
};

struct line_sequence {
	size_t first_row;
	size_t n_rows;
};

struct reader {
	struct line_table *table;
	const struct unit *unit;
	struct op_cursor shared_strings;
	bool out_of_memory;
	size_t offset_bytes;
	uint16_t version;
	uint8_t instruction_bytes;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts;
};

/* The registers of the line program that we need, and the sequence under way. */
struct state {
	uint64_t address;
	uint32_t file;
	uint32_t line;
	uint64_t start;
	size_t first_row;
};

void line_table_release(struct line_table *table)
{
	free(table->dirs);
	free(table->files);
	free(table->rows);
	free(table->sequences);
	spans_release(&table->index);
	op_arena_release(&table->arena);
	*table = (struct line_table){ 0 };
}

static void add_path(struct reader *reader, bool is_file, struct line_path path)
{
	struct line_table *table = reader->table;

	if (is_file && op_reserve(table->files, table->files_capacity, table->n_files + 1))
		table->files[table->n_files++] = path;
	else if (!is_file && op_reserve(table->dirs, table->dirs_capacity, table->n_dirs + 1))
		table->dirs[table->n_dirs++] = path;
	else
		reader->out_of_memory = true;
}

static void read_old_paths(struct reader *reader, struct op_cursor *in)
{
	const char *name;

	add_path(reader, false, (struct line_path){ .name = reader->table->comp_dir });
	while (*(name = op_cursor_string(in)))
		add_path(reader, false, (struct line_path){ .name = name });
	add_path(reader, true, (struct line_path){ 0 });
	while (*(name = op_cursor_string(in))) {
		add_path(reader, true,
			 (struct line_path){ .name = name, .dir = op_cursor_uleb(in) });
		op_cursor_uleb(in); /* Its time and size. */
		op_cursor_uleb(in);
	}
}

static const char *string_at(struct op_cursor strings, uint64_t offset)
{
	const char *text;

	op_cursor_bytes(&strings, offset);
	text = op_cursor_string(&strings);
	return strings.failed ? NULL : text;
}

/* Reads a field of a version 5 entry: a string into @name, or a number into @dir. */
static struct line_path read_field(const struct reader *reader, struct op_cursor *in, uint64_t form)
{
	const struct op_cursor *parts = reader->unit->file->parts;
	struct op_cursor strings = reader->shared_strings;

	switch (form) {
	case DW_FORM_string:
		return (struct line_path){ .name = op_cursor_string(in) };
	case DW_FORM_line_strp:
	case DW_FORM_strp:
		strings = parts[form == DW_FORM_strp ? DWARF_STR : DWARF_LINE_STR];
		__attribute__((fallthrough));
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return (struct line_path){
			.name = string_at(strings, op_cursor_uint(in, reader->offset_bytes))
		};
	case DW_FORM_udata:
		return (struct line_path){ .dir = op_cursor_uleb(in) };
	case DW_FORM_data1:
		return (struct line_path){ .dir = op_cursor_u8(in) };
	case DW_FORM_data2:
		return (struct line_path){ .dir = op_cursor_u16(in) };
	case DW_FORM_data4:
		return (struct line_path){ .dir = op_cursor_u32(in) };
	case DW_FORM_data8:
		return (struct line_path){ .dir = op_cursor_u64(in) };
	case DW_FORM_data16:
		op_cursor_bytes(in, 16);
		break;
	case DW_FORM_block:
		op_cursor_bytes(in, op_cursor_uleb(in));
		break;
	default:
		op_cursor_fail(in);
	}
	return (struct line_path){ 0 };
}

static void read_paths(struct reader *reader, struct op_cursor *in, bool is_file)
{
	const uint8_t n_fields = op_cursor_u8(in);
	const struct op_cursor layout = *in;

	for (unsigned i = 0; i < 2U * n_fields; i++)
		op_cursor_uleb(in);
	for (uint64_t left = op_cursor_uleb(in); left && n_fields && !in->failed; left--) {
		struct op_cursor fields = layout;
		struct line_path path = { 0 };

		for (unsigned i = 0; i < n_fields; i++) {
			const uint64_t content = op_cursor_uleb(&fields);
			const struct line_path field =
				read_field(reader, in, op_cursor_uleb(&fields));

			if (content == DW_LNCT_path)
				path.name = field.name;
			else if (content == DW_LNCT_directory_index)
				path.dir = field.dir;
		}
		add_path(reader, is_file, path);
	}
}

/* Leaves @in around the program. */
static bool read_header(struct reader *reader, struct op_cursor *in)
{
	uint64_t len = op_cursor_u32(in);
	struct op_cursor header;

	reader->offset_bytes = len == UINT32_MAX ? 8 : 4;
	*in = op_cursor_slice(in, len == UINT32_MAX ? op_cursor_u64(in) : len);
	reader->version = op_cursor_u16(in);
	if (reader->version >= 5)
		op_cursor_u16(in); /* The sizes of an address and of a segment selector. */
	header = op_cursor_slice(in, op_cursor_uint(in, reader->offset_bytes));
	reader->instruction_bytes = op_cursor_u8(&header);
	if (reader->version >= 4)
		op_cursor_u8(&header); /* Operations in an instruction, for VLIW machines. */
	op_cursor_u8(&header);	       /* Whether rows start as statements. */
	reader->line_base = (int8_t)op_cursor_u8(&header);
	reader->line_range = op_cursor_u8(&header);
	reader->opcode_base = op_cursor_u8(&header);
	reader->operand_counts = op_cursor_bytes(&header, reader->opcode_base - 1ULL);
	if (reader->version >= 5) {
		read_paths(reader, &header, false);
		read_paths(reader, &header, true);
	} else {
		read_old_paths(reader, &header);
	}
	return !header.failed && reader->line_range && reader->version >= 2 && reader->version <= 5;
}

/* Of the rows for one address the last one counts, and one that changes nothing is not needed. */
static inline void add_row(struct reader *reader, struct state *state)
{
	struct line_table *table = reader->table;
	struct line_row row = { .file = state->file, .line = state->line };

	if (table->n_rows == state->first_row) {
		state->start = state->address;
	} else {
		struct line_row *last = &table->rows[table->n_rows - 1];

		row.offset = (uint32_t)(state->address - state->start);
		if (row.offset == last->offset)
			*last = row;
		if (row.line == last->line && row.file == last->file)
			return;
	}
	if (op_reserve(table->rows, table->rows_capacity, table->n_rows + 1))
		table->rows[table->n_rows++] = row;
	else
		reader->out_of_memory = true;
}

static void end_sequence(struct reader *reader, struct state *state)
{
	struct line_table *table = reader->table;
	const struct line_sequence sequence = { state->first_row,
						table->n_rows - state->first_row };

	if (!sequence.n_rows || !code_bounds_hold(reader->unit->bounds, state->start) ||
	    state->address - state->start > UINT32_MAX)
		table->n_rows = state->first_row;
	else if (op_reserve(table->sequences, table->sequences_capacity, table->n_sequences + 1) &&
		 spans_add(&table->index, state->start, state->address,
			   (uint32_t)table->n_sequences))
		table->sequences[table->n_sequences++] = sequence;
	else
		reader->out_of_memory = true;
	*state = (struct state){ .file = 1, .line = 1, .first_row = table->n_rows };
}

static void run_extended(struct reader *reader, struct state *state, struct op_cursor in)
{
	const uint8_t opcode = op_cursor_u8(&in);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(reader, state);
	else if (opcode == DW_LNE_set_address)
		state->address = op_cursor_uint(&in, OP_MIN(op_cursor_left(&in), sizeof(uint64_t)));
}

static void run_standard(struct reader *reader, struct state *state, struct op_cursor *in,
			 uint8_t opcode)
{
	switch (opcode) {
	case 0:
		run_extended(reader, state, op_cursor_slice(in, op_cursor_uleb(in)));
		break;
	case DW_LNS_copy:
		add_row(reader, state);
		break;
	case DW_LNS_advance_pc:
		state->address += op_cursor_uleb(in) * reader->instruction_bytes;
		break;
	case DW_LNS_advance_line:
		state->line += (uint32_t)op_cursor_sleb(in);
		break;
	case DW_LNS_set_file:
		state->file = (uint32_t)op_cursor_uleb(in);
		break;
	case DW_LNS_const_add_pc:
		state->address += (UINT8_MAX - reader->opcode_base) / reader->line_range *
				  reader->instruction_bytes;
		break;
	case DW_LNS_fixed_advance_pc:
		state->address += op_cursor_u16(in);
		break;
	default:
		for (unsigned i = 0; i < reader->operand_counts[opcode - 1]; i++)
			op_cursor_uleb(in);
	}
}

static bool run_program(struct reader *reader, struct op_cursor in)
{
	struct state state = { .file = 1, .line = 1 };

	while (op_cursor_left(&in)) {
		const uint8_t opcode = op_cursor_u8(&in), special = opcode - reader->opcode_base;

		if (opcode < reader->opcode_base) {
			run_standard(reader, &state, &in, opcode);
			continue;
		}
		state.address += special / reader->line_range * reader->instruction_bytes;
		state.line += (uint32_t)(reader->line_base + special % reader->line_range);
		add_row(reader, &state);
	}
	return !in.failed;
}

bool line_table_read(struct line_table *table, const struct unit *unit,
		     struct op_cursor shared_strings, struct op_error *err)
{
	struct reader reader = { .table = table, .unit = unit, .shared_strings = shared_strings };
	Dwarf_Die root = unit->root;
	struct op_cursor in;
	uint64_t offset;
	bool is_whole;

	if (!unit_offset(unit, &root, DW_AT_stmt_list, &offset))
		return true;
	table->comp_dir = dwarf_die_string(&root, DW_AT_comp_dir);
	in = dwarf_file_at(unit->file, DWARF_LINE, offset);
	is_whole = read_header(&reader, &in) && run_program(&reader, in);
	if (is_whole && !reader.out_of_memory && spans_seal(&table->index))
		return true;
	line_table_release(table);
	return is_whole ? op_fail_memory(err)
			: op_fail(err, OP_ERR_CORRUPT, "a line table is damaged");
}

/* An absolute part starts the path anew. ".." stays, because what it undoes may be a link. */
static void join(struct op_buffer *path, const char *part)
{
	if (part && *part == '/') {
		path->len = 0;
		op_buffer_add_text(path, "/");
	}
	while (part && *part && !path->failed) {
		const size_t len = strcspn(part, "/");

		if (len > 1 || (len && *part != '.')) {
			if (path->len && path->bytes[path->len - 1] != '/')
				op_buffer_add_text(path, "/");
			op_buffer_add(path, part, len);
		}
		part += len + (part[len] == '/');
	}
}

const char *line_table_file(struct line_table *table, uint64_t number)
{
	OP_SCOPED(op_buffer_release) struct op_buffer path = { 0 };
	struct line_path *file;

	if (number >= table->n_files || !table->files[number].name)
		return NULL;
	file = &table->files[number];
	if (file->joined)
		return file->joined;
	/* The first directory is the compilation's own, and the others are relative to it. */
	join(&path, table->n_dirs && table->dirs[0].name && *table->dirs[0].name
			    ? table->dirs[0].name
			    : table->comp_dir);
	if (file->dir && file->dir < table->n_dirs)
		join(&path, table->dirs[file->dir].name);
	join(&path, file->name);
	if (path.len && !path.failed)
		file->joined = op_arena_copy(&table->arena, path.bytes, path.len);
	return file->joined;
}

bool line_table_find(struct line_table *table, uint64_t address, struct image_location *ret)
{
	const struct span *span = spans_lowest(&table->index, address);
	const struct line_row *row;

	if (!span)
		return false;
	row = &table->rows[table->sequences[span->value].first_row];
	for (size_t left = table->sequences[span->value].n_rows; left > 1;) {
		const size_t half = left / 2;

		row += row[half].offset <= address - span->start ? half : 0;
		left -= half;
	}
	*ret = (struct image_location){ .file = line_table_file(table, row->file),
					.line = row->line };
	return true;
}
