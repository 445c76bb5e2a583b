// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of memory_pictures.h that all pictures use. No number here depends on the locale. */
#include <inttypes.h>
#include <string.h>

#include "libpp/format.h"
#include "libpp/memory_pictures.h"
#include "libutil/escape.h"

/* Each stands out on white and on black, and from the others for most who are colour-blind. */
const char *const pp_colours[PP_N_COLOURS] = {
	"#2f7ed8", "#ee8a1c", "#1ba37a", "#d6457c", "#8a63d2", "#b39b00", "#22aec9", "#8b94a3",
};

void pp_drawing_release(struct pp_drawing *drawing)
{
	op_buffer_release(&drawing->body);
	op_buffer_release(&drawing->text);
}

void pp_drawing_finish(struct pp_drawing *drawing, bool is_file, struct op_buffer *out)
{
	int height = (int)drawing->height + PP_DRAWING_MARGIN;

	op_buffer_printf(
		out,
		"%s<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
		"viewBox=\"0 0 %d %d\" font-family=\"system-ui, Roboto, Arial, sans-serif\" "
		"font-size=\"12\" fill=\"currentColor\"%s>\n",
		is_file ? "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" : "", PP_DRAWING_WIDTH,
		height, PP_DRAWING_WIDTH, height, is_file ? " color=\"#1b2029\"" : "");
	if (is_file)
		op_buffer_add_text(out, "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
	op_buffer_add(out, drawing->body.bytes, drawing->body.len);
	op_buffer_add_text(out, "</svg>\n");
	out->failed |= drawing->body.failed || drawing->text.failed;
}

double pp_draw_text(struct pp_drawing *drawing, double x, double y, double width, unsigned pens)
{
	size_t count = pp_cut_text(&drawing->text, (size_t)(width / PP_CHARACTER_WIDTH));

	op_buffer_printf(&drawing->body, "<text x=\"%.1f\" y=\"%.1f\"%s%s%s%s>", x, y,
			 pens & PP_PEN_FAINT ? " opacity=\"0.68\"" : "",
			 pens & PP_PEN_TITLE ? " font-size=\"16\" font-weight=\"600\"" : "",
			 pens & PP_PEN_MIDDLE ? " text-anchor=\"middle\""
			 : pens & PP_PEN_END  ? " text-anchor=\"end\""
					      : "",
			 pens & PP_PEN_WHITE ? " fill=\"#fff\"" : "");
	op_add_xml(&drawing->body, op_buffer_text(&drawing->text));
	op_buffer_add_text(&drawing->body, "</text>\n");
	drawing->text.len = 0;
	return (double)count * PP_CHARACTER_WIDTH;
}

void pp_draw_box(struct pp_drawing *drawing, double x, double y, double width, double height,
		 const char *fill, double opacity)
{
	struct op_buffer *out = &drawing->body;

	op_buffer_printf(out,
			 "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"",
			 x, y, width, height, fill);
	if (opacity < 1)
		op_buffer_printf(out, " fill-opacity=\"%.2f\"", opacity);
	op_buffer_add_text(out, drawing->text.len ? "><title>" : "/>\n");
	op_add_xml(out, op_buffer_text(&drawing->text));
	op_buffer_add_text(out, drawing->text.len ? "</title></rect>\n" : "");
	drawing->text.len = 0;
}

void pp_draw_line_of_text(struct pp_drawing *drawing, unsigned pens)
{
	drawing->height += pens & PP_PEN_TITLE ? (drawing->height ? 48 : 28) : 19;
	pp_draw_text(drawing, PP_DRAWING_MARGIN, drawing->height, PP_DRAWING_WIDTH, pens);
}

double pp_draw_key(struct pp_drawing *drawing, double x, const char *fill, double opacity)
{
	const double most = 230;
	double width = OP_MIN((double)drawing->text.len * PP_CHARACTER_WIDTH, most);

	if (x + width > PP_DRAWING_WIDTH - 2 * PP_DRAWING_MARGIN) {
		x = PP_DRAWING_MARGIN;
		drawing->height += 19;
	}
	width = pp_draw_text(drawing, x + 15, drawing->height, most, PP_PEN_PLAIN);
	pp_draw_box(drawing, x, drawing->height - 9, 10, 10, fill, opacity);
	return x + width + 32;
}

void pp_add_grouped(struct op_buffer *out, uint64_t number)
{
	char digits[24];
	int len = snprintf(digits, sizeof(digits), "%" PRIu64, number);

	for (int i = 0; i < len; i++)
		op_buffer_printf(out, "%s%c", i && (len - i) % 3 == 0 ? "," : "", digits[i]);
}

void pp_add_size(struct op_buffer *out, uint64_t bytes)
{
	static const char *const units[] = { "B", "KB", "MB", "GB", "TB" };
	uint64_t whole = bytes;
	size_t unit = 0;

	for (; whole && whole % 1024 == 0 && unit + 1 < OP_COUNT(units); unit++)
		whole /= 1024;
	if (whole >= (unit ? 1024 : 10000)) {
		double value = (double)bytes;

		for (unit = 0; value >= 999.5 && unit + 1 < OP_COUNT(units); unit++)
			value /= 1024;
		op_buffer_printf(out, "%.*f", value < 99.95, value);
	} else {
		pp_add_grouped(out, whole);
	}
	op_buffer_printf(out, " %s", units[unit]);
}
