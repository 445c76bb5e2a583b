// SPDX-License-Identifier: GPL-2.0-or-later
/* The bands of bars, and beneath them the total in use. */
#include <inttypes.h>
#include <math.h>

#include "libpp/memory_pictures.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define BAND_GAP 3
#define CURVE_HEIGHT 90
#define MAX_ROW_HEIGHT 8
#define CROWDED_OPACITY 0.45
/* Up to so many bars are elements of their own, which tell of their blocks under the pointer. */
#define MAX_TITLED_BARS 4000

struct plot {
	struct pp_drawing *drawing;
	const struct pp_lifetimes *lifetimes;
	const struct pp_block_log *log;
	const bool *is_wrapper;
	bool has_titles;
};

static void add_allocator(struct op_buffer *out, const struct pp_block_log *log,
			  const bool *is_wrapper, uint32_t stack)
{
	const struct pp_frame *frame = pp_block_log_allocator(log, is_wrapper, stack);

	op_add_printable(out, frame ? pp_symbol_name(log->profile, frame->symbol) : "[unknown]");
	if (frame && frame->line)
		op_buffer_printf(out, ":%" PRIu32, frame->line);
}

void pp_add_band_label(struct op_buffer *out, const struct pp_lifetimes *lifetimes,
		       const struct pp_band *band, const struct pp_block_log *log,
		       const bool *is_wrapper)
{
	if (lifetimes->resource == ODB_RESOURCE_DESCRIPTOR) {
		const struct pp_frame *path =
			pp_block_log_frame(log, &(struct pp_log_walk){ band->stack, 0 });
		const char *name = path ? path->symbol->name : "others",
			   *slash = strrchr(name, '/');

		op_add_printable(out, slash && slash[1] ? slash + 1 : name);
		return;
	}
	if (band->least_bytes < band->most_bytes) {
		pp_add_size(out, band->least_bytes);
		op_buffer_add_text(out, " \u2013 ");
	}
	pp_add_size(out, band->most_bytes);
	if (band->stack) {
		op_buffer_add_text(out, ", ");
		add_allocator(out, log, is_wrapper, band->stack);
	}
}

void pp_add_process(struct op_buffer *out, const struct pp_block_log *log)
{
	op_buffer_printf(out, "Process %" PRIu64, log->pid);
	if (log->n_others)
		op_buffer_printf(out, ", the busiest of %zu", log->n_others + 1);
	op_buffer_add_text(out,
			   log->is_partial ? ", of which not every block was recorded: " : ": ");
	op_add_printable(out, log->segment->origin.command);
}

static double x_of(const struct plot *plot, uint64_t time_ns)
{
	const struct pp_lifetimes *lifetimes = plot->lifetimes;
	uint64_t within_ns = OP_MIN(OP_MAX(time_ns, lifetimes->start_ns), lifetimes->end_ns);

	return PP_PLOT_LEFT + PP_PLOT_WIDTH * (double)(within_ns - lifetimes->start_ns) /
				      (double)(lifetimes->end_ns - lifetimes->start_ns);
}

/* A bar that is wide enough leaves a gap before the next. */
static double width_of(const struct plot *plot, const struct pp_bar *bar)
{
	double width = x_of(plot, bar->end_ns) - x_of(plot, bar->start_ns);

	return width > 3 && bar->is_freed ? width - 1 : OP_MAX(width, 1);
}

static bool is_crowded(const struct plot *plot, const struct pp_bar *bar)
{
	return bar->count > 1 && width_of(plot, bar) > 2;
}

static void describe(const struct plot *plot, const struct pp_bar *bar)
{
	struct op_buffer *text = &plot->drawing->text;
	enum odb_resource resource = plot->lifetimes->resource;
	const struct pp_frame *path =
		pp_block_log_frame(plot->log, &(struct pp_log_walk){ bar->from, 0 });

	if (bar->count > 1) {
		pp_add_blocks(text, resource, bar->count);
		op_buffer_add_text(text, ", such as ");
	}
	if (resource != ODB_RESOURCE_DESCRIPTOR)
		op_buffer_printf(text, "%" PRIu64 " bytes", bar->bytes);
	else if (path)
		op_add_printable(text, path->symbol->name);
	op_buffer_add_text(text, " from ");
	add_allocator(text, plot->log, plot->is_wrapper, bar->from);
	op_buffer_printf(text, ", %s%s", bar->is_freed ? "" : "never ",
			 pp_resource_words(resource)->freed);
	if (bar->to) {
		op_buffer_add_text(text, " by ");
		add_allocator(text, plot->log, plot->is_wrapper, bar->to);
	}
	if (bar->is_freed && bar->count == 1)
		op_buffer_printf(text, " after %s",
				 op_format_duration(bar->end_ns - bar->start_ns, (char[24]){ 0 }));
}

