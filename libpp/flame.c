// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/flame.h"

#include <string.h>

#include "libpp/format.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* For want of memory. */
#define NO_NODE UINT32_MAX

struct builder {
	struct pp_flame *flame;
	const struct pp_flame_options *options;
	size_t spots_capacity, nodes_capacity;
	struct op_map spot_index;
	struct op_map node_index;
	uint32_t *class_metrics;
};

/* The node that called one of the stacks' nodes, when that was last seen under the node @top. */
struct memo {
	uint32_t top;
	uint32_t caller;
};

/* What one profile adds. */
struct side {
	struct builder *builder;
	enum pp_side which;
	struct pp_profile *profile;
	size_t first_context;
	bool has_lines;
	struct pp_stacks stacks;
	uint32_t *programs; /* For each of the stacks' nodes, that of its program. */
	struct memo *memos;
	uint32_t *frame_spots; /* 0 before it is used. */
	uint32_t *path;
	size_t path_capacity;
};

static void release_builder(struct builder *builder)
{
	op_map_release(&builder->spot_index);
	op_map_release(&builder->node_index);
	free(builder->class_metrics);
}

static void release_side(struct side *side)
{
	pp_stacks_release(&side->stacks);
	free(side->programs);
	free(side->memos);
	free(side->frame_spots);
	free(side->path);
}

/* Returns 0 for want of memory, or if that is the spot's function. */
static uint32_t find_spot(struct builder *builder, struct pp_spot spot)
{
	struct pp_flame *flame = builder->flame;
	uint64_t key =
		((uint64_t)spot.function << 32 | spot.line) + op_hash_mix(0, (uintptr_t)spot.file);
	struct op_map_probe probe = op_map_probe(&builder->spot_index, key);

	for (uintptr_t found; (found = op_map_next(&probe));)
		if (flame->spots[found].file == spot.file)
			return found;
	if (!spot.function ||
	    !op_reserve(flame->spots, builder->spots_capacity, flame->n_spots + 1) ||
	    !op_map_add(&builder->spot_index, key, flame->n_spots))
		return 0;
	flame->spots[flame->n_spots] = spot;
	return flame->n_spots++;
}

/* @site is a frame of the function at @node of the stacks, or PP_NO_SITE. */
static uint32_t spot_in(struct side *side, uint32_t node, uint32_t site)
{
	struct pp_flame *flame = side->builder->flame;
	struct pp_symbol *symbol = side->profile->symbols[side->stacks.nodes[node].symbol];
	const struct pp_frame *frame;
	struct pp_spot spot = { 0 };

	if (site != PP_NO_SITE && side->frame_spots[site])
		return side->frame_spots[site];
	spot.function = pp_function_of_symbol(&flame->functions, side->which, symbol);
	if (site == PP_NO_SITE)
		return find_spot(side->builder, spot);
	frame = &side->profile->frames[site];
	if (side->has_lines && frame->file) {
		spot.line = frame->line;
		spot.file = pp_source_files_get(&flame->sources, symbol->image, frame->file);
		if (!spot.file)
			return 0;
	}
	return side->frame_spots[site] = find_spot(side->builder, spot);
}

/* Passes on a want of memory in either argument. */
static uint32_t child_at(struct builder *builder, uint32_t parent, uint32_t spot)
{
	struct pp_flame *flame = builder->flame;
	uint64_t key = (uint64_t)parent << 32 | spot;
	uint32_t found;

	if (parent == NO_NODE || !spot)
		return NO_NODE;
	/*
	 * Until the nodes are ordered, @end is the first child. Most have no other to put in a map.
	 */
	found = flame->nodes[parent].end;
	if (found && flame->nodes[found].spot != spot)
		found = op_map_get(&builder->node_index, key);
	if (found)
		return found;
	if (!op_reserve(flame->nodes, builder->nodes_capacity, flame->n_nodes + 1))
		return NO_NODE;
	if (!flame->nodes[parent].end)
		flame->nodes[parent].end = flame->n_nodes;
	else if (!op_map_add(&builder->node_index, key, flame->n_nodes))
		return NO_NODE;
	flame->nodes[flame->n_nodes] = (struct pp_flame_node){ parent, .spot = spot };
	return flame->n_nodes++;
}

static uint32_t add_group(struct builder *builder, uint32_t parent, uint32_t function)
{
	return child_at(builder, parent,
			find_spot(builder, (struct pp_spot){ .function = function }));
}

