// SPDX-License-Identifier: GPL-2.0-or-later
/* One replay counts the rows of each band, which sets the scale. A second makes the bars. */
#include "libpp/lifetimes.h"

#include <math.h>
#include <stdlib.h>

#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* In pixels. */
#define BANDS_HEIGHT 640
#define MIN_BAND_HEIGHT 14
#define MAX_ROW_HEIGHT 8
/* In a band of a picture that is abridged, but can be zoomed into. */
#define MAX_ROWS_SHOWN 192

struct row {
	uint64_t n_blocks;
	uint64_t short_ns;   /* Blocks below this may share a bar. */
	uint64_t longest_ns; /* Of the blocks in its last bar. */
	size_t last_bar;     /* Plus 1. */
};

struct packing {
	struct row *rows;
	size_t rows_capacity, bars_capacity;
	uint32_t n_taken; /* Rows from here on are free. */
	uint32_t *free;	  /* A heap of those below that are, with the first on top. */
	size_t n_free, free_capacity;
};

struct layout {
	struct pp_lifetimes *all;
	const struct pp_lifetime_options *options;
	size_t n_stacks;
	bool is_painting;
	struct op_map indexes[ODB_N_RESOURCES];
	struct packing *packings[ODB_N_RESOURCES]; /* By band. */
	struct level {
		double sample_bytes;
		uint64_t held;
		size_t point; /* Those before it are final. */
	} levels[ODB_N_RESOURCES];
};

static void release_layout(struct layout *layout)
{
	for (size_t i = 0; i < ODB_N_RESOURCES; i++) {
		for (size_t b = 0; layout->packings[i] && b < layout->all[i].n_bands; b++) {
			free(layout->packings[i][b].rows);
			free(layout->packings[i][b].free);
		}
		free(layout->packings[i]);
		op_map_release(&layout->indexes[i]);
	}
}

