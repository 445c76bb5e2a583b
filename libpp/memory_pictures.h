// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Private to libpp: the pictures of memory, as SVG. Each is added below what a drawing has. Text is
 * in the current colour, so that a page can show them in its own theme.
 */
#pragma once

#include "libpp/heap_map.h"
#include "libpp/lifetimes.h"
#include "libpp/memory.h"

#define PP_DRAWING_WIDTH 1200
#define PP_DRAWING_MARGIN 16
#define PP_CHARACTER_WIDTH 6.8 /* An ample mean. */
/* Of the lifetimes' bars. */
#define PP_PLOT_LEFT 240
#define PP_PLOT_WIDTH (PP_DRAWING_WIDTH - PP_DRAWING_MARGIN - PP_PLOT_LEFT)

/* A zeroed one is empty. */
struct pp_drawing {
	struct op_buffer body;
	double height;
	struct op_buffer text; /* The caller writes here what the next call is to show. */
};

void pp_drawing_release(struct pp_drawing *drawing); /* Suits OP_SCOPED. */
/* Adds the whole <svg> to @out; if @is_file, on paper of its own. */
void pp_drawing_finish(struct pp_drawing *drawing, bool is_file, struct op_buffer *out);

enum pp_pen {
	PP_PEN_PLAIN = 0,
	PP_PEN_FAINT = 1 << 0,
	PP_PEN_TITLE = 1 << 1,
	PP_PEN_MIDDLE = 1 << 2,
	PP_PEN_END = 1 << 3,
	PP_PEN_WHITE = 1 << 4,
};

/* These take @drawing->text. The first cuts it to about @width pixels, and returns its width. */
double pp_draw_text(struct pp_drawing *drawing, double x, double y, double width, unsigned pens);
/* The text, if there is any, is what a pointer over it shows. */
void pp_draw_box(struct pp_drawing *drawing, double x, double y, double width, double height,
		 const char *fill, double opacity);
/* Adds a line at the bottom. */
void pp_draw_line_of_text(struct pp_drawing *drawing, unsigned pens);
/* An entry of a key at @x on the last line. Returns where the next goes. */
double pp_draw_key(struct pp_drawing *drawing, double x, const char *fill, double opacity);

/* "1,234,567" */
void pp_add_grouped(struct op_buffer *out, uint64_t number);
/* Exactly, as "1,000 B" or "64 KB", if that is short. */
void pp_add_size(struct op_buffer *out, uint64_t bytes);

extern const char *const pp_colours[PP_N_COLOURS];

void pp_draw_sizes(struct pp_drawing *drawing, const struct pp_allocations *all);
void pp_draw_heap_map(struct pp_drawing *drawing, const struct pp_heap_map *map);
void pp_draw_lifetimes(struct pp_drawing *drawing, const struct pp_lifetimes *lifetimes,
		       const struct pp_block_log *log, const bool *is_wrapper);

/* "24 B", "other 17-32 B" or "24 B, parse". */
void pp_add_band_label(struct op_buffer *out, const struct pp_lifetimes *lifetimes,
		       const struct pp_band *band, const struct pp_block_log *log,
		       const bool *is_wrapper);
/* Which process the log is of, and what it lacks. */
void pp_add_process(struct op_buffer *out, const struct pp_block_log *log);
