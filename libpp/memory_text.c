// SPDX-License-Identifier: GPL-2.0-or-later
/* The memory reports as text. */
#include <inttypes.h>
#include <string.h>

#include "libpp/format.h"
#include "libpp/memory.h"
#include "libpp/table.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define FIRST_STACKS 50
#define BAR_WIDTH 40

struct printer {
	const struct pp_report *report;
	const struct pp_memory_view *view;
	const struct pp_allocations *all;
	struct pp_table table;
	struct op_buffer *field; /* The table's. */
};

static const struct {
	const char *title, *of_descriptors;
} columns[] = {
	[PP_FIGURE_BLOCKS] = { "blocks", "opened" },
	[PP_FIGURE_BYTES] = { "bytes", NULL },
	[PP_FIGURE_REALLOCATIONS] = { "reallocs", NULL },
	[PP_FIGURE_SHORT_LIVED] = { "short-lived", "short-lived" },
	[PP_FIGURE_LIFESPAN] = { "mean-lifespan", "mean-lifespan" },
	[PP_FIGURE_PEAK] = { "at-peak", "at-peak" },
	[PP_FIGURE_LEAKED] = { "leaked", "leaked" },
};

static bool has_bytes(const struct printer *printer)
{
	return printer->all->resource != ODB_RESOURCE_DESCRIPTOR;
}

static const char *title_of(const struct printer *printer, enum pp_figure figure)
{
	return has_bytes(printer) ? columns[figure].title : columns[figure].of_descriptors;
}

static void add_column(struct printer *printer, enum pp_column_kind kind, const char *title)
{
	op_buffer_add_text(printer->field, title);
	pp_table_add_column(&printer->table, kind, 0);
}

static void put_number(struct printer *printer, uint64_t number)
{
	op_buffer_printf(printer->field, "%" PRIu64, number);
	pp_table_put(&printer->table, PP_INK_PLAIN);
}

static void put_text(struct printer *printer, const char *text, enum pp_ink ink)
{
	op_add_printable(printer->field, text);
	pp_table_put(&printer->table, ink);
}

static void add_bytes(struct op_buffer *out, uint64_t bytes)
{
	op_buffer_printf(out, "%" PRIu64 " byte%s", bytes, bytes == 1 ? "" : "s");
	if (bytes >= 10 * OP_KIB)
		op_buffer_printf(out, " (%s)", op_format_bytes(bytes, (char[16]){ 0 }));
}

/* "96 bytes in 3 blocks", or "3 descriptors". */
static void add_amount(struct printer *printer, uint64_t bytes, uint64_t blocks)
{
	if (has_bytes(printer)) {
		add_bytes(printer->field, bytes);
		op_buffer_add_text(printer->field, " in ");
	}
	pp_add_blocks(printer->field, printer->all->resource, blocks);
}

/* What the view ranks a stack by. */
static void add_headline(struct printer *printer, const uint64_t *figures)
{
	enum pp_memory_layout layout = printer->view->layout;

	if (layout == PP_MEMORY_LEAKS)
		add_amount(printer, figures[PP_FIGURE_LEAKED], figures[PP_FIGURE_LEAKED_BLOCKS]);
	else if (layout != PP_MEMORY_PEAK)
		add_amount(printer, figures[PP_FIGURE_BYTES], figures[PP_FIGURE_BLOCKS]);
	else if (has_bytes(printer))
		add_bytes(printer->field, figures[PP_FIGURE_PEAK]);
	else
		pp_add_blocks(printer->field, printer->all->resource, figures[PP_FIGURE_PEAK]);
}

static void print_heading(struct printer *printer)
{
	const struct pp_allocations *all = printer->all;
	const struct pp_resource_words *words = pp_resource_words(all->resource);
	enum pp_memory_layout layout = printer->view->layout;
	struct op_buffer *out = printer->field;

	if (printer->report->style.no_header)
		return;
	op_buffer_printf(out, "%s: ", words->title);
	add_headline(printer, all->total.figures);
	if (layout == PP_MEMORY_LEAKS)
		op_buffer_printf(out, " not %s", words->freed);
	if (layout == PP_MEMORY_PEAK && all->n_processes > 1)
		op_buffer_printf(out, " at the peaks of %" PRIu64 " processes together",
				 all->n_processes);
	else if (layout == PP_MEMORY_PEAK && all->peak_ns)
		op_buffer_printf(out, " at the peak, after %s",
				 op_format_duration(all->peak_ns, (char[24]){ 0 }));
	else if (layout == PP_MEMORY_PEAK)
		op_buffer_add_text(out, " at the peak, which is the end");
	if (layout != PP_MEMORY_SIZES && all->count)
		op_buffer_printf(out, ", from %zu %s%s", all->count,
				 layout != PP_MEMORY_ALLOCATORS ? "stack"
				 : printer->view->by_line	? "line"
								: "distinct allocator",
				 all->count == 1 ? "" : "s");
	if (all->sample_bytes)
		op_buffer_printf(out, "; estimated from a sample every %s",
				 op_format_bytes(all->sample_bytes, (char[16]){ 0 }));
	pp_table_put_line(&printer->table, PP_INK_STRONG);
}

