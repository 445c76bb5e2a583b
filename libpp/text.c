// SPDX-License-Identifier: GPL-2.0-or-later
/* Listings as text: what goes in each column. table.c lays them out. */
#include <inttypes.h>
#include <string.h>

#include "libdb/calls.h"
#include "libpp/format.h"
#include "libpp/summary.h"
#include "libpp/text_columns.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define HOT_PERCENT 5
/* Deeper rows of a tree start at the margin again, after their depth. */
#define INDENT_LEVELS 32

/* One line of a listing. */
struct line {
	const struct pp_row *row;
	const struct pp_frame *at;
	const struct pp_figures *figures;
	enum {
		ROW,
		PART,
		ARC,
		SELF
	} role;
};

static void put_text(struct pp_printer *printer, const char *text, enum pp_ink ink)
{
	op_buffer_add_text(&printer->table.field, text);
	pp_table_put(&printer->table, ink);
}

static void put_count(struct pp_printer *printer, uint64_t count)
{
	char text[PP_NUMBER_BYTES];

	put_text(printer, pp_format_count(count, text), PP_INK_PLAIN);
}

static void put_value(struct pp_printer *printer, const struct pp_class *class, size_t column,
		      uint64_t value)
{
	const char *unit = class->is_sampled ? "" : class->metric.columns[column].unit;
	char text[PP_NUMBER_BYTES];

	if (!strcmp(unit, "ns") &&
	    (printer->on_terminal || (printer->has_units && pp_class_is_time(class))))
		put_text(printer, op_format_duration(value, text), PP_INK_PLAIN);
	else if (printer->on_terminal && !strcmp(unit, "bytes"))
		put_text(printer, op_format_bytes(value, text), PP_INK_PLAIN);
	else
		put_count(printer, value);
}

/* @cell is NULL for what only the old side has. */
static void put_percent(struct pp_printer *printer, const struct pp_cell *cell, bool may_be_hot)
{
	double percent = cell ? pp_cell_percent(cell) : 0;
	char text[PP_NUMBER_BYTES] = "---";

	if (cell && printer->on_terminal && percent > 0)
		snprintf(text, sizeof(text), percent < 0.005 ? "<0.01" : "%.2f", percent);
	else if (cell)
		pp_format_percent(percent, text);
	put_text(printer, text,
		 may_be_hot && percent >= HOT_PERCENT && !printer->listing->old ? PP_INK_HOT
										: PP_INK_PLAIN);
}

static void put_change(struct pp_printer *printer, const struct pp_figures *figures, size_t class)
{
	struct pp_change change = pp_listing_change(printer->listing, figures, class);
	struct op_buffer *field = &printer->table.field;
	char text[PP_NUMBER_BYTES];
	bool is_marked = change.is_noise && change.percent != 0;

	if (!figures->now || !figures->old)
		op_buffer_add_text(field, figures->now ? "+++" : "---");
	else if (printer->on_terminal && change.percent != 0)
		op_buffer_printf(field, "%+.1f%s", change.percent, is_marked ? "~" : "");
	else
		op_buffer_printf(field, "%s%s", pp_format_change(change.percent, text),
				 is_marked ? "~" : "");
	pp_table_put(&printer->table, change.is_noise || change.points == 0 ? PP_INK_FAINT
				      : change.points > 0		    ? PP_INK_HOT
									    : PP_INK_COOL);
}

static void put_share(struct pp_printer *printer, const struct line *line, size_t class)
{
	const struct pp_cell *cell = line->figures->now ? &line->figures->now[class] : NULL;
	const struct pp_class *classes = printer->report->profile->classes;
	size_t n_classes = printer->report->profile->n_classes;
	struct pp_cell *running = &printer->running[(line->role != ROW) * n_classes + class];
	bool accumulated = printer->report->style.accumulated;

	if (cell)
		*running = (struct pp_cell){ running->value + cell->value, cell->whole,
					     running->count + cell->count };
	put_value(printer, &classes[class], 0, (cell ?: &line->figures->old[class])->count);
	if (accumulated && cell)
		put_value(printer, &classes[class], 0, running->count);
	else if (accumulated)
		put_text(printer, "---", PP_INK_PLAIN);
	put_percent(printer, cell, line->role == ROW);
	if (accumulated)
		put_percent(printer, cell ? running : NULL, false);
}

static void put_calls(struct pp_printer *printer, const struct pp_row *row, size_t index)
{
	const struct pp_class *class = &printer->report->profile->classes[index];
	const struct pp_cell *total = &pp_row_figures(row)->now[index];
	const uint64_t *values = &row->values[class->first_value];

	put_count(printer, values[ODB_CALL_COUNT]);
	put_value(printer, class, ODB_CALL_SELF, total->value);
	put_percent(printer, total, false);
	put_value(printer, class, ODB_CALL_SELF, values[ODB_CALL_SELF]);
	put_percent(printer, &row->self.now[index], true);
	if (values[ODB_CALL_COUNT])
		put_value(printer, class, ODB_CALL_DURATION, odb_mean_call_ns(values));
	else
		put_text(printer, "-", PP_INK_PLAIN);
	if (values[ODB_CALL_COUNT] || values[ODB_CALL_LONGEST])
		put_value(printer, class, ODB_CALL_LONGEST, values[ODB_CALL_LONGEST]);
	else
		put_text(printer, "-", PP_INK_PLAIN);
}

