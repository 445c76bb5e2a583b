// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/disassembly.h"

#include <inttypes.h>
#include <string.h>

#include "libpp/views.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define FORMAT_MARK "file format "

struct parser {
	struct pp_disassembly *disassembly;
	struct pp_annotation *annotation;
	const struct pp_image *image;
	struct image_data data;
	struct op_buffer listing;
	struct op_buffer text;
	struct op_arena code;
	struct pp_code_piece *pieces; /* One for each function. */
};

static void release_parser(struct parser *parser)
{
	image_data_release(&parser->data);
	op_buffer_release(&parser->listing);
	op_buffer_release(&parser->text);
	op_arena_release(&parser->code);
	free(parser->pieces);
}

void pp_disassembly_release(struct pp_disassembly *disassembly)
{
	for (size_t i = 0; i < disassembly->n_functions; i++)
		free(disassembly->functions[i].instructions);
	free(disassembly->without_code.items);
	op_arena_release(&disassembly->arena);
}

/* Its last byte is tried first, so that a size in a damaged file allocates nothing. */
static bool has_code(const struct pp_symbol *symbol)
{
	uint8_t byte;

	return symbol->size && symbol->size <= UINT32_MAX && symbol->image->reader &&
	       image_read_code(symbol->image->reader, symbol->address + symbol->size - 1, &byte, 1);
}

static bool add_function(struct parser *parser, struct pp_row *row)
{
	struct pp_disassembly *disassembly = parser->disassembly;
	const struct pp_symbol *symbol = row->at.symbol;
	struct image *reader = parser->image->reader;
	void *bytes;

	if (!has_code(symbol))
		return pp_rows_add(&disassembly->without_code, row);
	bytes = op_arena_array(&parser->code, symbol->size, 1);
	if (!bytes)
		return false;
	if (!image_read_code(reader, symbol->address, bytes, symbol->size))
		return pp_rows_add(&disassembly->without_code, row);
	parser->pieces[disassembly->n_functions] =
		(struct pp_code_piece){ symbol->address, bytes, symbol->size };
	disassembly->functions[disassembly->n_functions++] = (struct pp_function_code){
		.row = row,
		.section = image_section_name(reader, symbol->address),
	};
	return true;
}

static void add_operand_name(struct parser *parser, uint64_t address)
{
	const struct image_datum *datum = image_data_at(&parser->data, address);
	struct op_buffer *text = &parser->text;
	struct image_symbol symbol;

	if (datum)
		symbol = datum->symbol;
	else if (!image_symbol_at(parser->image->reader, address, &symbol))
		return;
	op_buffer_add_text(text, " <");
	if (symbol.name)
		op_buffer_add_text(text, pp_annotation_demangle(parser->annotation, symbol.name));
	else
		op_buffer_printf(text, "%s+0x%" PRIx64, parser->image->short_name, symbol.address);
	if (datum && datum->is_slot)
		op_buffer_add_text(text, "@got");
	if (address != symbol.address)
		op_buffer_printf(text, "+0x%" PRIx64, address - symbol.address);
	op_buffer_add_text(text, ">");
}

static const char *name_operands(struct parser *parser, const char *line)
{
	struct op_buffer *text = &parser->text;

	text->len = 0;
	for (const char *mark; (mark = strstr(line, PP_OBJDUMP_ADDRESS));) {
		const char *number = mark + strlen(PP_OBJDUMP_ADDRESS);
		char *end;
		uint64_t address = strtoull(number, &end, 16);

		if (*end != '>')
			break;
		op_buffer_add(text, line, (size_t)(mark - line));
		add_operand_name(parser, address);
		line = end + 1;
	}
	op_buffer_add_text(text, line);
	return text->failed ? NULL
			    : op_arena_text(&parser->disassembly->arena, op_buffer_text(text));
}

/* Passes over a line that is not an instruction. */
static bool add_instruction(struct parser *parser, struct pp_function_code *function,
			    const char *line)
{
	const struct pp_symbol *symbol = function->row->at.symbol;
	size_t count = function->n_instructions;
	char *end;
	struct pp_instruction new = { .address = strtoull(line, &end, 16) };

	if (end == line || *end != ':' || new.address - symbol->address >= symbol->size ||
	    (count && new.address <= function->instructions[count - 1].address))
		return true;
	new.text = name_operands(parser, end + 1);
	if (!new.text || !op_reserve(function->instructions, function->capacity, count + 1))
		return false;
	function->address_width = (int)(end - line);
	function->instructions[function->n_instructions++] = new;
	return true;
}

