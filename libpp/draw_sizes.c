// SPDX-License-Identifier: GPL-2.0-or-later
/* The histogram: a column for each power of two, cut into the sizes that it is made of. */
#include <inttypes.h>

#include "libpp/memory_pictures.h"

#define N_POWERS 65
#define LEFT PP_DRAWING_MARGIN
#define MAX_COLUMN_WIDTH 110
#define LABEL_HEIGHT 14
#define FEW_SIZES 8

struct chart {
	struct pp_drawing *drawing;
	const struct pp_allocations *all;
	unsigned first_power, last_power;
	double column_width;
	bool of_bytes;
};

static unsigned power_of(const struct pp_size *size)
{
	return size->most <= 8 ? 3 : 64 - __builtin_clzll(size->most - 1);
}

static uint64_t value_of(const struct chart *chart, const struct pp_size *size)
{
	return chart->of_bytes ? size->bytes : size->blocks;
}

static double left_of(const struct chart *chart, unsigned power)
{
	return LEFT + (power - chart->first_power) * chart->column_width;
}

static void add_range(struct op_buffer *out, const struct pp_size *size)
{
	if (size->least < size->most)
		op_buffer_printf(out, "%" PRIu64 " to ", size->least);
	op_buffer_printf(out, "%" PRIu64, size->most);
}

static void draw_piece(const struct chart *chart, const struct pp_size *size, double top,
		       double height)
{
	struct pp_drawing *drawing = chart->drawing;
	double x = left_of(chart, power_of(size)) + 3, width = chart->column_width - 6;

	add_range(&drawing->text, size);
	op_buffer_add_text(&drawing->text, " bytes: ");
	pp_add_blocks(&drawing->text, chart->all->resource, size->blocks);
	op_buffer_add_text(&drawing->text, ", ");
	pp_add_size(&drawing->text, size->bytes);
	pp_draw_box(drawing, x, top, width, height - (height > 4),
		    chart->of_bytes ? "#c96f0a" : pp_colours[0], 1);
	op_buffer_printf(&drawing->text, "%s%" PRIu64, size->least < size->most ? "~" : "",
			 size->bytes / size->blocks);
	if (height >= LABEL_HEIGHT && (double)drawing->text.len * PP_CHARACTER_WIDTH <= width)
		pp_draw_text(drawing, x + width / 2, top + height / 2 + 4, width,
			     PP_PEN_MIDDLE | PP_PEN_WHITE);
	drawing->text.len = 0;
}

static void draw_captions(const struct chart *chart, unsigned power, uint64_t sum, double top)
{
	struct pp_drawing *drawing = chart->drawing;
	double middle = left_of(chart, power) + chart->column_width / 2;

	if (sum) {
		(chart->of_bytes ? pp_add_size : pp_add_grouped)(&drawing->text, sum);
		pp_draw_text(drawing, middle, top - 5, 2 * chart->column_width, PP_PEN_MIDDLE);
	}
	op_buffer_add_text(&drawing->text, "\u2264");
	pp_add_size(&drawing->text, power < 64 ? 1ULL << power : UINT64_MAX);
	pp_draw_text(drawing, middle, drawing->height + 16, 2 * chart->column_width,
		     PP_PEN_MIDDLE | PP_PEN_FAINT);
}

static void draw_chart(const struct chart *chart, double height)
{
	const struct pp_size *sizes = chart->all->sizes, *end = sizes + chart->all->n_sizes;
	struct pp_drawing *drawing = chart->drawing;
	uint64_t sums[N_POWERS] = { 0 }, most = 1;
	double scale;

	for (const struct pp_size *size = sizes; size < end; size++) {
		sums[power_of(size)] += value_of(chart, size);
		most = OP_MAX(most, sums[power_of(size)]);
	}
	scale = height / (double)most;
	op_buffer_printf(&drawing->text, "%s, by size", chart->of_bytes ? "Bytes" : "Blocks");
	drawing->height += 10;
	pp_draw_line_of_text(drawing, PP_PEN_PLAIN);
	drawing->height += height + 22;
	for (unsigned power = chart->first_power; power <= chart->last_power; power++) {
		double top = drawing->height;

		for (; sizes < end && power_of(sizes) == power; sizes++) {
			double piece = (double)value_of(chart, sizes) * scale;

			/* Even one block leaves a mark. */
			piece = top == drawing->height ? OP_MAX(piece, 1) : piece;
			top -= piece;
			if (piece >= 0.05)
				draw_piece(chart, sizes, top, piece);
		}
		draw_captions(chart, power, sums[power], top);
	}
	pp_draw_box(drawing, LEFT, drawing->height, left_of(chart, chart->last_power + 1) - LEFT, 1,
		    "currentColor", 0.3);
	drawing->height += 20;
}

void pp_draw_sizes(struct pp_drawing *drawing, const struct pp_allocations *all)
{
	struct chart chart = { drawing, all, .of_bytes = false };

	if (!all->n_sizes)
		return;
	chart.first_power = power_of(&all->sizes[0]);
	chart.last_power = power_of(&all->sizes[all->n_sizes - 1]);
	chart.column_width =
		OP_MIN((PP_DRAWING_WIDTH - 2.0 * LEFT) / (chart.last_power - chart.first_power + 1),
		       MAX_COLUMN_WIDTH);
	op_buffer_printf(&drawing->text, "%s: sizes", pp_resource_words(all->resource)->title);
	pp_draw_line_of_text(drawing, PP_PEN_TITLE);
	op_buffer_add_text(&drawing->text, all->sample_bytes ? "An estimated " : "");
	pp_add_grouped(&drawing->text, all->total.figures[PP_FIGURE_BLOCKS]);
	op_buffer_add_text(&drawing->text, " allocated, with ");
	pp_add_size(&drawing->text, all->total.figures[PP_FIGURE_BYTES]);
	op_buffer_add_text(&drawing->text,
			   " in all. The numbers within a column are its commonest sizes.");
	pp_draw_line_of_text(drawing, PP_PEN_FAINT);
	draw_chart(&chart, all->n_sizes > FEW_SIZES ? 260 : 80);
	chart.of_bytes = true;
	draw_chart(&chart, all->n_sizes > FEW_SIZES ? 150 : 80);
}
