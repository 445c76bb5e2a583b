// SPDX-License-Identifier: GPL-2.0-or-later
/* Arcs and inclusive totals. However often a stack has a function or an arc, it counts once. */
#include <string.h>

#include "libpp/views.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

#define NO_EDGE UINT32_MAX

struct edge {
	uint32_t caller; /* Rows. */
	uint32_t callee;
	uint32_t site;
	bool is_on_path;
};

/* A node on the path from the root, and whether it is the first there of its row and its edge. */
struct step {
	uint32_t row;
	uint32_t node;
	uint32_t first_of_edge;
	bool is_first_of_row;
};

struct function {
	uint32_t row;
	uint32_t program; /* The node under which that is its row. */
	bool is_on_path;
};

struct walk {
	struct pp_listing *listing;
	struct op_map *rows;
	struct pp_stacks stacks;
	struct function *functions; /* By symbol. */
	struct step *path;
	size_t depth, path_capacity;
	struct edge *edges;
	uint64_t *values; /* For each edge, one for each class. */
	size_t n_edges, edges_capacity, values_capacity;
	struct op_map edge_index;
};

static void release_walk(struct walk *walk)
{
	pp_stacks_release(&walk->stacks);
	free(walk->functions);
	free(walk->path);
	free(walk->edges);
	free(walk->values);
	op_map_release(&walk->edge_index);
}

static uint32_t find_edge(struct walk *walk, uint32_t caller, uint32_t callee, uint32_t site)
{
	uint64_t key = ((uint64_t)caller << 32 | callee) + op_hash_mix(0, site);
	struct op_map_probe probe = op_map_probe(&walk->edge_index, key);
	size_t width = walk->listing->profile->n_classes, count = walk->n_edges;

	for (uintptr_t found; (found = op_map_next(&probe));)
		if (!walk->listing->view->details || walk->edges[found - 1].site == site)
			return found - 1;
	if (!op_reserve(walk->edges, walk->edges_capacity, count + 1) ||
	    !op_reserve(walk->values, walk->values_capacity, (count + 1) * width) ||
	    !op_map_add(&walk->edge_index, key, count + 1))
		return NO_EDGE;
	walk->edges[count] = (struct edge){ caller, callee, .site = site };
	memset(&walk->values[count * width], 0, width * sizeof(*walk->values));
	return walk->n_edges++;
}

static bool enter_edge(struct walk *walk, struct step *step, const uint64_t *totals)
{
	const struct pp_profile *profile = walk->listing->profile;
	uint32_t edge =
		find_edge(walk, step[-1].row, step->row, walk->stacks.nodes[step->node].site);
	uint64_t *values;

	if (edge == NO_EDGE || walk->edges[edge].is_on_path)
		return edge != NO_EDGE;
	walk->edges[edge].is_on_path = true;
	step->first_of_edge = edge;
	values = &walk->values[edge * profile->n_classes];
	for (size_t c = 0; c < profile->n_classes; c++)
		values[c] = pp_class_combine(&profile->classes[c], values[c], totals[c]);
	return true;
}

static bool add_total(struct pp_listing *listing, struct pp_row *row, const uint64_t *totals)
{
	const struct pp_profile *profile = listing->profile;
	struct pp_cell *cells = row->total.now = row->total.now ?: pp_new_cells(listing);

	for (size_t c = 0; cells && c < profile->n_classes; c++)
		cells[c].value = pp_class_combine(&profile->classes[c], cells[c].value, totals[c]);
	return cells;
}

static bool enter(struct walk *walk, uint32_t program, uint32_t node)
{
	struct pp_listing *listing = walk->listing;
	const struct pp_profile *profile = listing->profile;
	const struct pp_stack_node *nodes = walk->stacks.nodes;
	const uint64_t *totals = &walk->stacks.total[node * profile->n_classes];
	struct function *function = &walk->functions[nodes[node].symbol];
	struct step *step;

	if (function->program != program) {
		struct pp_row *row = pp_find_row(listing, walk->rows, nodes[program].application,
						 profile->symbols[nodes[node].symbol]);

		if (!row)
			return false;
		*function = (struct function){ row->index, .program = program };
	}
	if (!op_reserve(walk->path, walk->path_capacity, walk->depth + 1))
		return false;
	step = &walk->path[walk->depth++];
	*step = (struct step){ function->row, node, NO_EDGE, !function->is_on_path };
	function->is_on_path = true;
	if (listing->view->inclusive && step->is_first_of_row &&
	    !add_total(listing, listing->all.items[step->row], totals))
		return false;
	return walk->depth == 1 || listing->view->layout != PP_LAYOUT_CALLGRAPH ||
	       enter_edge(walk, step, totals);
}

/* Returns the next sibling of the node that it left. */
static uint32_t leave(struct walk *walk)
{
	const struct step *step = &walk->path[--walk->depth];
	const struct pp_stack_node *node = &walk->stacks.nodes[step->node];

	if (step->is_first_of_row)
		walk->functions[node->symbol].is_on_path = false;
	if (step->first_of_edge != NO_EDGE)
		walk->edges[step->first_of_edge].is_on_path = false;
	return node->next_sibling;
}