static void put_figures(struct printer *printer, const uint64_t *figures)
{
	for (enum pp_figure figure = 0; figure < OP_COUNT(columns); figure++) {
		if (!title_of(printer, figure))
			continue;
		if (figure != PP_FIGURE_LIFESPAN)
			put_number(printer, figures[figure]);
		else
			put_text(printer,
				 figures[PP_FIGURE_FREED]
					 ? op_format_duration(figures[figure], (char[24]){ 0 })
					 : "-",
				 PP_INK_PLAIN);
	}
}

static void put_allocators(struct printer *printer)
{
	const struct pp_allocations *all = printer->all;
	bool long_filenames = printer->report->style.long_filenames;

	for (const struct pp_allocation *item = all->items; item < all->items + all->count;
	     item++) {
		if (!pp_memory_shows(printer->view, all, item))
			continue;
		put_figures(printer, item->figures);
		put_text(printer, pp_image_name(item->frame->symbol->image, long_filenames),
			 PP_INK_PLAIN);
		pp_add_frame_line(printer->field, item->frame, long_filenames);
		put_text(printer, printer->field->len ? "" : "-", PP_INK_PLAIN);
		put_text(printer, item->name, PP_INK_PLAIN);
		pp_table_end_line(&printer->table);
	}
	if (printer->report->style.no_header)
		return;
	put_figures(printer, all->total.figures);
	put_text(printer, "total", PP_INK_STRONG);
	pp_table_end_line(&printer->table);
}

static void print_table(struct printer *printer, void (*put_rows)(struct printer *printer))
{
	printer->table.is_measuring = true;
	for (int pass = 0; pass < 2; pass++) {
		if (!printer->report->style.no_header)
			pp_table_titles(&printer->table);
		put_rows(printer);
		if (!pass)
			pp_table_fit(&printer->table);
	}
}

static void print_allocators(struct printer *printer)
{
	for (enum pp_figure figure = 0; figure < OP_COUNT(columns); figure++)
		if (title_of(printer, figure))
			add_column(printer, PP_COLUMN_NUMBER, title_of(printer, figure));
	add_column(printer, PP_COLUMN_PATH, "image");
	add_column(printer, PP_COLUMN_PATH, "line");
	add_column(printer, PP_COLUMN_NAME, "allocator");
	print_table(printer, put_allocators);
}

static void put_sizes(struct printer *printer)
{
	const struct pp_allocations *all = printer->all;
	const struct pp_size *end = all->sizes + all->n_sizes;
	uint64_t most = 0, so_far = 0, whole = 0;
	char text[PP_NUMBER_BYTES];

	for (const struct pp_size *size = all->sizes; size < end; size++) {
		most = OP_MAX(most, size->blocks);
		whole += size->blocks;
	}
	for (const struct pp_size *size = all->sizes; size < end; size++) {
		so_far += size->blocks;
		if (pp_percent(size->blocks, whole) < printer->view->threshold)
			continue;
		if (size->least < size->most)
			op_buffer_printf(printer->field, "%" PRIu64 "-", size->least);
		put_number(printer, size->most);
		put_number(printer, size->blocks);
		put_text(printer, pp_format_percent(pp_percent(size->blocks, whole), text),
			 PP_INK_PLAIN);
		put_text(printer, pp_format_percent(pp_percent(so_far, whole), text), PP_INK_FAINT);
		put_number(printer, size->bytes);
		for (int i = 0; i < (int)(pp_percent(size->blocks, most) * BAR_WIDTH / 100 + 0.5);
		     i++)
			op_buffer_add_text(printer->field,
					   printer->report->style.unicode ? "\u2588" : "#");
		pp_table_put(&printer->table, PP_INK_COOL);
		pp_table_end_line(&printer->table);
	}
}

