// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: a call graph's edges while they are added up. They end as the rows' arcs. */
#pragma once

#include "libpp/views.h"

#define PP_QUEUED_TERMS 256

/* Something to add to an edge. */
struct pp_edge_term {
	uint32_t caller; /* Rows. */
	uint32_t callee;
	uint32_t site;
	uint32_t class_index;
	uint64_t value;
};

/* Set @listing, and zero the rest. */
struct pp_edges {
	struct pp_listing *listing;
	struct op_map index;
	struct pp_edge *items;
	uint64_t *values; /* For each edge, one for each class. */
	size_t count, capacity, values_capacity;
	struct pp_edge_term queue[PP_QUEUED_TERMS];
	size_t n_queued;
};

void pp_edges_release(struct pp_edges *edges);

/* The rest fail only for want of memory. */

OP_MUST_USE bool pp_edges_flush(struct pp_edges *edges);

/* Edges keep the order of their first terms. Those wait, so that their cache misses can overlap. */
static inline OP_MUST_USE bool pp_edges_add(struct pp_edges *edges, struct pp_edge_term term)
{
	edges->queue[edges->n_queued++] = term;
	return edges->n_queued < PP_QUEUED_TERMS || pp_edges_flush(edges);
}

/* Gives the rows their arcs. Nothing can be added afterwards. */
OP_MUST_USE bool pp_edges_hand_out(struct pp_edges *edges);
