// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/costs.h"

#include <assert.h>
#include <string.h>
#include <strings.h>

#include "libutil/array.h"
#include "libutil/scoped.h"

#define CALLS_NAME "calls"

struct step {
	const struct pp_frame *frame;
	uint32_t node;
};

/* Visits the profile's nodes depth first, and each node's entries with it. */
struct walk {
	struct pp_costs *costs;
	const struct pp_export *export;
	const struct pp_profile *profile;
	size_t width;
	size_t calls_series; /* That which counts calls, or @width. */
	struct pp_frame truncated;
	uint64_t *totals;    /* For each node in turn. */
	bool *is_used;	     /* By node. */
	uint64_t *values;    /* Of the entry in hand. */
	uint32_t *n_on_path; /* By symbol. */
	struct step *path;
	size_t depth, path_capacity;
};

static void release_walk(struct walk *walk)
{
	free(walk->totals);
	free(walk->is_used);
	free(walk->values);
	free(walk->n_on_path);
	free(walk->path);
}

static struct pp_cost *find_cost(struct walk *walk, uint32_t function, const char *file,
				 uint32_t line, uint32_t callee)
{
	struct pp_costs *costs = walk->costs;
	uint64_t hash =
		op_hash_mix(op_hash_mix((uintptr_t)file, line), (uint64_t)function << 32 | callee);
	struct op_map_probe probe = op_map_probe(&costs->index, hash);
	struct pp_cost *cost;

	while ((cost = op_map_next_pointer(&probe)))
		if (cost->function == function && cost->callee == callee && cost->file == file &&
		    cost->line == line)
			return cost;
	cost = op_arena_array(&costs->arena, 1, sizeof(*cost) + walk->width * sizeof(uint64_t));
	if (!cost || !op_reserve(costs->items, costs->capacity, costs->count + 1) ||
	    !op_map_add(&costs->index, hash, (uintptr_t)cost))
		return NULL;
	*cost = (struct pp_cost){ function, callee, file, .line = line };
	return costs->items[costs->count++] = cost;
}

static struct pp_cost *cost_at(struct walk *walk, const struct pp_frame *frame, uint32_t callee)
{
	return find_cost(walk, frame->symbol->index, frame->file, frame->line, callee);
}

static void add_values(const struct walk *walk, uint64_t *to, const uint64_t *values)
{
	for (size_t i = 0; i < walk->width; i++)
		to[i] += values[i];
}

/* A count of calls is that of the stack's last; a sample says that all of them were under way. */
static uint64_t calls_in(const struct walk *walk, const uint64_t *values, bool is_last)
{
	if (walk->calls_series < walk->width)
		return is_last ? values[walk->calls_series] : 0;
	return walk->export->series->is_samples ? values[0] : 0;
}

static bool push(struct walk *walk, struct step step, const uint64_t *values, bool is_last)
{
	uint32_t symbol = step.frame->symbol->index;
	const struct pp_frame *caller = walk->depth ? walk->path[walk->depth - 1].frame : NULL;

	/* Between images, calls within one are of no interest. */
	if (caller &&
	    (caller->symbol->index != symbol || (walk->profile->options.wants & PP_WANT_SYMBOLS))) {
		struct pp_cost *call = cost_at(walk, caller, symbol);

		if (!call)
			return false;
		call->n_calls += calls_in(walk, values, is_last);
		if (!walk->n_on_path[symbol])
			add_values(walk, call->values, values);
	}
	if (!op_reserve(walk->path, walk->path_capacity, walk->depth + 1))
		return false;
	walk->path[walk->depth++] = step;
	walk->n_on_path[symbol]++;
	return true;
}

static void return_to(struct walk *walk, uint32_t node)
{
	while (walk->depth && walk->path[walk->depth - 1].node != node)
		walk->n_on_path[walk->path[--walk->depth].frame->symbol->index]--;
}

/* A @node of ODB_NODE_ROOT, which has no frames of its own, stands for an entry. */
static bool enter(struct walk *walk, uint32_t index, uint32_t node, const uint64_t *values)
{
	const struct pp_place *place = &walk->profile->places[index];

	for (size_t i = 0; i < place->n_frames; i++) {
		struct step step = { &walk->profile->frames[place->first_frame + i], node };

		if (!push(walk, step, values, !i && node == ODB_NODE_ROOT))
			return false;
	}
	return true;
}

static bool add_entry(struct walk *walk, const struct pp_entry *entry)
{
	const struct pp_profile *profile = walk->profile;
	struct pp_cost *self = cost_at(walk, pp_place_frame(profile, entry->place), PP_NO_CALLEE);
	size_t depth = walk->depth;
	struct pp_cost *start;

	if (!self || !enter(walk, entry->place, ODB_NODE_ROOT, walk->values))
		return false;
	assert(walk->path);
	add_values(walk, self->values, walk->values);
	/* Viewers total a function by its callers, so one that is also a root needs one there. */
	if (pp_entry_class(profile, entry)->metric.shape == ODB_SHAPE_STACKS) {
		uint32_t program = profile->n_symbols + pp_export_program(profile, entry)->index;

		start = find_cost(walk, program, NULL, 0, walk->path->frame->symbol->index);
		if (!start)
			return false;
		start->n_calls += calls_in(walk, walk->values, !depth);
		add_values(walk, start->values, walk->values);
	}
	while (walk->depth > depth)
		walk->n_on_path[walk->path[--walk->depth].frame->symbol->index]--;
	return true;
}

