// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/annotate_text.h"

#include <inttypes.h>
#include <string.h>

#include "libpp/format.h"
#include "libpp/render.h"
#include "libutil/array.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define COUNT_WIDTH 6
#define CELL_WIDTH 14
/* A longer listing goes by address, under one heading. */
#define MAX_RANKED_FUNCTIONS 50
#define MAX_CONTEXT_LINES 5

struct printer {
	struct pp_annotation *annotation;
	const struct pp_annotate_style *style;
	FILE *out;
	struct op_buffer text;
	struct op_buffer scratch;
	struct op_arena arena;
};

static void release_printer(struct printer *printer)
{
	op_buffer_release(&printer->text);
	op_buffer_release(&printer->scratch);
	op_arena_release(&printer->arena);
}

static bool finish(struct printer *printer, struct op_error *err)
{
	pp_flush(&printer->text, printer->out, true);
	return (!printer->text.failed && !printer->scratch.failed) || op_fail_memory(err);
}

static void add(struct printer *printer, const char *text)
{
	op_buffer_add_text(&printer->text, text);
}

static void add_name(struct printer *printer, const char *name)
{
	pp_add_escaped(&printer->text, name, '\0');
}

static void end_line(struct printer *printer)
{
	op_buffer_add(&printer->text, "\n", 1);
	pp_flush(&printer->text, printer->out, false);
}

/* Any bytes, made harmless, but with their tabs. */
static void add_escaped(struct printer *printer, const char *bytes, size_t len)
{
	struct op_buffer *copy = &printer->scratch;

	copy->len = 0;
	op_buffer_add(copy, bytes, len);
	op_buffer_text(copy);
	for (size_t at = 0; !copy->failed && at < len; at++) {
		char *part = (char *)copy->bytes + at;
		size_t part_len = strcspn(part, "\t");

		part[part_len] = '\0';
		add_name(printer, part);
		at += part_len;
		if (at < len)
			add(printer, bytes[at] ? "\t" : "\\x00");
	}
}

static void add_source_text(struct printer *printer, struct pp_source_text line)
{
	if (printer->style->for_terminal)
		add_escaped(printer, line.bytes, line.len);
	else
		op_buffer_add(&printer->text, line.bytes, line.len);
}

static void add_cells(struct printer *printer, const struct pp_cell *cells)
{
	char number[PP_NUMBER_BYTES];

	for (size_t c = 0; c < printer->annotation->profile->n_classes; c++) {
		size_t len = strlen(pp_format_count(cells[c].count, number));

		/* A count that fills its field must not run into the percentage before it. */
		op_buffer_fill(&printer->text, ' ', len < COUNT_WIDTH ? COUNT_WIDTH - len : c > 0);
		add(printer, number);
		add(printer, " ");
		add(printer, pp_format_percent(pp_cell_percent(&cells[c]), number));
	}
}

/* Accepts NULL for a line without samples. */
static void add_prefix(struct printer *printer, const struct pp_cell *cells, const char *mark)
{
	size_t n_classes = printer->annotation->profile->n_classes;

	if (cells)
		add_cells(printer, cells);
	op_buffer_fill(&printer->text, ' ',
		       (cells ? 0 : CELL_WIDTH * n_classes) + 2 * (n_classes - 1) + 1);
	add(printer, mark);
}

static void add_function_totals(struct printer *printer, struct pp_row *const *rows, size_t count)
{
	struct pp_annotation *annotation = printer->annotation;
	struct pp_cell *sum = NULL;

	if (!count)
		return;
	add(printer, " /* ");
	for (size_t i = 0; i < count; i++) {
		add_name(printer, pp_symbol_name(annotation->profile, rows[i]->at.symbol));
		add(printer, " ");
		if (count > 1) {
			add_cells(printer, rows[i]->self.now);
			add(printer, ", ");
		}
		if (!pp_annotation_add(annotation, &printer->arena, &sum, rows[i])) {
			printer->text.failed = true;
			return;
		}
	}
	add(printer, "total: ");
	add_cells(printer, sum);
	add(printer, " */");
}

static void add_banner(struct printer *printer, bool of_assembly)
{
	const struct pp_annotation_options *options = printer->annotation->options;

	add(printer, "/* \n * Command line: ");
	add_name(printer, printer->style->command_line);
	add(printer, "\n * " PP_BANNER_MARK);
	if (of_assembly) {
		add(printer, " * Output annotated assembly listing with samples\n");
	} else {
		add(printer, " * Output annotated source file with samples\n");
		if (options->threshold > 0)
			op_buffer_printf(
				&printer->text,
				" * Output files where samples count reach %g%% of the samples\n",
				options->threshold);
		else if (options->include_files.count || options->exclude_files.count)
			add(printer, " * Output the files that the patterns select\n");
		else
			add(printer, " * Output all files\n");
	}
	add(printer, " * \n");
	pp_add_preamble(&printer->text, printer->annotation->profile, " * ");
	add(printer, " */\n");
}

static bool read_source(struct printer *printer, struct pp_source_file *file)
{
	if (file && !pp_source_file_read(&printer->annotation->sources, file))
		printer->text.failed = true;
	return file && file->path;
}