static void put_class(struct pp_printer *printer, const struct line *line, size_t index)
{
	const struct pp_class *class = &printer->report->profile->classes[index];
	const enum pp_look look = pp_text_look(printer, class);
	const struct pp_figures *ranked =
		line->role == ROW ? pp_row_figures(line->row) : line->figures;

	if (look == PP_AS_CALLS)
		put_calls(printer, line->row, index);
	if (look == PP_AS_A_COUNT)
		put_count(printer, line->row->self.now[index].count);
	if (look != PP_AS_SAMPLES)
		return;
	put_share(printer, line, index);
	if (printer->has_totals && line->role == ROW) {
		put_value(printer, class, 0, (ranked->now ?: ranked->old)[index].count);
		put_percent(printer, ranked->now ? &ranked->now[index] : NULL, true);
	} else if (printer->has_totals) {
		put_text(printer, "", PP_INK_PLAIN);
		put_text(printer, "", PP_INK_PLAIN);
	}
	if (printer->listing->old)
		put_change(printer, ranked, index);
	for (size_t i = 1; i <= pp_text_extra_columns(printer, class); i++)
		put_value(printer, class, i, line->row->values[class->first_value + i]);
}

static void put_ratios(struct pp_printer *printer, const struct pp_row *row)
{
	const struct pp_profile *profile = printer->report->profile;
	double ratio;

	for (size_t i = 0; printer->has_ratios && i < profile->n_ratios; i++) {
		if (pp_row_ratio(row, &profile->ratios[i], &ratio))
			op_buffer_printf(&printer->table.field, "%.*f",
					 printer->on_terminal ? 2 : 4, ratio);
		else
			op_buffer_add_text(&printer->table.field, "-");
		pp_table_put(&printer->table, PP_INK_PLAIN);
	}
}

static void put_location(struct pp_printer *printer, const struct pp_frame *at)
{
	struct op_buffer *field = &printer->table.field;

	if (at->file) {
		pp_add_escaped(field,
			       printer->report->style.long_filenames ? at->file
								     : op_base_name(at->file),
			       printer->reserved);
		op_buffer_printf(field, ":%" PRIu32, at->line);
	} else {
		op_buffer_add_text(field, printer->on_terminal ? "-" : "(no location information)");
	}
	pp_table_put(&printer->table, PP_INK_PLAIN);
}

static void put_image(struct pp_printer *printer, const struct pp_image *image)
{
	/*
	 * gprof2dot knows "anon (tgid:... range:...)" and "java [jit]". op2calltree would read an
	 * application in the first, and the start of a method's name in the second.
	 */
	bool is_known =
		(image->record.kind == ODB_IMAGE_ANONYMOUS || pp_image_is_jit(image)) &&
		!strchr(pp_image_is_jit(image) ? image->record.program : image->record.path, ' ') &&
		!(printer->report->view->details &&
		  (printer->has_application || pp_image_is_jit(image)));

	pp_add_escaped(&printer->table.field,
		       pp_image_name(image, printer->report->style.long_filenames),
		       is_known ? 0 : printer->reserved);
	pp_table_put(&printer->table, PP_INK_FAINT);
}

static void add_indent(struct pp_printer *printer, unsigned depth)
{
	unsigned levels =
		printer->on_terminal ? OP_MAX(printer->report->style.width / 4, 1) : INDENT_LEVELS;

	if (depth >= levels)
		op_buffer_printf(&printer->table.field, "[%u] ", depth - depth % levels);
	op_buffer_printf(&printer->table.field, "%*s",
			 (int)(depth % levels) * (printer->on_terminal ? 1 : 2), "");
}

/* The start of a C++ name says least, so cutting off its end would be of no use. */
static void add_name(struct pp_printer *printer, const struct pp_row *row, size_t n_after)
{
	OP_SCOPED(op_buffer_release) struct op_buffer brief = { 0 };
	const char *name = row->at.symbol->label ?: pp_row_name(printer->report, row);
	size_t room = pp_table_room(&printer->table);

	if (printer->on_terminal && strlen(name) + n_after > room && strstr(name, "::")) {
		pp_add_abbreviated(&brief, name, OP_MAX(room, n_after) - n_after,
				   pp_table_ellipsis(&printer->table));
		name = brief.failed ? name : op_buffer_text(&brief);
	}
	pp_add_escaped(&printer->table.field, name, 0);
	if (n_after)
		pp_table_leave_room(&printer->table, n_after);
}

