// SPDX-License-Identifier: GPL-2.0-or-later
/* Listings as JSON, a row to a line. doc/reports.md describes the fields. */
#include <inttypes.h>
#include <string.h>

#include "libpp/format.h"
#include "libpp/json_parts.h"
#include "libpp/render.h"
#include "libutil/escape.h"
#include "libutil/scoped.h"

#define JSON_VERSION 1

/* Adds a comma unless this is the first member of its object or array. */
static void add_comma(struct op_buffer *out)
{
	if (!out->len || !strchr("{[\n", out->bytes[out->len - 1]))
		op_buffer_add(out, ", ", 2);
}

void pp_json_key(struct op_buffer *out, const char *key)
{
	add_comma(out);
	if (!key)
		return;
	op_add_json(out, key);
	op_buffer_add(out, ": ", 2);
}

void pp_json_open(struct op_buffer *out, const char *key, const char *bracket)
{
	pp_json_key(out, key);
	op_buffer_add_text(out, bracket);
}

void pp_json_text(struct op_buffer *out, const char *key, const char *text)
{
	pp_json_key(out, key);
	op_add_json(out, text);
}

void pp_json_count(struct op_buffer *out, const char *key, uint64_t count)
{
	char text[PP_NUMBER_BYTES];

	pp_json_key(out, key);
	op_buffer_add_text(out, pp_format_count(count, text));
}

void pp_json_real(struct op_buffer *out, const char *key, double number)
{
	pp_json_key(out, key);
	op_buffer_printf(out, "%.9g", number);
}

void pp_json_moment(struct op_buffer *out, const char *key, uint64_t real_ns)
{
	pp_json_key(out, key);
	op_buffer_printf(out, "%.3f", (double)real_ns / 1e9);
}

static void add_class(struct op_buffer *out, const struct pp_profile *profile,
		      const struct pp_class *class)
{
	OP_SCOPED(op_buffer_release) struct op_buffer label = { 0 };
	const struct pp_labels *labels = &class->labels;

	pp_add_class_label(&label, profile, class);
	out->failed |= label.failed;
	pp_json_open(out, NULL, "{");
	pp_json_text(out, "label", op_buffer_text(&label));
	pp_json_text(out, "event", class->metric.name);
	pp_json_text(out, "description", class->metric.description);
	pp_json_count(out, "count", class->metric.count);
	pp_json_count(out, "frequency", class->metric.frequency_hz);
	pp_json_count(out, "unit_mask", class->metric.unit_mask);
	if (labels->known & PP_AXIS_CPU)
		pp_json_count(out, "cpu", labels->cpu);
	if (labels->known & PP_AXIS_TGID)
		pp_json_count(out, "tgid", labels->tgid);
	if (labels->known & PP_AXIS_TID)
		pp_json_count(out, "tid", labels->tid);
	if (*labels->comm || *class->task_name)
		pp_json_text(out, "comm", *labels->comm ? labels->comm : class->task_name);
	if (*labels->cgroup)
		pp_json_text(out, "cgroup", labels->cgroup);
	pp_json_count(out, "samples", pp_class_count(class, class->totals[0]));
	pp_json_count(out, "value", class->totals[0]);
	pp_json_text(out, "unit", class->metric.columns[0].unit);
	pp_json_real(out, "percent_counted", 100 * class->counted_share);
	if (class->n_stacks)
		pp_json_real(out, "percent_complete",
			     pp_percent(class->n_stacks - class->n_truncated, class->n_stacks));
	op_buffer_add_text(out, "}");
}

