// SPDX-License-Identifier: GPL-2.0-or-later
#include "jit/lines.h"

#include <dwarf.h>

#include "libutil/array.h"
#include "libutil/scoped.h"

#define DWARF_VERSION 4

/* A file's number in the last unit that had it. */
struct file_use {
	const struct jit_code *unit;
	uint32_t number;
};

void jit_dwarf_release(struct jit_dwarf *dwarf)
{
	op_buffer_release(&dwarf->abbrev);
	op_buffer_release(&dwarf->info);
	op_buffer_release(&dwarf->line);
}

static size_t begin_length(struct op_buffer *out)
{
	op_buffer_add_uint(out, 0, 4);
	return out->len;
}

static void end_length(struct op_buffer *out, size_t start)
{
	uint32_t length = htole32(out->len - start);

	if (!out->failed)
		memcpy(out->bytes + start - 4, &length, 4);
}

static void add_file_name(struct op_buffer *out, const struct jit_timeline *timeline, uint32_t file)
{
	const char *name = (const char *)timeline->texts.bytes + timeline->files[file];

	op_buffer_add(out, name, strlen(name) + 1);
}

static void add_unit(struct jit_dwarf *dwarf, const struct jit_timeline *timeline,
		     const struct jit_code *code)
{
	struct op_buffer *out = &dwarf->info;
	size_t start = begin_length(out);

	op_buffer_add_uint(out, DWARF_VERSION, 2);
	op_buffer_add_uint(out, 0, 4); /* The abbreviations' offset. */
	op_buffer_add_uint(out, sizeof(code->address), 1);
	op_buffer_add_uleb(out, 1);
	add_file_name(out, timeline, timeline->lines[code->first_line].file);
	op_buffer_add_uint(out, code->address, 8);
	op_buffer_add_uint(out, code->size, 4);
	op_buffer_add_uint(out, dwarf->line.len, 4);
	end_length(out, start);
}

static void add_line_header(struct op_buffer *out, const struct jit_timeline *timeline,
			    const struct jit_code *code, struct file_use *uses)
{
	/*
	 * Steps of one byte; statements; DWARF 2's nine opcodes and no special one; no directory.
	 */
	static const uint8_t rules[] = { 1, 1, 1, 0, 1, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0 };
	size_t start = begin_length(out);
	uint32_t n_files = 0;

	op_buffer_add(out, rules, sizeof(rules));
	for (size_t i = 0; i < code->n_lines; i++) {
		uint32_t file = timeline->lines[code->first_line + i].file;

		if (uses[file].unit == code)
			continue;
		uses[file] = (struct file_use){ code, ++n_files };
		add_file_name(out, timeline, file);
		op_buffer_add_uint(out, 0, 3); /* Its directory, time and size. */
	}
	op_buffer_add_uint(out, 0, 1);
	end_length(out, start);
}

static void add_step(struct op_buffer *out, uint8_t opcode, uint64_t operand)
{
	op_buffer_add_uint(out, opcode, 1);
	op_buffer_add_uleb(out, operand);
}

static void add_line_table(struct op_buffer *out, const struct jit_timeline *timeline,
			   const struct jit_code *code, struct file_use *uses)
{
	static const uint8_t set_address[] = { 0, 9, DW_LNE_set_address };
	static const uint8_t end_sequence[] = { 0, 1, DW_LNE_end_sequence };
	const struct jit_code_line *line = &timeline->lines[code->first_line];
	const struct jit_code_line *end = line + code->n_lines;
	struct jit_code_line state = { .number = 1, .file = line->file };
	size_t start = begin_length(out);

	op_buffer_add_uint(out, DWARF_VERSION, 2);
	add_line_header(out, timeline, code, uses);
	op_buffer_add(out, set_address, sizeof(set_address));
	op_buffer_add_uint(out, code->address, 8);
	for (; line < end; line++) {
		if (line + 1 < end && line[1].offset == line->offset)
			continue;
		if (line->file != state.file)
			add_step(out, DW_LNS_set_file, uses[line->file].number);
		add_step(out, DW_LNS_advance_pc, line->offset - state.offset);
		op_buffer_add_uint(out, DW_LNS_advance_line, 1);
		op_buffer_add_sleb(out, (int64_t)line->number - state.number);
		op_buffer_add_uint(out, DW_LNS_copy, 1);
		state = *line;
	}
	add_step(out, DW_LNS_advance_pc, code->size - state.offset);
	op_buffer_add(out, end_sequence, sizeof(end_sequence));
	end_length(out, start);
}

static int compare_lines(const void *left, const void *right)
{
	const struct jit_code_line *a = left, *b = right;

	return OP_COMPARE(a->offset, b->offset) ?: OP_COMPARE(a->order, b->order);
}

bool jit_dwarf_build(struct jit_dwarf *dwarf, struct jit_timeline *timeline)
{
	/* clang-format off */
	static const uint8_t abbreviations[] = {
		1, DW_TAG_compile_unit, DW_CHILDREN_no,
		DW_AT_name, DW_FORM_string,
		DW_AT_low_pc, DW_FORM_addr,
		DW_AT_high_pc, DW_FORM_data4,
		DW_AT_stmt_list, DW_FORM_sec_offset,
		0, 0, 0,
	};
	/* clang-format on */
	OP_SCOPED(op_drop_memory)
	struct file_use *uses = calloc(timeline->n_files + 1, sizeof(*uses));

	for (size_t i = 0; uses && i < timeline->n_codes; i++) {
		const struct jit_code *code = &timeline->codes[i];

		if (!code->n_lines)
			continue;
		op_sort(&timeline->lines[code->first_line], code->n_lines, sizeof(*timeline->lines),
			compare_lines);
		add_unit(dwarf, timeline, code);
		add_line_table(&dwarf->line, timeline, code, uses);
	}
	if (dwarf->info.len)
		op_buffer_add(&dwarf->abbrev, abbreviations, sizeof(abbreviations));
	return uses && !dwarf->abbrev.failed && !dwarf->info.failed && !dwarf->line.failed;
}
