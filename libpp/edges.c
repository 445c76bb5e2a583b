// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/edges.h"

#include <stdlib.h>

#include "libutil/array.h"

#define FIRST_BLOCK_EDGES 64

/* Each has room for twice as many as the one before. */
struct pp_edge_block {
	char *bytes;
	size_t count, capacity;
};

void pp_edges_release(struct pp_edges *edges)
{
	for (size_t i = 0; i < edges->n_blocks; i++)
		free(edges->blocks[i].bytes);
	free(edges->blocks);
	op_map_release(&edges->index);
}

static size_t edge_bytes(const struct pp_edges *edges)
{
	return sizeof(struct pp_edge) + edges->listing->profile->n_classes * sizeof(uint64_t);
}

static struct pp_edge *edge_at(const struct pp_edges *edges, const struct pp_edge_block *block,
			       size_t index)
{
	return (void *)(block->bytes + index * edge_bytes(edges));
}

static struct pp_edge_block *block_with_room(struct pp_edges *edges)
{
	struct pp_edge_block *last = edges->n_blocks ? &edges->blocks[edges->n_blocks - 1] : NULL;
	struct pp_edge_block new = { .capacity = last ? 2 * last->capacity : FIRST_BLOCK_EDGES };

	if (last && last->count < last->capacity)
		return last;
	if (!op_reserve(edges->blocks, edges->blocks_capacity, edges->n_blocks + 1))
		return NULL;
	new.bytes = calloc(new.capacity, edge_bytes(edges));
	if (!new.bytes)
		return NULL;
	edges->blocks[edges->n_blocks] = new;
	return &edges->blocks[edges->n_blocks++];
}

struct pp_edge *pp_edges_add(struct pp_edges *edges, uint32_t caller, uint32_t callee,
			     uint32_t site)
{
	struct pp_edge_block *block = block_with_room(edges);
	struct pp_edge *edge = block ? edge_at(edges, block, block->count) : NULL;

	if (!edge || !op_map_add(&edges->index, pp_edge_key(caller, callee, site), (uintptr_t)edge))
		return NULL;
	block->count++;
	*edge = (struct pp_edge){ caller, callee, .site = site };
	return edge;
}

static void count_arcs(struct pp_listing *listing, const struct pp_edge *edge)
{
	listing->all.items[edge->caller]->callees.count++;
	listing->all.items[edge->callee]->callers.count++;
}

/* Each row has counted its arcs. They all lie in one array, and so do their cells. */
static bool make_room(struct pp_listing *listing, size_t n_edges)
{
	const size_t width = listing->profile->n_classes, count = 2 * n_edges + listing->all.count;
	struct pp_cell *cells = op_arena_array(&listing->arena, count, width * sizeof(*cells));
	struct pp_arc *arcs = op_arena_array(&listing->arena, count, sizeof(*arcs));

	if (!cells || !arcs)
		return false;
	for (size_t i = 0; i < count; i++)
		arcs[i].figures.now = &cells[i * width];
	for (size_t i = 0; i < listing->all.count; i++) {
		struct pp_row *row = listing->all.items[i];
		struct pp_arc *own = arcs + row->callers.count;

		row->callers = (struct pp_arcs){ arcs, 0 };
		arcs = own + 1 + row->callees.count;
		row->callees = (struct pp_arcs){ own, 1 };
		own->row = row;
		own->is_self = true;
	}
	return true;
}

static void add_arc(const struct pp_profile *profile, struct pp_arcs *arcs, struct pp_row *other,
		    const struct pp_edge *edge)
{
	struct pp_arc *arc = &arcs->items[arcs->count++];

	arc->row = other;
	arc->site = edge->site == PP_NO_SITE ? NULL : &profile->frames[edge->site];
	for (size_t c = 0; c < profile->n_classes; c++) {
		struct pp_cell *cell = &arc->figures.now[c];

		cell->value = edge->values[c];
		cell->count = pp_class_count(&profile->classes[c], cell->value);
	}
}

static void add_arcs(struct pp_listing *listing, const struct pp_edge *edge)
{
	struct pp_row *caller = listing->all.items[edge->caller];
	struct pp_row *callee = listing->all.items[edge->callee];

	add_arc(listing->profile, &caller->callees, callee, edge);
	add_arc(listing->profile, &callee->callers, caller, edge);
}

static void for_each_edge(const struct pp_edges *edges,
			  void (*visit)(struct pp_listing *listing, const struct pp_edge *edge))
{
	for (size_t b = 0; b < edges->n_blocks; b++)
		for (size_t i = 0; i < edges->blocks[b].count; i++)
			visit(edges->listing, edge_at(edges, &edges->blocks[b], i));
}

bool pp_edges_hand_out(struct pp_edges *edges)
{
	const size_t count = edges->index.count;

	op_map_release(&edges->index);
	for_each_edge(edges, count_arcs);
	if (!make_room(edges->listing, count))
		return false;
	for_each_edge(edges, add_arcs);
	return true;
}

static void share(const struct pp_listing *listing, const struct pp_row *row,
		  const struct pp_arcs *arcs, size_t index)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < arcs->count; i++)
		sum = pp_class_combine(&listing->profile->classes[index], sum,
				       arcs->items[i].figures.now[index].value);
	for (size_t i = 0; i < arcs->count; i++)
		arcs->items[i].figures.now[index].whole =
			listing->view->global_percent ? row->self.now[index].whole : sum;
}

void pp_share_arcs(struct pp_listing *listing)
{
	for (size_t i = 0; i < listing->all.count; i++) {
		struct pp_row *row = listing->all.items[i];

		for (size_t c = 0; c < listing->profile->n_classes; c++) {
			row->callees.items[0].figures.now[c] = row->self.now[c];
			share(listing, row, &row->callers, c);
			share(listing, row, &row->callees, c);
		}
	}
}