/* All bars of one look are one path. */
static void draw_bars(const struct plot *plot, const struct pp_band *band, double pitch,
		      size_t colour, bool crowded)
{
	struct pp_drawing *drawing = plot->drawing;
	double thickness = pitch >= 3 ? pitch - 1 : pitch, opacity = crowded ? CROWDED_OPACITY : 1;
	bool is_open = false;

	for (const struct pp_bar *bar = band->bars; bar < band->bars + band->n_bars; bar++) {
		double x = x_of(plot, bar->start_ns), y = drawing->height + bar->row * pitch;

		if (plot->lifetimes->colours[bar->from] != colour ||
		    is_crowded(plot, bar) != crowded)
			continue;
		if (plot->has_titles) {
			describe(plot, bar);
			pp_draw_box(drawing, x, y, width_of(plot, bar), thickness,
				    pp_colours[colour], opacity);
			continue;
		}
		if (!is_open)
			op_buffer_printf(
				&drawing->body,
				"<path stroke=\"%s\" stroke-width=\"%g\" stroke-opacity=\"%g\" d=\"",
				pp_colours[colour], thickness, opacity);
		op_buffer_printf(&drawing->body, "M%.1f %gh%.1f", x, y + thickness / 2,
				 width_of(plot, bar));
		is_open = true;
	}
	op_buffer_add_text(&drawing->body, is_open ? "\"/>\n" : "");
}

static void draw_band(const struct plot *plot, const struct pp_band *band)
{
	struct pp_drawing *drawing = plot->drawing;
	double pitch = OP_MIN(floor(band->height / pp_band_rows_shown(band)), MAX_ROW_HEIGHT);
	double height = OP_MAX(pitch * pp_band_rows_shown(band), 13), count_width;

	pp_add_blocks(&drawing->text, plot->lifetimes->resource, band->n_blocks);
	op_buffer_printf(&drawing->text, ", up to %" PRIu32 " at once", band->n_rows);
	if (band->row_step > 1)
		op_buffer_printf(&drawing->text, "; one row in %" PRIu32 " is drawn",
				 band->row_step);
	pp_draw_box(drawing, PP_DRAWING_MARGIN, drawing->height,
		    PP_DRAWING_WIDTH - 2 * PP_DRAWING_MARGIN, height, "currentColor", 0.05);
	pp_add_grouped(&drawing->text, band->n_blocks);
	count_width = pp_draw_text(drawing, PP_PLOT_LEFT - 8, drawing->height + 11, PP_PLOT_LEFT,
				   PP_PEN_END | PP_PEN_FAINT);
	pp_add_band_label(&drawing->text, plot->lifetimes, band, plot->log, plot->is_wrapper);
	pp_draw_text(drawing, PP_DRAWING_MARGIN + 4, drawing->height + 11,
		     PP_PLOT_LEFT - PP_DRAWING_MARGIN - 16 - count_width, PP_PEN_PLAIN);
	for (size_t look = 0; look < 2ULL * PP_N_COLOURS; look++)
		draw_bars(plot, band, pitch, look % PP_N_COLOURS, look < PP_N_COLOURS);
	drawing->height += height + BAND_GAP;
}

static void add_level(const struct plot *plot, uint64_t level)
{
	if (plot->lifetimes->resource == ODB_RESOURCE_DESCRIPTOR)
		pp_add_grouped(&plot->drawing->text, level);
	else
		op_buffer_add_text(&plot->drawing->text, op_format_bytes(level, (char[16]){ 0 }));
}

static void draw_curve(const struct plot *plot)
{
	const struct pp_lifetimes *lifetimes = plot->lifetimes;
	struct pp_drawing *drawing = plot->drawing;
	double top = drawing->height + 10, bottom = top + CURVE_HEIGHT;
	uint64_t most = 1;

	for (size_t i = 0; i < lifetimes->n_points; i++)
		most = OP_MAX(most, lifetimes->curve[i]);
	op_buffer_printf(&drawing->body, "<path fill-opacity=\"0.4\" d=\"M%d %g", PP_PLOT_LEFT,
			 bottom);
	for (size_t i = 0; i < lifetimes->n_points; i++)
		if (!i || lifetimes->curve[i] != lifetimes->curve[i - 1])
			op_buffer_printf(&drawing->body, "H%zuV%.1f",
					 PP_PLOT_LEFT + i * PP_PLOT_WIDTH / lifetimes->n_points,
					 bottom - CURVE_HEIGHT * (double)lifetimes->curve[i] /
							  (double)most);
	op_buffer_printf(&drawing->body, "H%dV%gz\"/>\n", PP_PLOT_LEFT + PP_PLOT_WIDTH, bottom);
	op_buffer_add_text(&drawing->text, "Total in use");
	pp_draw_text(drawing, PP_DRAWING_MARGIN + 4, top + 11, PP_PLOT_LEFT, PP_PEN_PLAIN);
	add_level(plot, most);
	pp_draw_text(drawing, PP_PLOT_LEFT - 8, top + 11, PP_PLOT_LEFT, PP_PEN_END | PP_PEN_FAINT);
	op_buffer_add_text(&drawing->text, "0");
	pp_draw_text(drawing, PP_PLOT_LEFT - 8, bottom, PP_PLOT_LEFT, PP_PEN_END | PP_PEN_FAINT);
	drawing->height = bottom;
}