void pp_json_profile(struct op_buffer *out, const struct pp_profile *profile)
{
	pp_json_open(out, "recording", "{");
	pp_json_text(out, "command", profile->origin.command);
	pp_json_text(out, "host", profile->origin.host);
	pp_json_text(out, "kernel", profile->origin.kernel);
	pp_json_text(out, "machine", profile->origin.machine);
	pp_json_text(out, "cpu", profile->origin.cpu_name);
	pp_json_real(out, "mhz", (double)profile->origin.cpu_khz / 1000);
	pp_json_moment(out, "start", profile->start_real_ns);
	pp_json_real(out, "seconds", (double)(profile->end_real_ns - profile->start_real_ns) / 1e9);
	pp_json_open(out, "counters", "{");
	for (size_t i = 0; i < profile->n_tallies; i++)
		pp_json_count(out, profile->tallies[i].name, profile->tallies[i].value);
	op_buffer_add_text(out, "}},\n");
	pp_json_open(out, "classes", "[");
	for (size_t c = 0; c < profile->n_classes; c++)
		add_class(out, profile, &profile->classes[c]);
	op_buffer_add_text(out, "]");
}

static void add_cell(struct op_buffer *out, const struct pp_cell *cells, size_t index)
{
	pp_json_count(out, "samples", cells ? cells[index].count : 0);
	pp_json_real(out, "percent", cells ? pp_cell_percent(&cells[index]) : 0);
	pp_json_count(out, "value", cells ? cells[index].value : 0);
}

static void add_figures(struct op_buffer *out, const struct pp_report *report, const char *key,
			const struct pp_figures *figures, const uint64_t *values)
{
	pp_json_open(out, key, "[");
	for (size_t c = 0; c < report->profile->n_classes; c++) {
		const struct pp_class *class = &report->profile->classes[c];

		pp_json_open(out, NULL, "{");
		add_cell(out, figures->now, c);
		if (values && figures->now && !class->is_sampled && class->metric.n_columns > 1) {
			pp_json_open(out, "columns", "{");
			for (size_t i = 0; i < class->metric.n_columns; i++)
				pp_json_count(out, class->metric.columns[i].name,
					      values[class->first_value + i]);
			op_buffer_add_text(out, "}");
		}
		if (report->old) {
			struct pp_change change = pp_listing_change(report->listing, figures, c);

			pp_json_open(out, "old", "{");
			add_cell(out, figures->old, c);
			op_buffer_add_text(out, "}");
			if (figures->old && figures->old[c].value)
				pp_json_real(out, "diff_percent", change.percent);
			pp_json_open(out, "within_noise", change.is_noise ? "true" : "false");
		}
		op_buffer_add_text(out, "}");
	}
	op_buffer_add_text(out, "]");
}

static void add_position(struct op_buffer *out, const struct pp_report *report,
			 const struct pp_frame *at)
{
	if (!(report->profile->options.wants & PP_WANT_SYMBOLS))
		return;
	/* As text, because many readers keep only 53 bits of a number. */
	pp_json_key(out, "address");
	op_buffer_printf(out, "\"0x%" PRIx64 "\"", at->address);
	if (at->file) {
		pp_json_text(out, "file", at->file);
		pp_json_count(out, "line", at->line);
	}
}

static void add_identity(struct op_buffer *out, const struct pp_report *report,
			 const struct pp_row *row)
{
	const struct pp_symbol *symbol = row->at.symbol;

	if (report->profile->options.wants & PP_WANT_SYMBOLS)
		pp_json_text(out, "symbol", pp_row_name(report, row));
	if (symbol->shown && strcmp(symbol->shown, symbol->name) != 0)
		pp_json_text(out, "mangled", symbol->name);
	pp_json_text(out, "image", symbol->image->name);
	pp_json_text(out, "application", row->application->name);
	add_position(out, report, &row->at);
}

static void add_arcs(struct op_buffer *out, const struct pp_report *report, const char *key,
		     const struct pp_arcs *arcs)
{
	pp_json_open(out, key, "[");
	for (size_t i = 0; i < arcs->count; i++) {
		const struct pp_arc *arc = &arcs->items[i];

		if (arc->is_self)
			continue;
		pp_json_open(out, NULL, "{");
		add_identity(out, report, arc->row);
		if (arc->row->number)
			pp_json_count(out, "entry", arc->row->number);
		if (arc->site) {
			pp_json_open(out, "site", "{");
			add_position(out, report, arc->site);
			op_buffer_add_text(out, "}");
		}
		add_figures(out, report, "total", &arc->figures, NULL);
		op_buffer_add_text(out, "}");
	}
	op_buffer_add_text(out, "]");
}