static void add_location(struct printer *printer, const char *file, uint32_t line)
{
	add_name(printer, file ?: "??");
	op_buffer_printf(&printer->text, ":%" PRIu32, line);
}

/* These rows repeat samples of the line above, so "|" sets them apart for scripts that add up. */
static void add_inlined(struct printer *printer, const struct pp_lines *lines, size_t depth)
{
	for (size_t i = 0; i < lines->count; i++) {
		const struct pp_line *line = lines->items[i];
		struct pp_source_text text;

		add_prefix(printer, line->cells, "|");
		op_buffer_fill(&printer->text, ' ', 2 * depth);
		add_location(printer, line->file ? op_base_name(line->file->name) : NULL,
			     line->number);
		add(printer, " ");
		add_name(printer, line->function);
		if (read_source(printer, line->file) &&
		    pp_source_file_line(line->file, line->number, &text)) {
			for (; text.len && (*text.bytes == ' ' || *text.bytes == '\t'); text.len--)
				text.bytes++;
			add(printer, ": ");
			add_source_text(printer, text);
		}
		end_line(printer);
		add_inlined(printer, &line->inlined, depth + 1);
	}
}

/* @line is NULL if nothing is known of it, and @text if the file does not have it. */
static void add_source_line(struct printer *printer, const struct pp_line *line,
			    const struct pp_source_text *text)
{
	add_prefix(printer, line ? line->cells : NULL, ":");
	if (text)
		add_source_text(printer, *text);
	else if (line)
		op_buffer_printf(&printer->text, "<line %" PRIu32 ">", line->number);
	if (line)
		add_function_totals(printer, line->functions.items, line->functions.count);
	if (text && text->has_cr && !printer->style->for_terminal)
		add(printer, "\r");
	end_line(printer);
	if (line)
		add_inlined(printer, &line->inlined, 1);
}

static void add_source_lines(struct printer *printer, const struct pp_annotated_file *file)
{
	struct pp_line **line = file->lines.items, **end = line + file->lines.count;
	struct pp_source_text text;

	line += !(*line)->number;
	read_source(printer, file->source);
	for (size_t number = 1; pp_source_file_line(file->source, number, &text); number++)
		add_source_line(printer, line < end && (*line)->number == number ? *line++ : NULL,
				&text);
	if (line < end && file->source->path)
		op_warn(printer->annotation->profile->options.notices,
			"%s has no line %" PRIu32 ", so it is not the file that was compiled",
			file->source->path, end[-1]->number);
	while (line < end)
		add_source_line(printer, *line++, NULL);
	pp_source_file_forget(file->source);
}

static void add_file_total(struct printer *printer, const struct pp_annotated_file *file)
{
	const struct pp_line *first = file->lines.items[0];

	add(printer, "/* \n * Total samples for file : \"");
	add_name(printer, file->source->name);
	add(printer, "\"\n * \n * ");
	add_cells(printer, file->cells);
	add(printer, "\n */\n\n");
	if (first->number) {
		end_line(printer);
		return;
	}
	add(printer, "<credited to line zero> ");
	add_source_line(printer, first, &(struct pp_source_text){ .bytes = "" });
}

bool pp_write_sources(struct pp_annotation *annotation, const struct pp_annotate_style *style,
		      FILE *out, struct op_error *err)
{
	OP_SCOPED(release_printer) struct printer printer = { annotation, style, .out = out };

	add_banner(&printer, false);
	for (size_t i = 0; i < annotation->n_files && !ferror(out); i++) {
		add_file_total(&printer, annotation->files[i]);
		add_source_lines(&printer, annotation->files[i]);
	}
	return finish(&printer, err);
}

bool pp_write_source_alone(struct pp_annotation *annotation, const struct pp_annotated_file *file,
			   const struct pp_annotate_style *style, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_printer) struct printer printer = { annotation, style, .out = out };

	add_source_lines(&printer, file);
	add_file_total(&printer, file);
	add_banner(&printer, false);
	return finish(&printer, err);
}

/* Where the last instruction of a function came from. */
struct trail {
	const struct pp_image *image;
	struct image_location at;
	const struct pp_source_file *home; /* The function's own file. */
	uint32_t furthest;		   /* The highest line of it that was shown. */
	uint64_t chain_hash;
};

static bool is_code(const struct pp_source_file *file, uint32_t number)
{
	struct pp_source_text text;

	return pp_source_file_line(file, number, &text) && text.len && *text.bytes != '}';
}

/* Lines without instructions, such as a function's head, come with the next line that has some. */
static bool add_source_above(struct printer *printer, struct trail *trail)
{
	struct pp_source_file *file =
		pp_source_files_get(&printer->annotation->sources, trail->image, trail->at.file);
	uint32_t last = trail->at.line, first = last;
	struct pp_source_text text;

	printer->text.failed |= !file;
	trail->home = trail->home ?: file;
	if (!read_source(printer, file) || !pp_source_file_line(file, last, &text))
		return false;
	if (file == trail->home) {
		while (first - 1 > trail->furthest && last - first < MAX_CONTEXT_LINES &&
		       is_code(file, first - 1))
			first--;
		trail->furthest = OP_MAX(trail->furthest, last);
	}
	for (; first <= last && pp_source_file_line(file, first, &text); first++) {
		text.has_cr = false;
		add_source_line(printer, NULL, &text);
	}
	return true;
}