/* The program of the stacks' @node, and after it the labels that were asked for. */
static uint32_t add_groups(struct side *side, uint32_t parent, uint32_t node,
			   const struct pp_class *class)
{
	struct builder *builder = side->builder;
	struct pp_functions *functions = &builder->flame->functions;
	const struct pp_symbol *program =
		side->profile->symbols[side->stacks.nodes[side->programs[node]].symbol];
	const char *const labels[] = { class->labels.cgroup, class->labels.comm };

	parent = add_group(builder, parent,
			   pp_function_of_program(functions, side->which, program->image));
	for (size_t i = 0; i < OP_COUNT(labels); i++)
		if (*labels[i])
			parent = add_group(builder, parent,
					   pp_function_of_label(functions, labels[i]));
	return parent;
}

/* The node for the callers of the stacks' @node. */
static uint32_t add_callers(struct side *side, uint32_t top, uint32_t node)
{
	const struct pp_stack_node *nodes = side->stacks.nodes;
	size_t depth = 0;
	uint32_t at = top;

	for (; nodes[node].parent != side->programs[node]; node = nodes[node].parent) {
		if (side->memos[node].top == top) {
			at = side->memos[node].caller;
			break;
		}
		if (!op_reserve(side->path, side->path_capacity, depth + 1))
			return NO_NODE;
		side->path[depth++] = node;
	}
	while (depth--) {
		node = side->path[depth];
		at = child_at(side->builder, at,
			      spot_in(side, nodes[node].parent, nodes[node].site));
		side->memos[node] = (struct memo){ top, at };
	}
	return at;
}

static uint32_t add_stack(struct side *side, const struct pp_entry *entry, uint32_t node)
{
	const struct pp_stack_node *nodes = side->stacks.nodes;
	const struct pp_class *class = pp_entry_class(side->profile, entry);
	uint32_t site = pp_place_frame(side->profile, entry->place) - side->profile->frames;
	uint32_t at = 0;

	if (!side->builder->options->inverted) {
		at = add_callers(side, add_groups(side, 0, node, class), node);
		return child_at(side->builder, at, spot_in(side, node, site));
	}
	for (; node != side->programs[node]; node = nodes[node].parent) {
		at = child_at(side->builder, at, spot_in(side, node, site));
		site = nodes[node].site;
	}
	return add_groups(side, at, node, class);
}

static bool add_rows(struct side *side)
{
	struct pp_flame *flame = side->builder->flame;
	const struct pp_profile *profile = side->profile;

	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		struct pp_flame_row row = { side->stacks.entry_nodes[i],
					    side->first_context + entry->context,
					    &profile->values[entry->first_value] };
		struct pp_class *class =
			&flame->metrics[flame->contexts[row.context].metric].sides[side->which];

		if (row.node) {
			row.node = add_stack(side, entry, row.node);
			if (row.node == NO_NODE)
				return false;
			flame->rows[flame->n_rows++] = row;
			continue;
		}
		for (size_t c = 0; c < class->metric.n_columns; c++)
			if (class->metric.columns[c].merge != ODB_MERGE_MAX)
				class->totals[c] -= row.values[c];
	}
	return true;
}

/* Not one inlined there: no arc would lead to that. */
static struct pp_symbol *function_at(const struct pp_profile *profile, uint32_t place)
{
	return profile->frames[profile->places[place].first_frame].symbol;
}

static bool add_arcs(struct side *side)
{
	struct pp_flame *flame = side->builder->flame;
	const struct pp_profile *profile = side->profile;

	for (size_t i = 0; i < profile->n_arcs; i++) {
		const struct pp_entry *stored = &profile->arcs[i];
		struct pp_symbol *from = function_at(profile, profile->nodes[stored->caller].place);
		struct pp_symbol *to = function_at(profile, stored->place);
		struct pp_flame_arc arc = { .context = side->first_context + stored->context,
					    .value = profile->values[stored->first_value] };

		if (!(profile->options.wants & PP_WANT_SYMBOLS) && from == to)
			continue;
		arc.caller = pp_function_of_symbol(&flame->functions, side->which, from);
		arc.callee = pp_function_of_symbol(&flame->functions, side->which, to);
		if (!arc.caller || !arc.callee)
			return false;
		flame->arcs[flame->n_arcs++] = arc;
	}
	return true;
}