static void draw_axis(const struct plot *plot)
{
	static const char *const units[] = { "ns", "\u00b5s", "ms", "s" };
	const struct pp_lifetimes *lifetimes = plot->lifetimes;
	struct pp_drawing *drawing = plot->drawing;
	uint64_t step_ns = 1, unit_ns = 1;
	size_t unit = 0;

	/* 1, 2, 5, 10... */
	for (unsigned i = 0; step_ns < (lifetimes->end_ns - lifetimes->start_ns) / 10; i++)
		step_ns = i % 3 == 1 ? step_ns / 2 * 5 : step_ns * 2;
	for (; unit + 1 < OP_COUNT(units) && lifetimes->end_ns >= 2000 * unit_ns; unit++)
		unit_ns *= 1000;
	for (uint64_t at = OP_ROUND_UP(lifetimes->start_ns, step_ns); at <= lifetimes->end_ns;
	     at += step_ns) {
		double x = x_of(plot, at);

		pp_draw_box(drawing, x, drawing->height, 1, 5, "currentColor", 0.5);
		op_buffer_printf(&drawing->text, "%.10g %s", (double)at / (double)unit_ns,
				 units[unit]);
		pp_draw_text(drawing, x, drawing->height + 18, PP_PLOT_WIDTH,
			     PP_PEN_FAINT |
				     (x > PP_DRAWING_WIDTH - 40 ? PP_PEN_END : PP_PEN_MIDDLE));
	}
	drawing->height += 20;
}

static void draw_heading(const struct plot *plot)
{
	const struct pp_lifetimes *lifetimes = plot->lifetimes;
	const struct pp_resource_words *words = pp_resource_words(lifetimes->resource);
	struct pp_drawing *drawing = plot->drawing;
	struct op_buffer *text = &drawing->text;
	double x = PP_DRAWING_MARGIN;
	size_t colour = 0;

	op_buffer_printf(text, "%s: lifetimes", words->title);
	pp_draw_line_of_text(drawing, PP_PEN_TITLE);
	pp_add_grouped(text, lifetimes->n_blocks);
	op_buffer_printf(text, " in all, and a peak of ");
	add_level(plot, lifetimes->peak);
	op_buffer_printf(text, " after %s. ",
			 op_format_duration(lifetimes->peak_ns, (char[24]){ 0 }));
	if (lifetimes->is_abridged)
		op_buffer_printf(
			text,
			"A pale bar is a run of short-lived %s, and a crowded band shows a sample of its rows.",
			words->blocks);
	pp_draw_line_of_text(drawing, PP_PEN_FAINT);
	drawing->height += 22;
	for (; colour < OP_COUNT(lifetimes->coloured) && lifetimes->coloured[colour]; colour++) {
		op_add_printable(text,
				 pp_symbol_name(plot->log->profile, lifetimes->coloured[colour]));
		x = pp_draw_key(drawing, x, pp_colours[colour], 1);
	}
	if (colour == OP_COUNT(lifetimes->coloured)) {
		op_buffer_add_text(text, "other allocators");
		pp_draw_key(drawing, x, pp_colours[colour], 1);
	}
	drawing->height += 12;
}

void pp_draw_lifetimes(struct pp_drawing *drawing, const struct pp_lifetimes *lifetimes,
		       const struct pp_block_log *log, const bool *is_wrapper)
{
	struct plot plot = { drawing, lifetimes, log, is_wrapper, false };
	size_t n_bars = 0;

	for (size_t b = 0; b < lifetimes->n_bands; b++)
		n_bars += lifetimes->bands[b].n_bars;
	plot.has_titles = n_bars <= MAX_TITLED_BARS;
	draw_heading(&plot);
	for (size_t b = 0; b < lifetimes->n_bands; b++)
		draw_band(&plot, &lifetimes->bands[b]);
	draw_curve(&plot);
	draw_axis(&plot);
}
