// SPDX-License-Identifier: GPL-2.0-or-later
/* Listings as CSV: a record for each line and class. doc/reports.md describes the fields. */
#include <inttypes.h>
#include <string.h>

#include "libpp/format.h"
#include "libpp/render.h"

struct sheet {
	const struct pp_report *report;
	struct op_buffer text;
	struct op_buffer label;
	bool has_totals;
};

struct record {
	const char *kind;
	const struct pp_row *entry; /* The listed row that it is, or belongs to. */
	const struct pp_row *row;
	const struct pp_frame *at;
	const struct pp_figures *figures;
	bool is_arc;
};

static void add_text(struct sheet *sheet, const char *text)
{
	op_buffer_add_text(&sheet->text, ",");
	pp_add_csv_name(&sheet->text, text);
}

static void add_cell(struct op_buffer *out, const struct pp_cell *cells, size_t index)
{
	const struct pp_cell *cell = cells ? &cells[index] : &(struct pp_cell){ 0 };

	op_buffer_printf(out, ",%" PRIu64 ",%.4f,%" PRIu64, cell->count, pp_cell_percent(cell),
			 cell->value);
}

/* A ratio has a column for its name, however many pairs of classes it applies to. */
static bool starts_ratio(const struct pp_profile *profile, size_t index)
{
	return !index || strcmp(profile->ratios[index - 1].name, profile->ratios[index].name) != 0;
}

static void add_ratios(struct sheet *sheet, const struct record *record, size_t class)
{
	const struct pp_profile *profile = sheet->report->profile;
	double ratio;

	for (size_t i = 0; i < profile->n_ratios; i++) {
		if (starts_ratio(profile, i))
			op_buffer_add_text(&sheet->text, ",");
		if (!record->is_arc && profile->ratios[i].numerator == class &&
		    pp_row_ratio(record->row, &profile->ratios[i], &ratio))
			op_buffer_printf(&sheet->text, "%.4f", ratio);
	}
}

static void add_measures(struct sheet *sheet, const struct record *record, size_t class)
{
	const struct pp_figures *ranked =
		record->is_arc ? record->figures : pp_row_figures(record->row);
	struct op_buffer *out = &sheet->text;

	add_cell(out, record->figures->now, class);
	if (sheet->has_totals && ranked == &record->row->total)
		add_cell(out, ranked->now, class);
	else if (sheet->has_totals)
		op_buffer_add_text(out, ",,,");
	if (sheet->report->old) {
		struct pp_change change = pp_listing_change(sheet->report->listing, ranked, class);

		add_cell(out, ranked->old, class);
		op_buffer_add_text(out, ",");
		if (ranked->old && ranked->old[class].value)
			op_buffer_printf(out, "%.4f", change.percent);
		op_buffer_add_text(out, change.is_noise ? ",true" : ",false");
	}
	add_ratios(sheet, record, class);
}

static void add_records(struct sheet *sheet, const struct record *record)
{
	const struct pp_report *report = sheet->report;
	const struct pp_profile *profile = report->profile;
	bool has_symbols = profile->options.wants & PP_WANT_SYMBOLS;
	struct op_buffer *out = &sheet->text;

	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct pp_class *class = &profile->classes[c];

		sheet->label.len = 0;
		pp_add_class_label(&sheet->label, profile, class);
		op_buffer_printf(out, "%" PRIu32 ",%s,%" PRIu32, record->entry->number,
				 record->kind, record->entry->depth);
		add_text(sheet, op_buffer_text(&sheet->label));
		add_text(sheet, *class->labels.comm ? class->labels.comm : class->task_name);
		add_text(sheet, record->row->application->name);
		add_text(sheet, record->row->at.symbol->image->name);
		add_text(sheet, has_symbols ? pp_row_name(report, record->row) : "");
		op_buffer_add_text(out, ",");
		if (has_symbols)
			op_buffer_printf(out, "0x%" PRIx64, record->at->address);
		add_text(sheet, record->at->file ?: "");
		op_buffer_add_text(out, ",");
		if (record->at->file)
			op_buffer_printf(out, "%" PRIu32, record->at->line);
		add_measures(sheet, record, c);
		op_buffer_add_text(out, "\n");
	}
}

static void add_arcs(struct sheet *sheet, const struct pp_row *row, const char *kind,
		     const struct pp_arcs *arcs)
{
	for (const struct pp_arc *arc = arcs->items; arcs->count && arc < arcs->items + arcs->count;
	     arc++)
		if (!arc->is_self)
			add_records(sheet, &(struct record){ kind, row, arc->row,
							     arc->site ?: &arc->row->at,
							     &arc->figures, true });
}

static void add_titles(struct sheet *sheet)
{
	const struct pp_profile *profile = sheet->report->profile;
	struct op_buffer *out = &sheet->text;

	op_buffer_add_text(out, "entry,kind,depth,class,comm,application,image,symbol,address,file,"
				"line,samples,percent,value");
	if (sheet->has_totals)
		op_buffer_add_text(out, ",total_samples,total_percent,total_value");
	if (sheet->report->old)
		op_buffer_add_text(out,
				   ",old_samples,old_percent,old_value,diff_percent,within_noise");
	for (size_t i = 0; i < profile->n_ratios; i++)
		if (starts_ratio(profile, i))
			add_text(sheet, profile->ratios[i].name);
	op_buffer_add_text(out, "\n");
}

bool pp_write_csv(const struct pp_report *report, FILE *out, struct op_error *err)
{
	const struct pp_view *view = report->view;
	struct sheet sheet = { report, .has_totals = view->inclusive || pp_view_is_tree(view) };
	bool by_image = view->layout == PP_LAYOUT_IMAGES, ok;

	if (!report->style.no_header)
		add_titles(&sheet);
	for (size_t i = 0; i < report->listing->rows.count; i++) {
		const struct pp_row *row = report->listing->rows.items[i];

		add_records(&sheet, &(struct record){ by_image ? "application" : "symbol", row, row,
						      &row->at, &row->self, false });
		add_arcs(&sheet, row, "caller", &row->callers);
		add_arcs(&sheet, row, "callee", &row->callees);
		for (size_t p = 0; p < row->parts.count; p++) {
			const struct pp_row *part = row->parts.items[p];

			add_records(&sheet,
				    &(struct record){ by_image ? "image" : "detail", row, part,
						      &part->at, &part->self, false });
		}
		pp_flush(&sheet.text, out, false);
	}
	pp_flush(&sheet.text, out, true);
	ok = !sheet.text.failed && !sheet.label.failed;
	op_buffer_release(&sheet.text);
	op_buffer_release(&sheet.label);
	return ok || op_fail_memory(err);
}