static bool add_contexts(struct side *side)
{
	struct pp_flame *flame = side->builder->flame;

	for (size_t i = 0; i < side->profile->n_contexts; i++) {
		const struct pp_context *recorded = &side->profile->contexts[i];
		struct pp_flame_context *context = &flame->contexts[flame->n_contexts++];

		*context = (struct pp_flame_context){
			recorded, side->which,
			.metric = side->builder->class_metrics[recorded->class_index]
		};
		if (!recorded->program)
			continue;
		context->program = pp_function_of_program(&flame->functions, side->which,
							  side->profile->images[recorded->program]);
		if (!context->program)
			return false;
	}
	return true;
}

static bool add_side(struct builder *builder, enum pp_side which, struct pp_profile *profile,
		     struct op_error *err)
{
	OP_SCOPED(release_side)
	struct side side = { builder, which, profile, builder->flame->n_contexts,
			     .has_lines = builder->options->lines && which == PP_SIDE_NEW &&
					  (profile->options.wants & PP_WANT_SYMBOLS) };
	const struct pp_stack_options options = { &builder->flame->report->view->filter,
						  .sites = side.has_lines };

	if (!pp_stacks_build(&side.stacks, profile, &options, err))
		return false;
	side.programs = calloc(side.stacks.n_nodes, sizeof(*side.programs));
	side.memos = calloc(side.stacks.n_nodes, sizeof(*side.memos));
	side.frame_spots = calloc(profile->n_frames, sizeof(*side.frame_spots));
	if (!side.programs || !side.memos || !side.frame_spots)
		return op_fail_memory(err);
	for (size_t i = 1; i < side.stacks.n_nodes; i++)
		side.programs[i] = side.programs[side.stacks.nodes[i].parent] ?: i;
	return (add_contexts(&side) && add_rows(&side) && add_arcs(&side)) || op_fail_memory(err);
}

static void pool_class(struct pp_class *pool, const struct pp_class *class)
{
	double weight = (double)pool->totals[0] + (double)class->totals[0];
	double count;

	if (!pool->metric.name) {
		*pool = *class;
		return;
	}
	count = (double)pool->totals[0] / pool->period + (double)class->totals[0] / class->period;
	if (class->is_sampled && count > 0)
		pool->period = weight / count;
	for (size_t c = 0; c < class->metric.n_columns; c++)
		pool->totals[c] = pp_combine(class->metric.columns[c].merge, pool->totals[c],
					     class->totals[c]);
	pool->n_stacks += class->n_stacks;
	pool->n_truncated += class->n_truncated;
}

/* The classes of the two sides correspond one to one. */
static bool add_metrics(struct builder *builder, struct op_error *err)
{
	struct pp_flame *flame = builder->flame;
	const struct pp_profile *profile = flame->report->profile, *old = flame->report->old;

	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct pp_class *class = &profile->classes[c];
		struct pp_flame_metric *metric = flame->metrics;

		while (metric < flame->metrics + flame->n_metrics &&
		       !pp_is_same_metric(&metric->sides[PP_SIDE_NEW].metric, &class->metric))
			metric++;
		builder->class_metrics[c] = metric - flame->metrics;
		if (builder->class_metrics[c] == flame->n_metrics)
			flame->n_metrics++;
		pool_class(&metric->sides[PP_SIDE_NEW], class);
		if (!old)
			continue;
		if (old->classes[c].metric.n_columns != class->metric.n_columns)
			return op_fail(
				err, OP_ERR_INVALID,
				"the two sides have different columns of %s; compare them with -l",
				class->metric.name);
		pool_class(&metric->sides[PP_SIDE_OLD], &old->classes[c]);
	}
	return true;
}

static int compare_rows(const void *left, const void *right)
{
	const struct pp_flame_row *a = left, *b = right;

	return OP_COMPARE(a->node, b->node) ?: OP_COMPARE(a->context, b->context);
}

/* Renumbers the nodes so that each is followed by its descendants. */
static bool order_nodes(struct pp_flame *flame)
{
	OP_SCOPED(op_drop_memory) uint32_t *moved_to = calloc(flame->n_nodes, sizeof(*moved_to));
	OP_SCOPED(op_drop_memory)
	struct pp_flame_node *ordered = calloc(flame->n_nodes, sizeof(*ordered));
	struct pp_flame_node *nodes = flame->nodes;

	if (!moved_to || !ordered)
		return false;
	/* Until a node has moved, its entry is the number of its descendants. */
	for (size_t i = flame->n_nodes; --i;)
		moved_to[nodes[i].parent] += moved_to[i] + 1;
	moved_to[0] = 0;
	ordered[0].end = 1;
	for (size_t i = 1; i < flame->n_nodes; i++) {
		uint32_t parent = moved_to[nodes[i].parent], at = ordered[parent].end;

		ordered[parent].end += moved_to[i] + 1;
		ordered[at] = (struct pp_flame_node){ parent, nodes[i].spot, at + 1 };
		moved_to[i] = at;
	}
	for (size_t i = 0; i < flame->n_rows; i++)
		flame->rows[i].node = moved_to[flame->rows[i].node];
	op_sort(flame->rows, flame->n_rows, sizeof(*flame->rows), compare_rows);
	flame->nodes = ordered;
	ordered = nodes;
	return true;
}