static void add_location_line(struct printer *printer, const struct image_location *at)
{
	add_prefix(printer, NULL, ":");
	add_location(printer, at->file, at->line);
	end_line(printer);
}

static void add_call_sites(struct printer *printer, struct trail *trail, uint64_t address)
{
	struct image_location chain[IMAGE_MAX_LOCATIONS];
	size_t count =
		image_locations_at(trail->image->reader, address, chain, IMAGE_MAX_LOCATIONS);
	uint64_t hash = 0;

	for (size_t i = 1; i < count; i++)
		hash = op_hash_text(op_hash_mix(hash, chain[i].line), chain[i - 1].function);
	if (hash == trail->chain_hash)
		return;
	trail->chain_hash = hash;
	add_prefix(printer, NULL, "|");
	add(printer, count > 1 ? " " : " not inlined");
	for (size_t i = 1; i < count; i++) {
		add(printer, i > 1 ? " in " : "");
		add_name(printer,
			 pp_annotation_demangle(printer->annotation, chain[i - 1].function));
		add(printer, " at ");
		add_location(printer, chain[i].file ? op_base_name(chain[i].file) : NULL,
			     chain[i].line);
	}
	end_line(printer);
}

static void add_origin(struct printer *printer, struct trail *trail, uint64_t address)
{
	const struct pp_annotate_style *style = printer->style;
	struct image_location at;

	if (printer->annotation->options->call_sites)
		add_call_sites(printer, trail, address);
	if ((!style->with_source && !style->with_locations) ||
	    !image_line_at(trail->image->reader, address, &at) || !at.file || !at.line ||
	    (at.file == trail->at.file && at.line == trail->at.line))
		return;
	trail->at = at;
	if (style->with_locations)
		add_location_line(printer, &at);
	if (style->with_source && !add_source_above(printer, trail) && !style->with_locations)
		add_location_line(printer, &at);
}

static void add_function(struct printer *printer, const struct pp_disassembly *disassembly,
			 const struct pp_function_code *function)
{
	struct pp_symbol *symbol = function->row->at.symbol;
	struct trail trail = { .image = symbol->image };

	op_buffer_printf(&printer->text, "%0*" PRIx64 " <", 2 * disassembly->target.word_bytes,
			 symbol->address);
	add_name(printer, pp_symbol_name(printer->annotation->profile, symbol));
	add(printer, ">:");
	add_function_totals(printer, &function->row, 1);
	end_line(printer);
	for (size_t i = 0; i < function->n_instructions; i++) {
		const struct pp_instruction *instruction = &function->instructions[i];

		add_origin(printer, &trail, instruction->address);
		add_prefix(printer, instruction->cells, ":");
		op_buffer_printf(&printer->text, "%*" PRIx64 ":", function->address_width,
				 instruction->address);
		add_escaped(printer, instruction->text, strlen(instruction->text));
		end_line(printer);
	}
}

static void add_heading(struct printer *printer, const char *before, const char *name,
			const char *after, const char *last)
{
	add_prefix(printer, NULL, ":\n");
	add_prefix(printer, NULL, ":");
	add(printer, before);
	add_name(printer, name);
	add(printer, after);
	add_name(printer, last);
	end_line(printer);
}

static int compare_addresses(const void *left, const void *right)
{
	const struct pp_function_code *a = left, *b = right;

	return OP_COMPARE(a->row->at.address, b->row->at.address);
}

bool pp_write_assembly(struct pp_annotation *annotation, const struct pp_disassembly *disassembly,
		       const struct pp_annotate_style *style, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_printer) struct printer printer = { annotation, style, .out = out };
	size_t count = disassembly->n_functions;
	struct pp_function_code *functions =
		op_arena_array(&printer.arena, count + 1, sizeof(*functions));
	bool is_ranked = count <= MAX_RANKED_FUNCTIONS;

	if (!functions)
		return op_fail_memory(err);
	memcpy(functions, disassembly->functions, count * sizeof(*functions));
	if (!is_ranked)
		op_sort(functions, count, sizeof(*functions), compare_addresses);
	add_banner(&printer, true);
	for (size_t i = 0; i < count && !ferror(out); i++) {
		if (is_ranked || !i) {
			add_heading(&printer, "", functions[i].row->at.symbol->image->name,
				    ":     file format ", disassembly->format);
			add_prefix(&printer, NULL, ":\n");
		}
		if (is_ranked || !i || strcmp(functions[i].section, functions[i - 1].section) != 0)
			add_heading(&printer, "Disassembly of section ", functions[i].section, ":",
				    "");
		add_prefix(&printer, NULL, ":\n");
		add_function(&printer, disassembly, &functions[i]);
	}
	return finish(&printer, err);
}