static uint32_t take_row(struct packing *packing)
{
	uint32_t *heap = packing->free, first, last;
	size_t at = 0;

	if (!packing->n_free)
		return packing->n_taken++;
	first = heap[0];
	last = heap[--packing->n_free];
	for (size_t child; (child = 2 * at + 1) < packing->n_free; at = child) {
		child += child + 1 < packing->n_free && heap[child + 1] < heap[child];
		if (last < heap[child])
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

static bool free_row(struct packing *packing, uint32_t row)
{
	size_t at = packing->n_free;

	if (!op_reserve(packing->free, packing->free_capacity, at + 1))
		return false;
	for (packing->n_free++; at && packing->free[(at - 1) / 2] > row; at = (at - 1) / 2)
		packing->free[at] = packing->free[(at - 1) / 2];
	packing->free[at] = row;
	return true;
}

/* A block that was sampled stands for others. */
static uint64_t weight_of(const struct level *level, uint64_t bytes)
{
	if (!level->sample_bytes || !bytes)
		return bytes;
	return (uint64_t)((double)bytes / -expm1(-(double)bytes / level->sample_bytes));
}

static void change_level(struct pp_lifetimes *lifetimes, struct level *level, uint64_t time_ns,
			 uint64_t change)
{
	uint64_t since_ns = OP_MIN(OP_MAX(time_ns, lifetimes->start_ns), lifetimes->end_ns) -
			    lifetimes->start_ns;
	size_t point =
		(size_t)((double)since_ns / (double)(lifetimes->end_ns - lifetimes->start_ns) *
			 (double)lifetimes->n_points);
	bool is_within = time_ns >= lifetimes->start_ns && time_ns < lifetimes->end_ns;

	for (; time_ns >= lifetimes->start_ns &&
	       level->point < OP_MIN(point + 1, lifetimes->n_points);
	     level->point++)
		lifetimes->curve[level->point] = level->held;
	level->held += change;
	if (is_within && point < lifetimes->n_points)
		lifetimes->curve[point] = OP_MAX(lifetimes->curve[point], level->held);
	if (level->held > lifetimes->peak) {
		lifetimes->peak = level->held;
		lifetimes->peak_ns = time_ns;
	}
}

static bool begin_block(void *context, struct pp_block *block)
{
	struct layout *layout = context;
	struct pp_lifetimes *lifetimes = &layout->all[block->resource];
	struct level *level = &layout->levels[block->resource];
	struct packing *packing;
	struct pp_band *band;

	block->band =
		pp_band_of(&layout->indexes[block->resource], block, layout->options->by_stack);
	band = &lifetimes->bands[block->band];
	packing = &layout->packings[block->resource][block->band];
	block->row = take_row(packing);
	if (layout->is_painting)
		return true;
	change_level(lifetimes, level, block->start_ns, weight_of(level, block->bytes));
	if (block->row < band->n_rows)
		return true;
	if (!op_reserve(packing->rows, packing->rows_capacity, band->n_rows + 1ULL))
		return false;
	packing->rows[band->n_rows++] = (struct row){ 0 };
	return true;
}

static bool joins(const struct layout *layout, const struct row *row, const struct pp_bar *last,
		  const struct pp_block *block)
{
	if (!block->is_freed ||
	    OP_MAX(block->end_ns - block->start_ns, row->longest_ns) >= row->short_ns)
		return false;
	/* What can be zoomed into keeps its bars short. */
	if (layout->options->max_bars)
		return block->start_ns - last->start_ns < row->short_ns;
	return block->start_ns - last->end_ns < row->short_ns / 2;
}

static bool paint(struct layout *layout, struct pp_band *band, struct packing *packing,
		  const struct pp_block *block)
{
	struct row *row = &packing->rows[block->row];
	uint64_t length_ns = block->end_ns - block->start_ns;
	struct pp_bar bar = { block->start_ns,
			      block->end_ns,
			      block->address,
			      block->bytes,
			      1,
			      block->from < layout->n_stacks ? block->from : 0,
			      block->to < layout->n_stacks ? block->to : 0,
			      block->row / band->row_step,
			      block->is_freed };

	if (row->last_bar && joins(layout, row, &band->bars[row->last_bar - 1], block)) {
		struct pp_bar *last = &band->bars[row->last_bar - 1];

		layout->all[block->resource].is_abridged = true;
		bar.start_ns = last->start_ns;
		bar.count += last->count;
		if (length_ns > row->longest_ns)
			*last = bar;
		last->end_ns = bar.end_ns;
		last->count = bar.count;
		row->longest_ns = OP_MAX(row->longest_ns, length_ns);
		return true;
	}
	if (!op_reserve(band->bars, packing->bars_capacity, band->n_bars + 1))
		return false;
	band->bars[band->n_bars++] = bar;
	row->last_bar = band->n_bars;
	row->longest_ns = length_ns;
	return true;
}

static bool end_block(void *context, const struct pp_block *block)
{
	struct layout *layout = context;
	struct pp_lifetimes *lifetimes = &layout->all[block->resource];
	struct packing *packing = &layout->packings[block->resource][block->band];
	struct pp_band *band = &lifetimes->bands[block->band];
	struct level *level = &layout->levels[block->resource];
	bool is_seen = block->end_ns >= lifetimes->start_ns && block->start_ns < lifetimes->end_ns;

	if (!layout->is_painting) {
		packing->rows[block->row].n_blocks += is_seen;
		change_level(lifetimes, level, block->end_ns,
			     block->is_freed ? -weight_of(level, block->bytes) : 0);
	} else if (is_seen && block->row % band->row_step == 0 &&
		   !paint(layout, band, packing, block)) {
		return false;
	}
	return free_row(packing, block->row);
}

/* By the root of their rows, so that one crowded band does not squeeze all others flat. */
static void share_height(struct pp_lifetimes *lifetimes)
{
	double roots = 0;

	for (size_t b = 0; b < lifetimes->n_bands; b++)
		roots += sqrt(lifetimes->bands[b].n_rows);
	for (struct pp_band *band = lifetimes->bands; band < lifetimes->bands + lifetimes->n_bands;
	     band++)
		band->height = OP_MAX(OP_MIN(BANDS_HEIGHT * sqrt(band->n_rows) / roots,
					     (double)MAX_ROW_HEIGHT * band->n_rows),
				      MIN_BAND_HEIGHT);
}

/* How many bars there are if no row has more than @most. */
static uint64_t count_bars(const struct pp_lifetimes *lifetimes, const struct packing *packings,
			   uint64_t most)
{
	uint64_t count = 0;

	for (size_t b = 0; b < lifetimes->n_bands; b++)
		for (uint64_t row = 0; row < lifetimes->bands[b].n_rows;
		     row += lifetimes->bands[b].row_step ?: 1)
			count += OP_MIN(packings[b].rows[row].n_blocks, most);
	return count;
}

static void choose_scale(struct pp_lifetimes *lifetimes, struct packing *packings,
			 const struct pp_lifetime_options *options)
{
	bool fits = count_bars(lifetimes, packings, UINT64_MAX) <= options->max_bars;
	uint64_t per_row = options->max_bars ?: options->n_points / 2;

	share_height(lifetimes);
	for (struct pp_band *band = lifetimes->bands; band < lifetimes->bands + lifetimes->n_bands;
	     band++) {
		uint32_t room = options->max_bars ? MAX_ROWS_SHOWN : (uint32_t)band->height;

		/* An even step would hide one of two allocators that take turns. */
		band->row_step = fits ? 1 : ((band->n_rows - 1) / room + 1) | 1;
		lifetimes->is_abridged |= band->row_step > 1;
	}
	while (options->max_bars && per_row > 1 &&
	       count_bars(lifetimes, packings, per_row) > options->max_bars)
		per_row -= per_row / 8 + 1;
	for (size_t b = 0; b < lifetimes->n_bands; b++) {
		packings[b].n_taken = packings[b].n_free = 0;
		for (struct row *row = packings[b].rows;
		     row < packings[b].rows + lifetimes->bands[b].n_rows; row++)
			if (!options->max_bars || row->n_blocks > per_row)
				row->short_ns = (lifetimes->end_ns - lifetimes->start_ns) /
						OP_MAX(per_row, 1);
	}
}

static bool prepare(struct layout *layout, enum odb_resource resource,
		    const struct pp_block_log *log)
{
	const struct pp_lifetime_options *options = layout->options;
	struct pp_lifetimes *lifetimes = &layout->all[resource];

	lifetimes->start_ns = options->start_ns;
	lifetimes->end_ns =
		OP_MAX(OP_MIN(options->end_ns ?: UINT64_MAX, log->span_ns), options->start_ns + 1);
	lifetimes->n_points = options->n_points;
	lifetimes->curve = calloc(options->n_points, sizeof(*lifetimes->curve));
	layout->packings[resource] = calloc(lifetimes->n_bands + 1, sizeof(struct packing));
	for (size_t i = 1; i < log->segment->n_metrics; i++)
		if (!strcmp(log->segment->metrics[i].name,
			    odb_measure_name(resource, ODB_MEASURE_BLOCKS)))
			layout->levels[resource].sample_bytes =
				(double)log->segment->metrics[i].count;
	return lifetimes->curve && layout->packings[resource];
}

static int compare_bars(const void *left, const void *right)
{
	const struct pp_bar *a = left, *b = right;

	return OP_COMPARE(a->row, b->row) ?: OP_COMPARE(a->start_ns, b->start_ns) ?: OP_COMPARE(a->end_ns, b->end_ns);
}

bool pp_lifetimes_build(struct pp_lifetimes all[static ODB_N_RESOURCES], struct pp_block_log *log,
			const struct pp_lifetime_options *options, struct op_error *err)
{
	OP_SCOPED(release_layout)
	struct layout layout = { all, options, .n_stacks = log->segment->n_nodes };
	const struct pp_block_visitor visitor = { begin_block, end_block, &layout };

	if (!pp_choose_bands(all, layout.indexes, log, options, err))
		return false;
	if (options->start_ns >= log->span_ns)
		return op_fail(err, OP_ERR_INVALID, "the process had ended by then: it ran for %s",
			       op_format_duration(log->span_ns, (char[24]){ 0 }));
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++)
		if (!prepare(&layout, resource, log))
			return op_fail_memory(err);
	if (!pp_block_log_replay(log, &visitor, err))
		return false;
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++)
		choose_scale(&all[resource], layout.packings[resource], options);
	layout.is_painting = true;
	if (!pp_block_log_replay(log, &visitor, err))
		return false;
	for (struct pp_lifetimes *each = all; each < all + ODB_N_RESOURCES; each++)
		for (size_t b = 0; b < each->n_bands; b++)
			op_sort(each->bands[b].bars, each->bands[b].n_bars, sizeof(struct pp_bar),
				compare_bars);
	return true;
}

void pp_lifetimes_release(struct pp_lifetimes (*all)[ODB_N_RESOURCES])
{
	for (struct pp_lifetimes *each = *all; each < *all + ODB_N_RESOURCES; each++) {
		for (size_t b = 0; b < each->n_bands; b++)
			free(each->bands[b].bars);
		free(each->bands);
		free(each->curve);
		free(each->colours);
		*each = (struct pp_lifetimes){ 0 };
	}
}
