// SPDX-License-Identifier: GPL-2.0-or-later
/* The address space as lines of cells, each shaded by how much of it is in use. */
#include <inttypes.h>
#include <stdlib.h>

#include "libpp/memory_pictures.h"
#include "libutil/text.h"

#define LEFT 152
#define CELLS_PER_LINE 512
#define CELL_WIDTH 2
#define MAX_LINES 96
#define MAX_REGIONS 16
#define MIN_CELL_BYTES 8
#define HOLE_COLOUR "#f6b8a0"

static const struct {
	const char *colour, *meaning;
} shades[] = {
	{ HOLE_COLOUR, "hole" },
	{ "#d9d3e0", "under a quarter used" },
	{ "#a3bde6", "under half" },
	{ "#649be0", "under three quarters" },
	{ "#2467bd", "three quarters or more" },
};

struct grid {
	struct pp_drawing *drawing;
	const struct pp_heap_map *map;
	uint64_t least_span_bytes; /* Of a region that is drawn. */
	uint64_t cell_bytes;
	double line_height;
};

static bool is_drawn(const struct grid *grid, const struct pp_region *region)
{
	return region->waste.span_bytes >= grid->least_span_bytes &&
	       (region->waste.n_blocks > 1 || grid->map->total.n_blocks == grid->map->n_regions);
}

static uint64_t lines_of(const struct grid *grid, const struct pp_region *region)
{
	return region->waste.span_bytes / (grid->cell_bytes * CELLS_PER_LINE) + 1;
}

static void count_drawn(const struct grid *grid, size_t *n_regions, uint64_t *n_lines)
{
	*n_regions = *n_lines = 0;
	for (size_t i = 0; i < grid->map->n_regions; i++) {
		if (is_drawn(grid, &grid->map->regions[i])) {
			++*n_regions;
			*n_lines += lines_of(grid, &grid->map->regions[i]);
		}
	}
}

static void choose_grid(struct grid *grid)
{
	uint64_t n_lines;
	size_t n_regions;

	grid->cell_bytes = MIN_CELL_BYTES;
	for (count_drawn(grid, &n_regions, &n_lines); n_regions > MAX_REGIONS;
	     count_drawn(grid, &n_regions, &n_lines))
		grid->least_span_bytes += grid->least_span_bytes / 16 + 1;
	for (; n_lines > MAX_LINES; count_drawn(grid, &n_regions, &n_lines))
		grid->cell_bytes *= 2;
	grid->line_height = n_lines > MAX_LINES / 2 ? 6 : 10;
}

/*
 * Adds up the bytes in use for each cell of the line at @start. *@next is the first block that may
 * reach it.
 */
static void fill_line(const struct grid *grid, uint64_t start, const struct pp_extent **next,
		      const struct pp_extent *last, uint64_t used[static CELLS_PER_LINE])
{
	uint64_t end = start + grid->cell_bytes * CELLS_PER_LINE, reached = start;

	for (; *next < last && (*next)->address < end; ++*next) {
		uint64_t block_end = (*next)->address + (*next)->bytes;

		for (reached = OP_MAX(reached, (*next)->address);
		     reached < OP_MIN(block_end, end);) {
			uint64_t cell = (reached - start) / grid->cell_bytes;
			uint64_t stop = OP_MIN(block_end, start + (cell + 1) * grid->cell_bytes);

			used[cell] += stop - reached;
			reached = stop;
		}
		if (block_end > end)
			break;
	}
}

static size_t shade_of(const struct grid *grid, uint64_t used_bytes)
{
	return used_bytes ? OP_MIN(1 + 4 * used_bytes / grid->cell_bytes, OP_COUNT(shades) - 1) : 0;
}

static void draw_line(const struct grid *grid, const uint64_t *used, size_t n_cells)
{
	struct op_buffer *out = &grid->drawing->body;
	double y = grid->drawing->height + (grid->line_height - 1) / 2;

	for (size_t shade = 0; shade < OP_COUNT(shades); shade++) {
		bool is_open = false;

		for (size_t from = 0, to; from < n_cells; from = to) {
			for (to = from + 1; to < n_cells &&
					    shade_of(grid, used[to]) == shade_of(grid, used[from]);)
				to++;
			if (shade_of(grid, used[from]) != shade)
				continue;
			if (!is_open)
				op_buffer_printf(out,
						 "<path stroke=\"%s\" stroke-width=\"%.0f\" d=\"",
						 shades[shade].colour, grid->line_height - 1);
			op_buffer_printf(out, "M%zu %.1fh%zu", LEFT + from * CELL_WIDTH, y,
					 (to - from) * CELL_WIDTH);
			is_open = true;
		}
		op_buffer_add_text(out, is_open ? "\"/>\n" : "");
	}
}