static void put_name(struct pp_printer *printer, const struct line *line)
{
	const struct pp_report *report = printer->report;
	const struct pp_row *row = line->row;
	struct op_buffer *field = &printer->table.field;
	bool is_subject = line->role == ROW && (row->callees.count || row->parts.count);
	char suffix[PP_NUMBER_BYTES] = "";

	if (row->depth)
		add_indent(printer, row->depth);
	else if (printer->on_terminal && line->role != ROW)
		op_buffer_add_text(field, "  ");
	if (line->role == SELF)
		op_copy_text(suffix, sizeof(suffix), " [self]");
	else if (report->style.entry_numbers && row->number)
		snprintf(suffix, sizeof(suffix), " [%" PRIu32 "]", row->number);
	add_name(printer, row, strlen(suffix));
	op_buffer_add_text(field, suffix);
	pp_table_put(&printer->table, is_subject			 ? PP_INK_STRONG
				      : row->at.symbol->image->is_kernel ? PP_INK_KERNEL
									 : PP_INK_PLAIN);
}

static void put_line(struct pp_printer *printer, const struct line *line)
{
	const struct pp_report *report = printer->report;
	struct pp_table *table = &printer->table;

	if (line->role != ROW)
		pp_table_indent(table);
	if (report->style.addresses) {
		op_buffer_printf(&table->field, "%0*" PRIx64,
				 printer->listing->has_wide_addresses ? 16 : 8, line->at->address);
		pp_table_put(table, line->role == ROW ? PP_INK_PLAIN : PP_INK_FAINT);
	}
	for (size_t c = 0; c < report->profile->n_classes; c++)
		put_class(printer, line, c);
	put_ratios(printer, line->row);
	if (report->style.lines)
		put_location(printer, line->at);
	if (line->role != PART || report->view->layout == PP_LAYOUT_IMAGES) {
		if (printer->has_image)
			put_image(printer, line->row->at.symbol->image);
		if (printer->has_application)
			put_image(printer, line->row->application);
		put_name(printer, line);
	}
	pp_table_end_line(table);
}

static void start_group(struct pp_printer *printer)
{
	size_t n_classes = printer->report->profile->n_classes;

	memset(&printer->running[n_classes], 0, n_classes * sizeof(*printer->running));
}

static void put_arcs(struct pp_printer *printer, const struct pp_arcs *arcs)
{
	start_group(printer);
	for (size_t i = 0; i < arcs->count; i++) {
		const struct pp_arc *arc = &arcs->items[i];

		put_line(printer, &(struct line){ arc->row, arc->site ?: &arc->row->at,
						  &arc->figures, arc->is_self ? SELF : ARC });
	}
}

static void put_rows(struct pp_printer *printer)
{
	const struct pp_rows *rows = &printer->listing->rows;
	bool has_rules = printer->report->view->layout == PP_LAYOUT_CALLGRAPH;

	memset(printer->running, 0,
	       printer->report->profile->n_classes * sizeof(*printer->running));
	if (!printer->report->style.no_header)
		pp_table_titles(&printer->table);
	if (has_rules)
		pp_table_rule(&printer->table);
	for (size_t i = 0; i < rows->count; i++) {
		const struct pp_row *row = rows->items[i];

		put_arcs(printer, &row->callers);
		put_line(printer, &(struct line){ row, &row->at, &row->self, ROW });
		put_arcs(printer, &row->callees);
		for (size_t p = 0; p < row->parts.count; p++) {
			const struct pp_row *part = row->parts.items[p];

			put_line(printer, &(struct line){ part, &part->at, &part->self, PART });
		}
		if (has_rules)
			pp_table_rule(&printer->table);
	}
}

static void put_preamble(struct pp_printer *printer)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	const struct pp_profile *profile = printer->report->profile;
	struct op_buffer *field = &printer->table.field;
	bool names_tasks =
		printer->on_terminal && (pp_profile_axis(profile) & (PP_AXIS_TID | PP_AXIS_TGID));
	size_t number = 0;

	pp_add_preamble(&text, profile, "");
	for (const char *at = op_buffer_text(&text); *at; at = strchr(at, '\n') + 1, number++) {
		op_buffer_add(field, at, strcspn(at, "\n"));
		/* The classes' lines follow those of the CPU and the event. */
		if (names_tasks && number >= 2 && *profile->classes[number - 2].task_name) {
			op_buffer_add_text(field, ": ");
			op_add_printable(field, profile->classes[number - 2].task_name);
		}
		pp_table_put_line(&printer->table, PP_INK_FAINT);
	}
	field->failed |= text.failed;
}

bool pp_write_text(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(op_drop_memory)
	struct pp_cell *running = calloc(2 * report->profile->n_classes, sizeof(*running));
	struct pp_printer printer = { .table = { .style = &report->style, .out = out },
				      .report = report,
				      .listing = report->listing,
				      .on_terminal = report->style.width,
				      .running = running };

	if (!running)
		return op_fail_memory(err);
	if (report->view->layout == PP_LAYOUT_IMAGES && !printer.on_terminal)
		return pp_write_classic_summary(report, out) || op_fail_memory(err);
	pp_text_add_columns(&printer);
	/* A field that overflows would spoil a tree's indentation. */
	if (printer.on_terminal || pp_view_is_tree(report->view)) {
		printer.table.is_measuring = true;
		put_rows(&printer);
		pp_table_fit(&printer.table);
	}
	if (!report->style.no_header)
		put_preamble(&printer);
	put_rows(&printer);
	return pp_table_finish(&printer.table) || op_fail_memory(err);
}