static void add_measures(struct op_buffer *out, const struct pp_report *report,
			 const struct pp_row *row)
{
	const struct pp_profile *profile = report->profile;
	double ratio;

	add_figures(out, report, "self", &row->self, row->values);
	if (pp_row_figures(row) == &row->total)
		add_figures(out, report, "total", &row->total, NULL);
	if (!profile->n_ratios)
		return;
	pp_json_open(out, "ratios", "[");
	for (size_t i = 0; i < profile->n_ratios; i++) {
		if (!pp_row_ratio(row, &profile->ratios[i], &ratio))
			continue;
		pp_json_open(out, NULL, "{");
		pp_json_text(out, "name", profile->ratios[i].name);
		pp_json_text(out, "unit", profile->ratios[i].unit);
		pp_json_count(out, "class", profile->ratios[i].numerator);
		pp_json_real(out, "value", ratio);
		op_buffer_add_text(out, "}");
	}
	op_buffer_add_text(out, "]");
}

static void add_row(struct op_buffer *out, const struct pp_report *report, const struct pp_row *row)
{
	enum pp_layout layout = report->view->layout;

	op_buffer_add_text(out, row->number > 1 ? ",\n{" : "\n{");
	pp_json_count(out, "entry", row->number);
	if (pp_view_is_tree(report->view))
		pp_json_count(out, "depth", row->depth);
	add_identity(out, report, row);
	add_measures(out, report, row);
	if (layout == PP_LAYOUT_CALLGRAPH) {
		add_arcs(out, report, "callers", &row->callers);
		add_arcs(out, report, "callees", &row->callees);
	} else if (layout == PP_LAYOUT_IMAGES ||
		   (layout == PP_LAYOUT_SYMBOLS && report->view->details)) {
		pp_json_open(out, layout == PP_LAYOUT_IMAGES ? "images" : "details", "[");
		for (size_t i = 0; i < row->parts.count; i++) {
			const struct pp_row *part = row->parts.items[i];

			pp_json_open(out, NULL, "{");
			if (layout == PP_LAYOUT_IMAGES)
				pp_json_text(out, "image", part->at.symbol->image->name);
			add_position(out, report, &part->at);
			add_measures(out, report, part);
			op_buffer_add_text(out, "}");
		}
		op_buffer_add_text(out, "]");
	}
	op_buffer_add_text(out, "}");
}

void pp_json_begin(struct op_buffer *out, const char *view, const struct pp_profile *profile)
{
	op_buffer_add_text(out, "{");
	pp_json_count(out, "version", JSON_VERSION);
	pp_json_text(out, "view", view);
	op_buffer_add_text(out, ",\n");
	pp_json_profile(out, profile);
	op_buffer_add_text(out, ",\n");
}

bool pp_write_json(const struct pp_report *report, FILE *out, struct op_error *err)
{
	static const char *const views[] = {
		[PP_LAYOUT_SYMBOLS] = "symbols",      [PP_LAYOUT_IMAGES] = "images",
		[PP_LAYOUT_CALLGRAPH] = "callgraph",  [PP_LAYOUT_TREE] = "tree",
		[PP_LAYOUT_CALLERS_TREE] = "callers",
	};
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	pp_json_begin(&text, views[report->view->layout], report->profile);
	if (report->old) {
		pp_json_open(&text, "old", "{");
		pp_json_profile(&text, report->old);
		op_buffer_add_text(&text, "},\n");
	}
	pp_json_open(&text, "rows", "[");
	for (size_t i = 0; i < report->listing->rows.count; i++) {
		add_row(&text, report, report->listing->rows.items[i]);
		pp_flush(&text, out, false);
	}
	op_buffer_add_text(&text, "\n]}\n");
	pp_flush(&text, out, true);
	return !text.failed || op_fail_memory(err);
}