static void add_waste(struct op_buffer *out, enum odb_resource resource,
		      const struct pp_waste *waste)
{
	char used[16], span[16];

	pp_add_grouped(out, waste->n_blocks);
	op_buffer_printf(out, " %s in %s of %s",
			 waste->n_blocks == 1 ? pp_resource_words(resource)->block
					      : pp_resource_words(resource)->blocks,
			 op_format_bytes(waste->used_bytes, used),
			 op_format_bytes(waste->span_bytes, span));
}

static void draw_region(const struct grid *grid, const struct pp_region *region)
{
	const struct pp_extent *next = &grid->map->blocks[region->first],
			       *last = next + region->waste.n_blocks;
	uint64_t start = next->address, line_bytes = grid->cell_bytes * CELLS_PER_LINE;
	struct pp_drawing *drawing = grid->drawing;

	drawing->height += 24;
	add_waste(&drawing->text, grid->map->resource, &region->waste);
	op_buffer_printf(&drawing->text, ": %.1f%% waste", pp_waste_percent(&region->waste));
	pp_draw_text(drawing, LEFT, drawing->height, PP_DRAWING_WIDTH, PP_PEN_PLAIN);
	drawing->height += 6;
	for (uint64_t line = 0, offset = 0; offset < region->waste.span_bytes;
	     line++, offset += line_bytes) {
		uint64_t used[CELLS_PER_LINE] = { 0 }, left = region->waste.span_bytes - offset;

		if (line % 8 == 0) {
			op_buffer_printf(&drawing->text, "%#" PRIx64, start + offset);
			pp_draw_text(drawing, LEFT - 10, drawing->height + 8, LEFT,
				     PP_PEN_END | PP_PEN_FAINT);
		}
		fill_line(grid, start + offset, &next, last, used);
		draw_line(grid, used, OP_MIN((left - 1) / grid->cell_bytes + 1, CELLS_PER_LINE));
		drawing->height += grid->line_height;
	}
}

static void draw_heading(const struct grid *grid)
{
	const struct pp_waste *total = &grid->map->total;
	struct pp_drawing *drawing = grid->drawing;
	struct op_buffer *text = &drawing->text;
	double x = PP_DRAWING_MARGIN;
	char largest[16], pages[16];

	op_buffer_printf(text, "%s: %.1f%% waste ", pp_resource_words(grid->map->resource)->title,
			 pp_waste_percent(total));
	pp_add_moment(text, grid->map);
	pp_draw_line_of_text(drawing, PP_PEN_TITLE);
	add_waste(text, grid->map->resource, total);
	op_buffer_printf(text, ", on %s of pages, with ",
			 op_format_bytes(total->page_bytes, pages));
	pp_add_grouped(text, total->n_holes);
	op_buffer_printf(text, " holes of up to %s. A cell is ",
			 op_format_bytes(total->largest_hole_bytes, largest));
	pp_add_size(text, grid->cell_bytes);
	op_buffer_add_text(text, ", and a line ");
	pp_add_size(text, grid->cell_bytes * CELLS_PER_LINE);
	op_buffer_add_text(text, ".");
	pp_draw_line_of_text(drawing, PP_PEN_FAINT);
	drawing->height += 22;
	for (size_t i = 0; i < OP_COUNT(shades); i++) {
		op_buffer_add_text(text, shades[i].meaning);
		x = pp_draw_key(drawing, x, shades[i].colour, 1);
	}
}

void pp_draw_heap_map(struct pp_drawing *drawing, const struct pp_heap_map *map)
{
	struct grid grid = { drawing, .map = map };
	struct pp_waste rest = { 0 };

	choose_grid(&grid);
	draw_heading(&grid);
	for (const struct pp_region *region = map->regions; region < map->regions + map->n_regions;
	     region++) {
		if (is_drawn(&grid, region)) {
			draw_region(&grid, region);
			continue;
		}
		rest.n_blocks += region->waste.n_blocks;
		rest.used_bytes += region->waste.used_bytes;
		rest.span_bytes += region->waste.span_bytes;
	}
	if (!rest.n_blocks)
		return;
	drawing->height += 6;
	op_buffer_add_text(&drawing->text,
			   "Not drawn, because they lie alone or in small groups: ");
	add_waste(&drawing->text, map->resource, &rest);
	pp_draw_line_of_text(drawing, PP_PEN_FAINT);
}