static bool parse_listing(struct parser *parser, struct pp_function_code *functions, size_t count)
{
	struct pp_disassembly *disassembly = parser->disassembly;
	char *rest = (char *)parser->listing.bytes;
	size_t current = count;

	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *piece =
			op_after_prefix(line, "Disassembly of section " PP_OBJDUMP_SECTION);
		const char *format = current < count ? NULL : strstr(line, FORMAT_MARK);

		if (piece)
			current = strtoul(piece, NULL, 10);
		else if (format)
			disassembly->format =
				op_arena_text(&disassembly->arena, format + strlen(FORMAT_MARK));
		else if (current < count && !add_instruction(parser, &functions[current], line))
			return false;
	}
	return disassembly->format;
}

/* A sample goes to the instruction that holds it, so that none is lost to a wrong decoding. */
static bool add_samples(struct parser *parser, struct pp_function_code *function)
{
	const struct pp_rows *parts = &function->row->parts;
	size_t at = 0;

	for (size_t i = 0; i < parts->count; i++) {
		uint64_t address = pp_annotation_address(parser->annotation, parts->items[i]);

		while (at + 1 < function->n_instructions &&
		       function->instructions[at + 1].address <= address)
			at++;
		if (!pp_annotation_add(parser->annotation, &parser->disassembly->arena,
				       &function->instructions[at].cells, parts->items[i]))
			return false;
	}
	return true;
}

static bool run_batch(struct parser *parser, const struct pp_objdump *objdump, size_t first,
		      struct op_error *err)
{
	struct pp_disassembly *disassembly = parser->disassembly;
	struct pp_function_code *functions = &disassembly->functions[first];
	size_t count = OP_MIN(disassembly->n_functions - first, PP_OBJDUMP_MAX_PIECES);

	if (!pp_objdump_run(objdump, &disassembly->target, &parser->pieces[first], count,
			    &parser->listing, err))
		return false;
	if (!parse_listing(parser, functions, count))
		return op_fail_memory(err);
	for (size_t i = 0; i < count; i++) {
		if (!functions[i].n_instructions)
			return op_fail(
				err, OP_ERR_INVALID,
				"objdump listed no \"address: instruction\" for %.200s; leave "
				"out parameters that hide addresses or select code",
				functions[i].row->at.symbol->name);
		if (!add_samples(parser, &functions[i]))
			return op_fail_memory(err);
	}
	return true;
}

bool pp_disassemble(struct pp_disassembly *disassembly, struct pp_annotation *annotation,
		    const struct pp_annotated_image *image, const struct pp_objdump *objdump,
		    struct op_error *err)
{
	OP_SCOPED(release_parser)
	struct parser parser = { disassembly, annotation, .image = image->image };
	const struct pp_rows *rows = &image->functions;
	struct image *reader = image->image->reader;

	parser.pieces = calloc(rows->count, sizeof(*parser.pieces));
	disassembly->functions =
		op_arena_array(&disassembly->arena, rows->count, sizeof(*disassembly->functions));
	if (!parser.pieces || !disassembly->functions)
		return op_fail_memory(err);
	for (size_t i = 0; i < rows->count; i++)
		if (!add_function(&parser, rows->items[i]))
			return op_fail_memory(err);
	disassembly->format = "unknown";
	if (!reader || !image_target(reader, &disassembly->target) || !disassembly->n_functions)
		return true;
	if (!image_data_read(&parser.data, reader))
		return op_fail_memory(err);
	for (size_t i = 0; i < disassembly->n_functions; i += PP_OBJDUMP_MAX_PIECES)
		if (!run_batch(&parser, objdump, i, err))
			return op_fail_within(err, "cannot disassemble %s", image->image->name);
	return true;
}

void pp_warn_of_missing_code(const struct pp_annotation *annotation,
			     const struct pp_disassembly *disassembly)
{
	const struct pp_rows *rows = &disassembly->without_code;
	const struct pp_image *image = rows->count ? rows->items[0]->at.symbol->image : NULL;
	const char *remedy;

	if (!image)
		return;
	if (pp_image_is_jit(image))
		remedy =
			"a perf map has no instructions: use a jitdump (node --perf-prof) or the agent";
	else if (disassembly->target.word_bytes)
		remedy = "they are outside every known function";
	else if (!image->reader && image->record.kind != ODB_IMAGE_KERNEL)
		remedy = "they are in no binary";
	else if (image->is_kernel)
		remedy = "install the kernel's debug package, or use --image-path";
	else
		remedy = "the binary has changed or gone and at most its names were kept: use "
			 "--image-path, or record with --keep-images=whole";
	pp_warn_of_functions(annotation, rows, "no code to disassemble", remedy);
}