static void print_sizes(struct printer *printer)
{
	static const char *const titles[] = { "size", "blocks", "%", "cum. %", "bytes" };

	for (size_t i = 0; i < OP_COUNT(titles); i++)
		add_column(printer, PP_COLUMN_NUMBER, titles[i]);
	add_column(printer, PP_COLUMN_NAME, "");
	print_table(printer, put_sizes);
}

static void print_stack(struct printer *printer, const struct pp_allocation *item)
{
	struct pp_profile *profile = printer->all->profile;
	bool long_filenames = printer->report->style.long_filenames;
	struct pp_frame_walk walk = { item->place, item->caller, 0 };
	struct op_buffer *out = printer->field;

	for (const struct pp_frame *frame; (frame = pp_next_frame(profile, &walk));) {
		op_buffer_add_text(out, "    ");
		op_add_printable(out, pp_symbol_name(profile, frame->symbol));
		if (frame->symbol->kind != PP_SYMBOL_NAMED &&
		    frame->symbol->kind != PP_SYMBOL_REST) {
			size_t len = out->len + strlen(" (");

			op_buffer_add_text(out, " (");
			pp_add_frame_line(out, frame, long_filenames);
			if (out->len == len)
				op_add_printable(
					out, pp_image_name(frame->symbol->image, long_filenames));
			op_buffer_add_text(out, ")");
		}
		pp_table_put_line(&printer->table, PP_INK_PLAIN);
	}
	if (walk.caller == ODB_NODE_TRUNCATED) {
		op_buffer_add_text(out, "    [truncated]");
		pp_table_put_line(&printer->table, PP_INK_FAINT);
	}
}

static void print_stacks(struct printer *printer)
{
	const struct pp_allocations *all = printer->all;
	enum pp_figure figure = pp_memory_figure(printer->view);
	uint64_t rest[PP_N_FIGURES] = { 0 };
	size_t n_shown = 0;

	if (figure == PP_N_FIGURES || figure == PP_FIGURE_LIFESPAN)
		figure = PP_FIGURE_BLOCKS;
	for (const struct pp_allocation *item = all->items; item < all->items + all->count;
	     item++) {
		if (printer->view->has_threshold ? !pp_memory_shows(printer->view, all, item)
						 : n_shown == FIRST_STACKS) {
			for (size_t i = 0; i < PP_N_FIGURES; i++)
				rest[i] += item->figures[i];
			continue;
		}
		n_shown++;
		pp_table_put_line(&printer->table, PP_INK_PLAIN);
		add_headline(printer, item->figures);
		op_buffer_printf(printer->field, ", %.1f%%",
				 pp_percent(item->figures[figure], all->total.figures[figure]));
		pp_table_put_line(&printer->table, PP_INK_STRONG);
		print_stack(printer, item);
	}
	if (n_shown == all->count)
		return;
	pp_table_put_line(&printer->table, PP_INK_PLAIN);
	add_headline(printer, rest);
	op_buffer_printf(printer->field, " from %zu more stacks, which \"opreport -t 0\" shows too",
			 all->count - n_shown);
	pp_table_put_line(&printer->table, PP_INK_FAINT);
}

static bool print_resource(const struct pp_report *report, enum odb_resource resource, FILE *out)
{
	OP_SCOPED(pp_allocations_release) struct pp_allocations all = { 0 };
	struct printer printer = { report,
				   report->memory,
				   &all,
				   { .style = &report->style, .out = out },
				   &printer.table.field };

	if (!pp_memory_gather(report, resource, &all))
		return false;
	print_heading(&printer);
	if (report->memory->layout == PP_MEMORY_ALLOCATORS)
		print_allocators(&printer);
	else if (report->memory->layout == PP_MEMORY_SIZES)
		print_sizes(&printer);
	else
		print_stacks(&printer);
	return pp_table_finish(&printer.table);
}

bool pp_write_memory_text(const struct pp_report *report, FILE *out, struct op_error *err)
{
	unsigned resources;

	if (!pp_memory_resources(report, &resources, err))
		return false;
	if (report->memory->layout == PP_MEMORY_FRAGMENTATION)
		return pp_write_fragmentation_text(report, resources, out, err);
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++) {
		if (!(resources >> resource & 1))
			continue;
		if (resources & ((1U << resource) - 1))
			fputc('\n', out);
		if (!print_resource(report, resource, out))
			return op_fail_memory(err);
	}
	return true;
}
