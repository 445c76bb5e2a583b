// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/text_columns.h"

#include <string.h>

#include "libdb/calls.h"
#include "libpp/format.h"
#include "libutil/text.h"

#define TIME_WIDTH 11
#define SHORT_TITLE_BYTES 14

static void add_column(struct pp_printer *printer, const char *title, const char *short_title,
		       enum pp_column_kind kind, size_t width)
{
	op_add_printable(&printer->table.field, printer->on_terminal ? short_title : title);
	pp_table_add_column(&printer->table, kind,
			    OP_MAX(width, printer->table.field.len + (width ? 0 : 2)));
}

enum pp_look pp_text_look(const struct pp_printer *printer, const struct pp_class *class)
{
	const struct pp_view *view = printer->report->view;
	bool counts_calls = printer->report->profile->classes[0].is_traced &&
			    !strcmp(class->metric.name, ODB_METRIC_CALLS);

	if (counts_calls && pp_view_is_tree(view))
		return PP_AS_A_COUNT;
	if (!printer->has_columns || !printer->has_totals || printer->listing->old ||
	    printer->report->style.accumulated)
		return PP_AS_SAMPLES;
	return class->is_traced ? PP_AS_CALLS : counts_calls ? PP_LEFT_OUT : PP_AS_SAMPLES;
}

static size_t width_of(const struct pp_printer *printer, const struct pp_class *class)
{
	return printer->has_units && pp_class_is_time(class) ? TIME_WIDTH : 9;
}

/* With several classes, a terminal has their labels where the classic layout repeats a title. */
static void add_samples_column(struct pp_printer *printer, const struct pp_class *class)
{
	const struct pp_profile *profile = printer->report->profile;
	struct op_buffer *title = &printer->table.field;
	const char *name = printer->has_totals	? "self"
			   : printer->has_units ? pp_class_title(class)
						: "samples";

	if (!printer->on_terminal || profile->n_classes == 1) {
		add_column(printer, name, name, PP_COLUMN_NUMBER, width_of(printer, class));
		return;
	}
	if (pp_profile_axis(profile) == PP_AXIS_EVENT)
		op_add_printable(title, class->metric.name);
	else
		pp_add_class_label(title, profile, class);
	while (title->len > SHORT_TITLE_BYTES && (title->bytes[--title->len] & 0xc0) == 0x80)
		continue;
	title->len = OP_MIN(title->len, SHORT_TITLE_BYTES);
	pp_table_add_column(&printer->table, PP_COLUMN_NUMBER, 0);
}

size_t pp_text_extra_columns(const struct pp_printer *printer, const struct pp_class *class)
{
	return printer->has_columns && !class->is_sampled && !class->is_traced
		       ? class->metric.n_columns - 1
		       : 0;
}

static void add_call_columns(struct pp_printer *printer, enum pp_look look)
{
	static const char *const titles[] = { "calls", "total", "%", "self", "%", "mean", "max" };
	size_t count = look == PP_AS_CALLS ? OP_COUNT(titles) : look == PP_AS_A_COUNT;

	for (size_t i = 0; i < count; i++)
		add_column(printer, titles[i], titles[i], PP_COLUMN_NUMBER,
			   *titles[i] == '%' ? 9 : TIME_WIDTH);
}

static void add_class_columns(struct pp_printer *printer, const struct pp_class *class)
{
	bool accumulated = printer->report->style.accumulated;

	if (pp_text_look(printer, class) != PP_AS_SAMPLES) {
		add_call_columns(printer, pp_text_look(printer, class));
		return;
	}
	add_samples_column(printer, class);
	if (accumulated)
		add_column(printer, "cum. samples", "cum.", PP_COLUMN_NUMBER, 14);
	add_column(printer, "%", "%", PP_COLUMN_NUMBER, 9);
	if (accumulated)
		add_column(printer, "cum. %", "cum. %", PP_COLUMN_NUMBER, 11);
	if (printer->has_totals) {
		add_column(printer, "total", "total", PP_COLUMN_NUMBER, width_of(printer, class));
		add_column(printer, "total %", "%", PP_COLUMN_NUMBER, 9);
	}
	if (printer->listing->old)
		add_column(printer, "diff %", "diff %", PP_COLUMN_NUMBER, 10);
	for (size_t i = 1; i <= pp_text_extra_columns(printer, class); i++)
		add_column(printer, class->metric.columns[i].name, class->metric.columns[i].name,
			   PP_COLUMN_NUMBER, OP_MAX(strlen(class->metric.columns[i].name) + 2, 14));
}

static void choose_columns(struct pp_printer *printer)
{
	const struct pp_view *view = printer->report->view;
	bool has_symbols = printer->report->profile->options.wants & PP_WANT_SYMBOLS;
	bool is_parsed = view->layout == PP_LAYOUT_CALLGRAPH || view->details;

	printer->has_totals = view->inclusive || pp_view_is_tree(view);
	printer->has_ratios = !is_parsed;
	printer->has_units = !is_parsed || printer->on_terminal;
	printer->has_columns = !is_parsed && !pp_view_is_tree(view);
	printer->has_image = printer->listing->has_dependents && has_symbols;
	printer->has_application = printer->listing->has_applications &&
				   view->layout != PP_LAYOUT_IMAGES &&
				   (printer->listing->has_dependents || has_symbols);
	/* A tree starts at each application, so only the images need a column. */
	if (view->layout == PP_LAYOUT_TREE && !view->focus.count && printer->has_application) {
		printer->has_application = false;
		printer->has_image = has_symbols;
	}
	printer->reserved = is_parsed && !printer->on_terminal ? ' ' : 0;
}

void pp_text_add_columns(struct pp_printer *printer)
{
	const struct pp_report *report = printer->report;
	const struct pp_profile *profile = report->profile;

	choose_columns(printer);
	if (report->style.addresses)
		add_column(printer, "vma", "vma", PP_COLUMN_NUMBER, 9);
	for (size_t c = 0; c < profile->n_classes; c++)
		add_class_columns(printer, &profile->classes[c]);
	for (size_t i = 0; printer->has_ratios && i < profile->n_ratios; i++) {
		const struct pp_ratio *ratio = &profile->ratios[i];
		char title[128];

		snprintf(title, sizeof(title), "%s%s%s", ratio->name, *ratio->unit ? " " : "",
			 ratio->unit);
		add_column(printer, title, title, PP_COLUMN_NUMBER, OP_MAX(strlen(title) + 2, 9));
	}
	if (report->style.lines)
		add_column(printer, "linenr info", "line", PP_COLUMN_PATH, 28);
	if (printer->has_image)
		add_column(printer, "image name", "image", PP_COLUMN_PATH, 25);
	if (printer->has_application)
		add_column(printer, "app name", "app", PP_COLUMN_PATH, 25);
	add_column(printer, "symbol name",
		   profile->options.wants & PP_WANT_SYMBOLS ? "symbol" : "image", PP_COLUMN_NAME,
		   0);
}
