// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Trees of callees or of callers. A row stands for a group of stack nodes. Its children are the
 * nodes one step on, grouped by function; a group below the threshold is followed no further.
 */
#include <stdlib.h>

#include "libpp/views.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

struct item {
	uint32_t application;
	uint32_t symbol;
	uint32_t node;
	uint32_t origin; /* The node whose samples it carries. */
};

struct group {
	struct pp_row *row;
	size_t first;
	size_t count;
};

struct tree {
	struct pp_listing *listing;
	struct pp_stacks stacks;
	bool goes_up;
	const uint64_t *weights; /* Of origins. */
	struct item *items;
	size_t n_items, items_capacity;
	struct group *pending; /* The next to be listed is last. */
	size_t n_pending, pending_capacity;
	struct pp_cell *self, *total; /* Of the group being judged. */
};

static void release_tree(struct tree *tree)
{
	pp_stacks_release(&tree->stacks);
	free(tree->items);
	free(tree->pending);
}

static bool add_item(struct tree *tree, uint32_t application, uint32_t node)
{
	if (!op_reserve(tree->items, tree->items_capacity, tree->n_items + 1))
		return false;
	tree->items[tree->n_items++] =
		(struct item){ application, tree->stacks.nodes[node].symbol, node, node };
	return true;
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	return OP_COMPARE(a->symbol, b->symbol) ?: OP_COMPARE(a->application, b->application);
}

static int compare_groups(const void *a, const void *b, void *listing)
{
	return pp_compare_rows_in_view(listing, ((const struct group *)b)->row,
				       ((const struct group *)a)->row);
}

static void add_up(struct tree *tree, const struct group *group)
{
	const struct pp_profile *profile = tree->listing->profile;

	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct pp_class *class = &profile->classes[c];
		uint64_t self = 0, total = 0, whole = tree->stacks.wholes[c];

		for (size_t i = group->first; i < group->first + group->count; i++) {
			const struct item *item = &tree->items[i];
			size_t at = item->origin * profile->n_classes + c;

			total = pp_class_combine(class, total, tree->weights[at]);
			if (item->node == item->origin)
				self = pp_class_combine(class, self, tree->stacks.self[at]);
		}
		tree->self[c] = (struct pp_cell){ self, whole, pp_class_count(class, self) };
		tree->total[c] = (struct pp_cell){ total, whole, pp_class_count(class, total) };
	}
}

static bool add_group(struct tree *tree, struct group group, uint32_t depth)
{
	struct pp_listing *listing = tree->listing;
	const struct item *item = &tree->items[group.first];

	add_up(tree, &group);
	if (!pp_reaches_threshold(listing, &(struct pp_figures){ .now = tree->total }))
		return true;
	group.row = pp_new_row(listing, &listing->all, item->application,
			       listing->profile->symbols[item->symbol]);
	if (!group.row || !op_reserve(tree->pending, tree->pending_capacity, tree->n_pending + 1))
		return false;
	group.row->depth = depth;
	group.row->total.now = op_take(tree->total);
	tree->total = group.row->self.now;
	group.row->self.now = op_take(tree->self);
	tree->self = pp_new_cells(listing);
	tree->pending[tree->n_pending++] = group;
	return tree->self;
}

static bool add_groups(struct tree *tree, size_t first, size_t end, uint32_t depth)
{
	size_t n_before = tree->n_pending, next = first + 1;

	if (first == end)
		return true;
	while (next < end && !compare_items(&tree->items[first], &tree->items[next]))
		next++;
	if (next < end)
		op_sort(&tree->items[first], end - first, sizeof(*tree->items), compare_items);
	for (; first < end; first = next) {
		for (next = first + 1;
		     next < end && !compare_items(&tree->items[first], &tree->items[next]);)
			next++;
		if (!add_group(tree, (struct group){ .first = first, .count = next - first },
			       depth))
			return false;
	}
	if (tree->n_pending > n_before)
		qsort_r(&tree->pending[n_before], tree->n_pending - n_before, sizeof(struct group),
			compare_groups, tree->listing);
	return true;
}

