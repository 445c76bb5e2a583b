// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: where one resource's blocks lay at one moment, and what lay unused between. */
#pragma once

#include "libpp/block_log.h"

#define PP_PAGE_BYTES 4096

struct pp_extent {
	uint64_t address, bytes;
};

struct pp_waste {
	uint64_t n_blocks, used_bytes;
	uint64_t span_bytes;
	uint64_t n_holes, largest_hole_bytes; /* A gap as small as a block's header is no hole. */
	uint64_t page_bytes;		      /* Of the pages that hold any of a block. */
};

/* Blocks that are taken to be of one arena, from its first to its last. */
struct pp_region {
	size_t first; /* Of the map's blocks. */
	struct pp_waste waste;
};

struct pp_heap_map {
	enum odb_resource resource;
	size_t snapshot; /* From 1; 0 for the peak. */
	uint64_t time_ns;
	struct pp_extent *blocks;
	size_t n_blocks, capacity;
	struct pp_region *regions; /* By address. */
	size_t n_regions;
	struct pp_waste total;
};

/*
 * Fills a zeroed map for each resource, as it was at a @snapshot from 1, or if that is 0 at its own
 * peak. They must be released even on failure.
 */
OP_MUST_USE bool pp_heap_maps_build(struct pp_heap_map maps[static ODB_N_RESOURCES],
				    struct pp_block_log *log, size_t snapshot,
				    struct op_error *err);
void pp_heap_maps_release(struct pp_heap_map (*maps)[ODB_N_RESOURCES]); /* Suits OP_SCOPED. */

static inline double pp_waste_percent(const struct pp_waste *waste)
{
	return pp_percent(waste->span_bytes - waste->used_bytes, waste->span_bytes);
}

/* "at the peak, after 1.2s" */
void pp_add_moment(struct op_buffer *out, const struct pp_heap_map *map);
