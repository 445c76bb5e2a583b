// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/summary.h"

#include <inttypes.h>

#include "libpp/format.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define LABEL_WIDTH 17
#define CUT_LABEL_WIDTH 14

static void add_label(struct op_buffer *text, struct op_buffer *label)
{
	if (label->len > LABEL_WIDTH)
		op_buffer_printf(text, "%.*s...|", CUT_LABEL_WIDTH, op_buffer_text(label));
	else
		op_buffer_printf(text, "%*s|", LABEL_WIDTH, op_buffer_text(label));
	text->failed |= label->failed;
	label->len = 0;
}

static void add_titles(struct op_buffer *text, const struct pp_profile *profile, const char *indent)
{
	OP_SCOPED(op_buffer_release) struct op_buffer label = { 0 };

	op_buffer_add_text(text, indent);
	for (size_t c = 0; c < profile->n_classes; c++) {
		pp_add_class_label(&label, profile, &profile->classes[c]);
		add_label(text, &label);
	}
	for (size_t i = 0; i < profile->n_ratios; i++) {
		op_add_printable(&label, profile->ratios[i].name);
		add_label(text, &label);
	}
	op_buffer_printf(text, "\n%s", indent);
	for (size_t c = 0; c < profile->n_classes; c++)
		op_buffer_printf(text, "%9s|      %%|", pp_class_title(&profile->classes[c]));
	for (size_t i = 0; i < profile->n_ratios; i++) {
		op_add_printable(&label,
				 *profile->ratios[i].unit ? profile->ratios[i].unit : "ratio");
		add_label(text, &label);
	}
	op_buffer_printf(text, "\n%s", indent);
	for (size_t i = 0; i < profile->n_classes + profile->n_ratios; i++)
		op_buffer_add_text(text, "------------------");
	op_buffer_add_text(text, "\n");
}

static void add_row(struct op_buffer *text, const struct pp_report *report,
		    const struct pp_row *row, const char *indent)
{
	const struct pp_profile *profile = report->profile;
	char count[PP_NUMBER_BYTES], percent[PP_NUMBER_BYTES];
	double ratio;

	op_buffer_add_text(text, indent);
	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct pp_cell *cell = &row->self.now[c];

		op_buffer_printf(text, "%9s %s ",
				 pp_class_is_time(&profile->classes[c])
					 ? op_format_duration(cell->count, count)
					 : pp_format_count(cell->count, count),
				 pp_format_percent(pp_cell_percent(cell), percent));
	}
	for (size_t i = 0; i < profile->n_ratios; i++) {
		if (pp_row_ratio(row, &profile->ratios[i], &ratio))
			op_buffer_printf(text, "%*.4f ", LABEL_WIDTH, ratio);
		else
			op_buffer_printf(text, "%*s ", LABEL_WIDTH, "-");
	}
	pp_add_escaped(text, pp_image_name(row->at.symbol->image, report->style.long_filenames), 0);
	op_buffer_add_text(text, "\n");
}

bool pp_write_classic_summary(const struct pp_report *report, FILE *out)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	const struct pp_rows *rows = &report->listing->rows;
	bool has_titles = !report->style.no_header;

	if (has_titles) {
		pp_add_preamble(&text, report->profile, "");
		add_titles(&text, report->profile, "");
	}
	for (size_t i = 0; i < rows->count; i++) {
		const struct pp_rows *parts = &rows->items[i]->parts;

		add_row(&text, report, rows->items[i], "");
		if (has_titles && parts->count)
			add_titles(&text, report->profile, "\t");
		for (size_t p = 0; p < parts->count; p++)
			add_row(&text, report, parts->items[p], "\t");
		pp_flush(&text, out, false);
	}
	pp_flush(&text, out, true);
	return !text.failed;
}
