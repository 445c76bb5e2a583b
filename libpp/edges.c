// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/edges.h"

#include <stdlib.h>
#include <string.h>

#include "libutil/array.h"

#define NO_EDGE SIZE_MAX

struct pp_edge {
	uint32_t caller;
	uint32_t callee;
	uint32_t site;
};

void pp_edges_release(struct pp_edges *edges)
{
	free(edges->items);
	free(edges->values);
	op_map_release(&edges->index);
}

static uint64_t key_of(const struct pp_edge_term *term)
{
	return ((uint64_t)term->caller << 32 | term->callee) + op_hash_mix(0, term->site);
}

static size_t find_edge(struct pp_edges *edges, const struct pp_edge_term *term)
{
	struct op_map_probe probe = op_map_probe(&edges->index, key_of(term));
	const size_t width = edges->listing->profile->n_classes, count = edges->count;

	/* Without details no edge has a site, and so the key says all. */
	for (uintptr_t found; (found = op_map_next(&probe));)
		if (!edges->listing->view->details || edges->items[found - 1].site == term->site)
			return found - 1;
	if (!op_reserve(edges->items, edges->capacity, count + 1) ||
	    !op_reserve(edges->values, edges->values_capacity, (count + 1) * width) ||
	    !op_map_add(&edges->index, key_of(term), count + 1))
		return NO_EDGE;
	edges->items[count] = (struct pp_edge){ term->caller, term->callee, term->site };
	memset(&edges->values[count * width], 0, width * sizeof(*edges->values));
	return edges->count++;
}

bool pp_edges_flush(struct pp_edges *edges)
{
	const struct pp_profile *profile = edges->listing->profile;
	const struct pp_edge_term *terms = edges->queue;
	const size_t count = edges->n_queued;
	size_t sums[PP_QUEUED_TERMS];

	edges->n_queued = 0;
	for (size_t i = 0; i < count; i++)
		op_map_prefetch(&edges->index, key_of(&terms[i]));
	for (size_t i = 0; i < count; i++) {
		const size_t edge = find_edge(edges, &terms[i]);

		if (edge == NO_EDGE)
			return false;
		sums[i] = edge * profile->n_classes + terms[i].class_index;
		__builtin_prefetch(&edges->values[sums[i]], 1);
	}
	for (size_t i = 0; i < count; i++)
		edges->values[sums[i]] = pp_class_combine(&profile->classes[terms[i].class_index],
							  edges->values[sums[i]], terms[i].value);
	return true;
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

static void add_arc(const struct pp_edges *edges, struct pp_arcs *arcs, struct pp_row *other,
		    size_t edge)
{
	const struct pp_profile *profile = edges->listing->profile;
	struct pp_arc *arc = &arcs->items[arcs->count++];
	const uint32_t site = edges->items[edge].site;

	arc->row = other;
	arc->site = site == PP_NO_SITE ? NULL : &profile->frames[site];
	for (size_t c = 0; c < profile->n_classes; c++) {
		struct pp_cell *cell = &arc->figures.now[c];

		cell->value = edges->values[edge * profile->n_classes + c];
		cell->count = pp_class_count(&profile->classes[c], cell->value);
	}
}

bool pp_edges_hand_out(struct pp_edges *edges)
{
	struct pp_row **rows = edges->listing->all.items;

	if (!pp_edges_flush(edges))
		return false;
	op_map_release(&edges->index);
	for (size_t i = 0; i < edges->count; i++) {
		rows[edges->items[i].caller]->callees.count++;
		rows[edges->items[i].callee]->callers.count++;
	}
	if (!make_room(edges->listing, edges->count))
		return false;
	for (size_t i = 0; i < edges->count; i++) {
		struct pp_row *caller = rows[edges->items[i].caller];
		struct pp_row *callee = rows[edges->items[i].callee];

		add_arc(edges, &caller->callees, callee, i);
		add_arc(edges, &callee->callers, caller, i);
	}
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