static bool step_down(struct tree *tree, const struct group *group)
{
	const struct pp_stack_node *nodes = tree->stacks.nodes;
	size_t first = tree->n_items;

	for (size_t i = group->first; i < group->first + group->count; i++)
		for (uint32_t at = nodes[tree->items[i].node].first_child; at;
		     at = nodes[at].next_sibling)
			if (!add_item(tree, tree->items[i].application, at))
				return false;
	return add_groups(tree, first, tree->n_items, group->row->depth + 1);
}

/* In place, or deep stacks would take memory for each of their frames. */
static bool step_up(struct tree *tree, const struct group *group)
{
	const struct pp_stack_node *nodes = tree->stacks.nodes;
	size_t end = group->first;

	for (size_t i = group->first; i < group->first + group->count; i++) {
		struct item item = tree->items[i];

		item.node = nodes[item.node].parent;
		item.symbol = nodes[item.node].symbol;
		if (nodes[item.node].parent)
			tree->items[end++] = item;
	}
	return add_groups(tree, group->first, end, group->row->depth + 1);
}

static bool has_samples(const struct tree *tree, uint32_t node)
{
	size_t width = tree->listing->profile->n_classes;

	for (size_t c = 0; c < width; c++)
		if (tree->stacks.self[node * width + c])
			return true;
	return false;
}

/* The outermost calls of the functions in focus, or else the programs, or the sampled functions. */
static bool add_roots(struct tree *tree)
{
	struct pp_profile *profile = tree->listing->profile;
	const struct op_strings *focus = &tree->listing->view->focus;
	const struct pp_stacks *stacks = &tree->stacks;
	OP_SCOPED(op_drop_memory)
	uint32_t *applications = calloc(stacks->n_nodes, sizeof(uint32_t));
	OP_SCOPED(op_drop_memory) bool *in_focus = calloc(stacks->n_nodes, sizeof(*in_focus));

	if (!applications || !in_focus)
		return false;
	for (uint32_t i = 1; i < stacks->n_nodes; i++) {
		const struct pp_stack_node *node = &stacks->nodes[i];
		bool is_root = tree->goes_up ? has_samples(tree, i) : !node->parent;

		applications[i] = node->parent ? applications[node->parent] : node->application;
		if (focus->count) {
			is_root =
				node->parent && !in_focus[node->parent] &&
				pp_symbol_is_among(profile, profile->symbols[node->symbol], focus);
			in_focus[i] = is_root || in_focus[node->parent];
		}
		if (is_root && !add_item(tree, applications[i], i))
			return false;
	}
	tree->weights = tree->goes_up && !focus->count ? stacks->self : stacks->total;
	return add_groups(tree, 0, tree->n_items, 0);
}

bool pp_add_tree(struct pp_listing *listing, struct op_error *err)
{
	OP_SCOPED(release_tree) struct tree tree = { .listing = listing };
	const struct pp_stack_options options = { .filter = &listing->view->filter };

	if (!pp_profile_need_stacks(listing->profile, "--tree", err) ||
	    !pp_stacks_build(&tree.stacks, listing->profile, &options, err))
		return false;
	tree.goes_up = listing->view->layout == PP_LAYOUT_CALLERS_TREE;
	tree.self = pp_new_cells(listing);
	tree.total = pp_new_cells(listing);
	if (!tree.self || !tree.total || !add_roots(&tree))
		return op_fail_memory(err);
	while (tree.n_pending) {
		struct group group = tree.pending[--tree.n_pending];

		if (!pp_rows_add(&listing->rows, group.row) ||
		    !(tree.goes_up ? step_up : step_down)(&tree, &group))
			return op_fail_memory(err);
	}
	return true;
}