static bool make_room(struct builder *builder)
{
	static const struct pp_profile nothing;
	struct pp_flame *flame = builder->flame;
	const struct pp_profile *now = flame->report->profile,
				*old = flame->report->old ?: &nothing;

	flame->rows = calloc(now->n_entries + old->n_entries + 1, sizeof(*flame->rows));
	flame->arcs = calloc(now->n_arcs + old->n_arcs + 1, sizeof(*flame->arcs));
	flame->contexts = calloc(now->n_contexts + old->n_contexts, sizeof(*flame->contexts));
	flame->metrics = calloc(now->n_classes, sizeof(*flame->metrics));
	builder->class_metrics = calloc(now->n_classes, sizeof(*builder->class_metrics));
	if (!flame->rows || !flame->arcs || !flame->contexts || !flame->metrics ||
	    !builder->class_metrics || !op_reserve(flame->spots, builder->spots_capacity, 1) ||
	    !op_reserve(flame->nodes, builder->nodes_capacity, 1))
		return false;
	flame->spots[flame->n_spots++] = (struct pp_spot){ 0 };
	flame->nodes[flame->n_nodes++] = (struct pp_flame_node){ 0 };
	return true;
}

bool pp_flame_build(struct pp_flame *flame, const struct pp_report *report,
		    const struct pp_flame_options *options, struct op_error *err)
{
	OP_SCOPED(release_builder) struct builder builder = { flame, .options = options };

	flame->report = report;
	flame->sources = (struct pp_source_files){ report->profile, .dirs = report->source_dirs };
	if (!pp_functions_start(&flame->functions, report, err))
		return false;
	if (!make_room(&builder))
		return op_fail_memory(err);
	if (!add_metrics(&builder, err) || !add_side(&builder, PP_SIDE_NEW, report->profile, err) ||
	    (report->old && !add_side(&builder, PP_SIDE_OLD, report->old, err)))
		return false;
	if (!flame->n_rows)
		pp_filter_explain(&report->view->filter, report->profile);
	op_map_release(&builder.node_index);
	return order_nodes(flame) || op_fail_memory(err);
}

void pp_flame_release(struct pp_flame *flame)
{
	pp_functions_release(&flame->functions);
	pp_source_files_release(&flame->sources);
	free(flame->spots);
	free(flame->nodes);
	free(flame->rows);
	free(flame->arcs);
	free(flame->contexts);
	free(flame->metrics);
}

void pp_flame_add_up(const struct pp_flame *flame, enum pp_side side, size_t metric, size_t column,
		     uint64_t *totals)
{
	enum odb_merge merge = flame->metrics[metric].sides[side].metric.columns[column].merge;

	for (const struct pp_flame_row *row = flame->rows; row < flame->rows + flame->n_rows; row++)
		if (flame->contexts[row->context].metric == metric &&
		    flame->contexts[row->context].side == side)
			totals[row->node] =
				pp_combine(merge, totals[row->node], row->values[column]);
	for (size_t i = flame->n_nodes; --i;) {
		uint64_t *above = &totals[flame->nodes[i].parent];

		*above = pp_combine(merge, *above, totals[i]);
	}
}

const char *pp_flame_caveat(const struct pp_profile *profile)
{
	switch (pp_profile_shape(profile)) {
	case ODB_SHAPE_ARCS:
		return "this session holds only arcs from caller to callee, as OProfile recorded "
		       "them, so the flame graph is flat and there are no totals";
	case ODB_SHAPE_FLAT:
		return "this session has no call stacks, so the flame graph is flat; record again "
		       "without --no-callgraph";
	default:
		return NULL;
	}
}

void pp_flame_add_title(struct op_buffer *out, const struct pp_flame *flame)
{
	const struct odb_origin *origin = &flame->report->profile->origin;

	if (!*origin->command)
		op_buffer_add_text(out, *origin->host ? "Profile of " : "Profile");
	pp_add_escaped(out, *origin->command ? origin->command : origin->host, 0);
}