static bool walk_stacks(struct walk *walk)
{
	const struct pp_stack_node *nodes = walk->stacks.nodes;

	for (uint32_t top = nodes[0].first_child; top; top = nodes[top].next_sibling) {
		for (uint32_t node = nodes[top].first_child; node;) {
			if (!enter(walk, top, node))
				return false;
			node = nodes[node].first_child;
			while (!node && walk->depth)
				node = leave(walk);
		}
	}
	return true;
}

static bool add_stored_arcs(struct walk *walk)
{
	struct pp_listing *listing = walk->listing;
	const struct pp_profile *profile = listing->profile;

	for (size_t i = 0; i < profile->n_arcs; i++) {
		const struct pp_entry *arc = &profile->arcs[i];
		const struct pp_context *context = &profile->contexts[arc->context];
		const struct pp_frame *from =
			pp_place_frame(profile, profile->nodes[arc->caller].place);
		const struct pp_frame *to =
			&profile->frames[profile->places[arc->place].first_frame];
		struct pp_row *caller, *callee;
		uint32_t edge;

		if (!(profile->options.wants & PP_WANT_SYMBOLS) && from->symbol == to->symbol)
			continue;
		caller = pp_find_row(listing, walk->rows, context->application, from->symbol);
		callee = pp_find_row(listing, walk->rows, context->application, to->symbol);
		if (!caller || !callee)
			return false;
		edge = find_edge(walk, caller->index, callee->index,
				 listing->view->details ? from - profile->frames : PP_NO_SITE);
		if (edge == NO_EDGE)
			return false;
		walk->values[edge * profile->n_classes + context->class_index] +=
			profile->values[arc->first_value];
	}
	return true;
}

/* @arcs has counted what it will hold; its cells lie in one block, so that few are allocated. */
static bool make_room(struct pp_listing *listing, struct pp_arcs *arcs)
{
	size_t width = listing->profile->n_classes;
	struct pp_cell *cells =
		op_arena_array(&listing->arena, arcs->count * width, sizeof(*cells));

	arcs->items = op_arena_array(&listing->arena, arcs->count, sizeof(*arcs->items));
	if (arcs->count && (!cells || !arcs->items))
		return false;
	for (size_t i = 0; i < arcs->count; i++)
		arcs->items[i].figures.now = &cells[i * width];
	arcs->count = 0;
	return true;
}

static void add_arc(struct walk *walk, struct pp_arcs *arcs, struct pp_row *other, size_t edge)
{
	const struct pp_profile *profile = walk->listing->profile;
	struct pp_arc *arc = &arcs->items[arcs->count++];
	uint32_t site = walk->edges[edge].site;

	arc->row = other;
	arc->site = site == PP_NO_SITE ? NULL : &profile->frames[site];
	for (size_t c = 0; c < profile->n_classes; c++) {
		struct pp_cell *cell = &arc->figures.now[c];

		cell->value = walk->values[edge * profile->n_classes + c];
		cell->count = pp_class_count(&profile->classes[c], cell->value);
	}
}

static bool hand_out_edges(struct walk *walk)
{
	struct pp_listing *listing = walk->listing;
	struct pp_row **rows = listing->all.items;

	for (size_t i = 0; i < walk->n_edges; i++) {
		rows[walk->edges[i].caller]->callees.count++;
		rows[walk->edges[i].callee]->callers.count++;
	}
	for (size_t i = 0; i < listing->all.count; i++) {
		struct pp_arcs *callees = &rows[i]->callees;

		callees->count++;
		if (!make_room(listing, &rows[i]->callers) || !make_room(listing, callees))
			return false;
		callees->items[callees->count].row = rows[i];
		callees->items[callees->count++].is_self = true;
	}
	for (size_t i = 0; i < walk->n_edges; i++) {
		struct pp_row *caller = rows[walk->edges[i].caller];
		struct pp_row *callee = rows[walk->edges[i].callee];

		add_arc(walk, &caller->callees, callee, i);
		add_arc(walk, &callee->callers, caller, i);
	}
	return true;
}

bool pp_add_calls(struct pp_listing *listing, struct op_map *index, struct op_error *err)
{
	OP_SCOPED(release_walk) struct walk walk = { .listing = listing, .rows = index };
	struct pp_profile *profile = listing->profile;
	bool has_arcs = listing->view->layout == PP_LAYOUT_CALLGRAPH;
	const struct pp_stack_options options = { .sites = has_arcs && listing->view->details };

	if (listing->view->inclusive && !pp_profile_need_stacks(profile, "--inclusive", err))
		return false;
	if (!pp_stacks_build(&walk.stacks, profile, &options, err))
		return false;
	walk.functions = calloc(profile->n_symbols, sizeof(*walk.functions));
	if (!walk.functions || !walk_stacks(&walk) ||
	    (!listing->view->inclusive && !add_stored_arcs(&walk)))
		return op_fail_memory(err);
	pp_stacks_release(&walk.stacks);
	op_map_release(&walk.edge_index);
	return !has_arcs || hand_out_edges(&walk) || op_fail_memory(err);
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
