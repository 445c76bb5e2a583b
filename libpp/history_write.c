// SPDX-License-Identifier: GPL-2.0-or-later
/* A history as text, JSON or CSV. doc/always-on.md describes the fields. */
#include <inttypes.h>

#include "libpp/format.h"
#include "libpp/history.h"
#include "libpp/json_parts.h"
#include "libpp/table.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"

#define BAR_WIDTH 12
#define MIN_SHOWN_PERCENT 0.5

static double seconds(uint64_t ns)
{
	return (double)ns / OP_NS_PER_S;
}

static double height_of(const struct pp_history *history, const struct pp_history_row *row)
{
	return history->has_load ? row->load
				 : (double)row->count / seconds(OP_MAX(row->recorded_ns, 1));
}

static void add_bar(struct pp_table *table, double share)
{
	static const char *const parts[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	const unsigned eighths = (unsigned)(share * BAR_WIDTH * 8 + 0.5);
	const bool unicode = table->style->unicode;

	for (unsigned i = 0; i < (unicode ? eighths : eighths + 4) / 8; i++)
		op_buffer_add_text(&table->field, unicode ? "█" : "#");
	op_buffer_add_text(&table->field, unicode ? parts[eighths % 8] : "");
}

static void put_text(struct pp_table *table, const char *text, enum pp_ink ink)
{
	op_buffer_add_text(&table->field, text);
	pp_table_put(table, ink);
}

static void put_time(struct pp_table *table, uint64_t start_ns, uint64_t length_ns, enum pp_ink ink)
{
	char text[OP_TIME_TEXT_BYTES];

	put_text(table, op_format_moment(start_ns, text), ink);
	put_text(table, pp_format_length(length_ns, text), ink);
}

static void put_row(struct pp_table *table, const struct pp_history *history,
		    const struct pp_history_row *row, double peak)
{
	char count[PP_NUMBER_BYTES];

	put_time(table, row->span.start_ns, row->recorded_ns, PP_INK_PLAIN);
	put_text(table,
		 pp_class_is_time(history->class) ? op_format_duration(row->count, count)
						  : pp_format_count(row->count, count),
		 PP_INK_PLAIN);
	op_buffer_printf(&table->field, "%.*f", history->has_load ? 2 : 0, height_of(history, row));
	pp_table_put(table, PP_INK_STRONG);
	add_bar(table, peak > 0 ? height_of(history, row) / peak : 0);
	pp_table_put(table, PP_INK_KERNEL);
	for (size_t i = 0; i < row->n_top; i++) {
		const double percent = pp_percent(row->top[i].value, row->value);

		if (percent < MIN_SHOWN_PERCENT)
			break;
		op_buffer_printf(&table->field, "%s%.0f%% ", i ? ", " : "", percent);
		pp_add_escaped(&table->field, row->top[i].name, 0);
	}
	pp_table_put(table, PP_INK_PLAIN);
	pp_table_end_line(table);
}

static void put_rows(struct pp_table *table, const struct pp_history *history)
{
	const bool has_titles = !table->style->no_header;
	uint64_t end_ns = history->rows[0].span.start_ns;
	double peak = 0;

	for (size_t i = 0; i < history->n_rows; i++)
		peak = OP_MAX(peak, height_of(history, &history->rows[i]));
	if (has_titles)
		pp_table_titles(table);
	for (const struct pp_history_row *row = history->rows;
	     row < history->rows + history->n_rows; row++) {
		if (has_titles && row->span.start_ns > end_ns + OP_NS_PER_S) {
			put_time(table, end_ns, row->span.start_ns - end_ns, PP_INK_FAINT);
			for (int i = 0; i < 3; i++)
				put_text(table, i < 2 ? "-" : "", PP_INK_FAINT);
			put_text(table, "(not recorded)", PP_INK_FAINT);
			pp_table_end_line(table);
		}
		put_row(table, history, row, peak);
		end_ns = OP_MAX(end_ns, row->span.end_ns);
	}
}

static void add_column(struct pp_table *table, const char *title, enum pp_column_kind kind,
		       size_t width)
{
	op_buffer_add_text(&table->field, title);
	pp_table_add_column(table, kind, width);
}

bool pp_write_history_text(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(pp_history_release) struct pp_history history = { 0 };
	struct pp_table table = { .style = &report->style, .out = out, .is_measuring = true };

	if (!pp_history_build(&history, report, err))
		return false;
	add_column(&table, "start", PP_COLUMN_NAME, 21);
	add_column(&table, "length", PP_COLUMN_NUMBER, 9);
	add_column(&table, pp_class_title(history.class), PP_COLUMN_NUMBER, 9);
	add_column(&table, history.has_load ? "load" : "rate", PP_COLUMN_NUMBER, 7);
	add_column(&table, "", PP_COLUMN_NAME, BAR_WIDTH + 2);
	add_column(&table, "top consumers", PP_COLUMN_NAME, 0);
	put_rows(&table, &history);
	pp_table_fit(&table);
	put_rows(&table, &history);
	return pp_table_finish(&table) || op_fail_memory(err);
}

static void add_json_row(struct op_buffer *out, const struct pp_history *history,
			 const struct pp_history_row *row)
{
	pp_json_open(out, NULL, "\n{");
	pp_json_moment(out, "start", row->span.start_ns);
	pp_json_moment(out, "end", row->span.end_ns);
	pp_json_real(out, "seconds", seconds(row->recorded_ns));
	pp_json_count(out, "samples", row->count);
	pp_json_count(out, "value", row->value);
	if (history->has_load)
		pp_json_real(out, "load", row->load);
	pp_json_open(out, "top", "[");
	for (size_t i = 0; i < row->n_top; i++) {
		pp_json_open(out, NULL, "{");
		pp_json_text(out, "name", row->top[i].name);
		pp_json_real(out, "percent", pp_percent(row->top[i].value, row->value));
		pp_json_count(out, "value", row->top[i].value);
		op_buffer_add_text(out, "}");
	}
	op_buffer_add_text(out, "]}");
}

bool pp_write_history_json(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(pp_history_release) struct pp_history history = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	if (!pp_history_build(&history, report, err))
		return false;
	pp_json_begin(&text, "history", report->profile);
	pp_json_open(&text, "rows", "[");
	for (size_t i = 0; i < history.n_rows; i++)
		add_json_row(&text, &history, &history.rows[i]);
	op_buffer_add_text(&text, "\n]}\n");
	pp_flush(&text, out, true);
	return !text.failed || op_fail_memory(err);
}

/* A slice without samples still has a record. */
static void add_csv_row(struct op_buffer *out, const struct pp_history *history,
			const struct pp_history_row *row)
{
	for (size_t i = 0; i < OP_MAX(row->n_top, 1); i++) {
		op_buffer_printf(out, "%.3f,%.3f,%.3f,%" PRIu64 ",", seconds(row->span.start_ns),
				 seconds(row->span.end_ns), seconds(row->recorded_ns), row->count);
		if (history->has_load)
			op_buffer_printf(out, "%.4f", row->load);
		op_buffer_printf(out, ",%zu,%.4f,", i + 1,
				 pp_percent(row->top[i].value, row->value));
		pp_add_csv_name(out, row->top[i].name ?: "");
		op_buffer_add_text(out, "\n");
	}
}

bool pp_write_history_csv(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(pp_history_release) struct pp_history history = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	if (!pp_history_build(&history, report, err))
		return false;
	if (!report->style.no_header)
		op_buffer_add_text(&text, "start,end,seconds,samples,load,rank,percent,consumer\n");
	for (size_t i = 0; i < history.n_rows; i++)
		add_csv_row(&text, &history, &history.rows[i]);
	pp_flush(&text, out, true);
	return !text.failed || op_fail_memory(err);
}
