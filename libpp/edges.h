// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: a call graph's edges while they are added up. They end as the rows' arcs. */
#pragma once

#include "libpp/views.h"

struct pp_edge {
	uint32_t caller; /* Rows. */
	uint32_t callee;
	uint32_t site;
	bool is_on_path;
	uint64_t values[]; /* One for each class. */
};

/* Set @listing, and zero the rest. */
struct pp_edges {
	struct pp_listing *listing;
	struct op_map index; /* Of the edges themselves. */
	struct pp_edge_block *blocks;
	size_t n_blocks, blocks_capacity;
};

void pp_edges_release(struct pp_edges *edges);

static inline uint64_t pp_edge_key(uint32_t caller, uint32_t callee, uint32_t site)
{
	return ((uint64_t)caller << 32 | callee) + op_hash_mix(0, site);
}

/* Adds an edge with zeros, which never moves. NULL for want of memory. */
struct pp_edge *pp_edges_add(struct pp_edges *edges, uint32_t caller, uint32_t callee,
			     uint32_t site);

/* The same, unless there is one. Without details no edge has a site, and none is read. */
static inline struct pp_edge *pp_edges_find(struct pp_edges *edges, uint32_t caller,
					    uint32_t callee, uint32_t site)
{
	struct op_map_probe probe = op_map_probe(&edges->index, pp_edge_key(caller, callee, site));

	for (struct pp_edge *edge; (edge = op_map_next_pointer(&probe));)
		if (!edges->listing->view->details || edge->site == site)
			return edge;
	return pp_edges_add(edges, caller, callee, site);
}

/* Gives the rows their arcs. No edge can be found afterwards. Fails only for want of memory. */
OP_MUST_USE bool pp_edges_hand_out(struct pp_edges *edges);
