// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Private to libpp: blocks laid out as bars. The commonest sizes have a band each, and the others
 * share one for each power of two. In its band, a block takes the first row that is free when it
 * begins. That needs no more rows than there are blocks at once, and puts a pattern that repeats in
 * the same rows each time.
 */
#pragma once

#include "libpp/block_log.h"

#define PP_N_COLOURS 8

/* One block; or several, short and close together, of which it has the longest's particulars. */
struct pp_bar {
	uint64_t start_ns, end_ns;
	uint64_t address, bytes;
	uint64_t count;
	uint32_t from, to; /* As in pp_block. */
	uint32_t row;	   /* Among those shown. */
	bool is_freed;
};

struct pp_band {
	uint64_t least_bytes, most_bytes;
	uint32_t stack; /* 0 if its blocks are from any. */
	bool is_rest;	/* It has what no other band has. */
	uint64_t n_blocks;
	uint32_t n_rows;
	uint32_t row_step;   /* Only every so-manyth row is shown. */
	double height;	     /* Its fair part of the picture, in pixels. */
	struct pp_bar *bars; /* By row, and then by time. */
	size_t n_bars;
};

struct pp_lifetimes {
	enum odb_resource resource;
	bool is_abridged; /* Rows are left out, or blocks share bars. */
	uint64_t start_ns, end_ns;
	uint64_t n_blocks;
	struct pp_band *bands; /* By size. */
	size_t n_bands;
	uint64_t *curve; /* The most that was in use, in each of equal spans of time. */
	size_t n_points;
	uint64_t peak, peak_ns;
	/* The allocators with the most blocks. The last colour is for all others. */
	struct pp_symbol *coloured[PP_N_COLOURS - 1];
	uint8_t *colours; /* By stack. */
};

struct pp_lifetime_options {
	bool by_stack;
	uint64_t start_ns, end_ns; /* An end of 0 is the process's. */
	const bool *is_wrapper;
	size_t n_points;
	/* For a picture to zoom into; with 0, what fits one that is @n_points wide. */
	size_t max_bars;
};

/* Fills a zeroed one for each resource. They must be released even on failure. */
OP_MUST_USE bool pp_lifetimes_build(struct pp_lifetimes all[static ODB_N_RESOURCES],
				    struct pp_block_log *log,
				    const struct pp_lifetime_options *options,
				    struct op_error *err);
void pp_lifetimes_release(struct pp_lifetimes (*all)[ODB_N_RESOURCES]); /* Suits OP_SCOPED. */

static inline uint32_t pp_band_rows_shown(const struct pp_band *band)
{
	return (band->n_rows + band->row_step - 1) / band->row_step;
}

/* The rest is for lifetimes.c. */

/* Counts the blocks, and from that chooses the bands and the colours. */
OP_MUST_USE bool pp_choose_bands(struct pp_lifetimes all[static ODB_N_RESOURCES],
				 struct op_map indexes[static ODB_N_RESOURCES],
				 struct pp_block_log *log,
				 const struct pp_lifetime_options *options, struct op_error *err);
uint32_t pp_band_of(const struct op_map *index, const struct pp_block *block, bool by_stack);