static void add_up_nodes(struct walk *walk)
{
	const struct pp_profile *profile = walk->profile;

	for (size_t i = 0; i < profile->n_entries; i++) {
		uint32_t node = profile->entries[i].caller;

		if (!pp_export_values(walk->export, i, walk->values))
			continue;
		add_values(walk, &walk->totals[node * walk->width], walk->values);
		walk->is_used[node] = true;
	}
	for (size_t i = profile->n_nodes; i-- > ODB_FIRST_NODE;) {
		uint32_t parent = profile->nodes[i].parent;

		add_values(walk, &walk->totals[parent * walk->width],
			   &walk->totals[i * walk->width]);
		walk->is_used[parent] |= walk->is_used[i];
	}
}

static bool visit(struct walk *walk, uint32_t node)
{
	const struct pp_node *stored = &walk->profile->nodes[node];
	const uint64_t *totals = &walk->totals[node * walk->width];

	return_to(walk, stored->parent);
	if (node == ODB_NODE_TRUNCATED)
		return push(walk, (struct step){ &walk->truncated, node }, totals, false);
	return node == ODB_NODE_ROOT || enter(walk, stored->place, node, totals);
}

static bool add_stacks(struct walk *walk)
{
	const struct pp_profile *profile = walk->profile;

	add_up_nodes(walk);
	for (size_t node = 0, at = 0; node < profile->n_nodes; node++) {
		if (walk->is_used[node] && !visit(walk, node))
			return false;
		for (; at < profile->n_entries && profile->entries[at].caller == node; at++)
			if (pp_export_values(walk->export, at, walk->values) &&
			    !add_entry(walk, &profile->entries[at]))
				return false;
	}
	return true;
}

static bool add_arcs(struct walk *walk)
{
	const struct pp_profile *profile = walk->profile;

	for (const struct pp_entry *arc = profile->arcs; arc < profile->arcs + profile->n_arcs;
	     arc++) {
		const struct pp_frame *from =
			pp_place_frame(profile, profile->nodes[arc->caller].place);
		const struct pp_symbol *to =
			profile->frames[profile->places[arc->place].first_frame].symbol;
		struct pp_cost *call = cost_at(walk, from, to->index);

		if (!call)
			return false;
		pp_export_arc_values(walk->export, arc, walk->values);
		call->n_calls += calls_in(walk, walk->values, true);
		if (from->symbol != to)
			add_values(walk, call->values, walk->values);
	}
	return true;
}

static size_t find_calls_series(const struct pp_export *export)
{
	for (size_t i = 0; i < export->n_series; i++) {
		const struct pp_series *series = &export->series[i];
		const struct odb_metric *metric = &series->class->metric;

		if (!series->class->is_sampled &&
		    (!strcasecmp(series->name, CALLS_NAME) ||
		     !strcasecmp(metric->columns[series->column].name, CALLS_NAME)))
			return i;
	}
	return export->n_series;
}

static int compare_costs(const void *left, const void *right)
{
	const struct pp_cost *a = *(struct pp_cost *const *)left;
	const struct pp_cost *b = *(struct pp_cost *const *)right;

	return OP_COMPARE(a->function, b->function) ?: strcmp(a->file ?: "", b->file ?: "") ?:
		       OP_COMPARE(a->line, b->line) ?: OP_COMPARE(b->callee, a->callee);
}

bool pp_costs_build(struct pp_costs *costs, const struct pp_export *export)
{
	const struct pp_profile *profile = export->profile;
	OP_SCOPED(release_walk)
	struct walk walk = { costs,
			     export,
			     profile,
			     export->n_series,
			     find_calls_series(export),
			     .truncated.symbol = profile->truncated };

	walk.totals = calloc(profile->n_nodes, walk.width * sizeof(*walk.totals));
	walk.is_used = calloc(profile->n_nodes, sizeof(*walk.is_used));
	walk.values = calloc(walk.width, sizeof(*walk.values));
	walk.n_on_path = calloc(profile->n_symbols, sizeof(*walk.n_on_path));
	if (!walk.totals || !walk.is_used || !walk.values || !walk.n_on_path ||
	    !add_stacks(&walk) || !add_arcs(&walk))
		return false;
	op_sort(costs->items, costs->count, sizeof(*costs->items), compare_costs);
	return true;
}

void pp_costs_release(struct pp_costs *costs)
{
	free(costs->items);
	op_map_release(&costs->index);
	op_arena_release(&costs->arena);
}
