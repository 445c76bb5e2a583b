// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Arcs and inclusive totals. However often a stack has a function or an arc, it counts once.
 *
 * A path of calls moves from each stack to the next, in one application and class at a time. A call
 * that leaves the path takes along all that was measured while it was there, so no tree is built.
 */
#include "libpp/edges.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

struct call {
	uint32_t symbol;
	uint32_t row;
	uint32_t site;
	uint32_t outer;	       /* What was its function's @innermost before it. */
	bool is_first_of_edge; /* On the path. The outermost call has no edge. */
	uint64_t value;
};

/* One of the profile's nodes that is on the path, and the depth up to its last call. */
struct level {
	uint32_t node;
	uint32_t depth;
};

struct function {
	uint32_t row;
	uint32_t application; /* Under which that is its row, plus one. */
	/* The depth, plus one, of its last call on the path that came by a new edge or by none. */
	uint32_t innermost;
};

struct walk {
	struct pp_listing *listing;
	struct op_map *rows;
	struct pp_edges edges;
	struct function *functions; /* By symbol. */
	uint32_t *plain_symbols;
	uint32_t application, class_index;
	struct call *path;
	size_t depth, path_capacity;
	struct level *levels;
	size_t n_levels, levels_capacity;
	uint32_t *pending; /* Nodes that are to join the path, the outermost last. */
	size_t pending_capacity;
};

static void release_walk(struct walk *walk)
{
	pp_edges_release(&walk->edges);
	free(walk->functions);
	free(walk->plain_symbols);
	free(walk->path);
	free(walk->levels);
	free(walk->pending);
}

static bool find_function(struct walk *walk, uint32_t symbol)
{
	struct pp_row *row = pp_find_row(walk->listing, walk->rows, walk->application,
					 walk->listing->profile->symbols[symbol]);

	if (!row)
		return false;
	walk->functions[symbol] =
		(struct function){ row->index, .application = walk->application + 1 };
	if (walk->listing->view->inclusive && !row->total.now)
		return (row->total.now = pp_new_cells(walk->listing));
	return true;
}

/* Looks at one earlier call for each caller that the function has on the path: mostly at none. */
static bool repeats_edge(const struct walk *walk, const struct call *call)
{
	for (uint32_t at = call->outer; at > 1; at = walk->path[at - 1].outer)
		if (walk->path[at - 2].row == call[-1].row && walk->path[at - 1].site == call->site)
			return true;
	return false;
}

static inline bool enter(struct walk *walk, uint32_t symbol, uint32_t site)
{
	struct function *function = &walk->functions[symbol];
	struct call *call;

	if ((function->application != walk->application + 1 && !find_function(walk, symbol)) ||
	    !op_reserve(walk->path, walk->path_capacity, walk->depth + 1))
		return false;
	call = &walk->path[walk->depth++];
	*call = (struct call){ symbol, function->row, site, .outer = function->innermost };
	if (repeats_edge(walk, call))
		return true;
	call->is_first_of_edge =
		walk->depth > 1 && walk->listing->view->layout == PP_LAYOUT_CALLGRAPH;
	function->innermost = walk->depth;
	return true;
}

static void add_to(const struct walk *walk, uint64_t *sum, uint64_t value)
{
	*sum = pp_class_combine(&walk->listing->profile->classes[walk->class_index], *sum, value);
}

static inline bool add_to_edge(struct walk *walk, const struct call *call, uint64_t value)
{
	return !call->is_first_of_edge ||
	       pp_edges_add(&walk->edges,
			    (struct pp_edge_term){ call[-1].row, call->row, call->site,
						   walk->class_index, value });
}

static bool leave_to(struct walk *walk, size_t depth)
{
	const struct pp_listing *listing = walk->listing;

	while (walk->depth > depth) {
		struct call *call = &walk->path[--walk->depth];

		walk->functions[call->symbol].innermost = call->outer;
		if (!call->outer && listing->view->inclusive)
			add_to(walk,
			       &listing->all.items[call->row]->total.now[walk->class_index].value,
			       call->value);
		if (walk->depth)
			add_to(walk, &call[-1].value, call->value);
		if (!add_to_edge(walk, call, call->value))
			return false;
	}
	return true;
}

static bool enter_frames(struct walk *walk, const struct pp_place *place)
{
	const struct pp_profile *profile = walk->listing->profile;

	for (size_t f = 0; f < place->n_frames; f++) {
		const uint32_t symbol = profile->frames[place->first_frame + f].symbol->index;

		/* Between images, calls within one are of no interest. */
		if (!(profile->options.wants & PP_WANT_SYMBOLS) && walk->depth &&
		    walk->path[walk->depth - 1].symbol == symbol)
			continue;
		if (!enter(walk, symbol, PP_NO_SITE))
			return false;
	}
	return true;
}

static inline bool enter_place(struct walk *walk, uint32_t place)
{
	return walk->plain_symbols[place]
		       ? enter(walk, walk->plain_symbols[place], PP_NO_SITE)
		       : enter_frames(walk, &walk->listing->profile->places[place]);
}

static bool move_to(struct walk *walk, const struct pp_entry *entry)
{
	const struct pp_profile *profile = walk->listing->profile;
	size_t n_pending = 0;

	for (uint32_t node = entry->caller; node != walk->levels[walk->n_levels - 1].node;) {
		if (node < walk->levels[walk->n_levels - 1].node) {
			walk->n_levels--;
			continue;
		}
		if (!op_reserve(walk->pending, walk->pending_capacity, n_pending + 1))
			return false;
		walk->pending[n_pending++] = node;
		node = profile->nodes[node].parent;
	}
	if (!leave_to(walk, walk->levels[walk->n_levels - 1].depth) ||
	    !op_reserve(walk->levels, walk->levels_capacity, walk->n_levels + n_pending))
		return false;
	while (n_pending--) {
		const uint32_t node = walk->pending[n_pending];

		if (node == ODB_NODE_TRUNCATED ? !enter(walk, profile->truncated->index, PP_NO_SITE)
					       : !enter_place(walk, profile->nodes[node].place))
			return false;
		walk->levels[walk->n_levels++] = (struct level){ node, walk->depth };
	}
	return enter_place(walk, entry->place);
}

static bool add_entry(struct walk *walk, const struct pp_entry *entry)
{
	const struct pp_profile *profile = walk->listing->profile;
	const struct pp_context *context = &profile->contexts[entry->context];
	const uint64_t value = profile->values[entry->first_value];

	if (context->application != walk->application ||
	    context->class_index != walk->class_index) {
		if (!leave_to(walk, 0))
			return false;
		walk->n_levels = 1;
		walk->application = context->application;
		walk->class_index = context->class_index;
	}
	if (!move_to(walk, entry))
		return false;
	add_to(walk, &walk->path[walk->depth - 1].value, value);
	return true;
}

/* Numbers the contexts by application and class, from 0. Returns how many numbers that took. */
static size_t group_contexts(const struct pp_profile *profile, uint32_t *groups)
{
	OP_SCOPED(op_map_release) struct op_map seen = { 0 };

	for (size_t i = 0; i < profile->n_contexts; i++) {
		const struct pp_context *context = &profile->contexts[i];
		const uint64_t key = (uint64_t)context->application << 32 | context->class_index;

		if (!op_map_get(&seen, key) && !op_map_add(&seen, key, seen.count + 1))
			return 0;
		groups[i] = op_map_get(&seen, key) - 1;
	}
	return seen.count;
}

/* The entries' indexes, on the heap: a group at a time, and within it in the order of callers. */
static uint32_t *group_entries(const struct pp_profile *profile)
{
	OP_SCOPED(op_drop_memory) uint32_t *groups = calloc(profile->n_contexts, sizeof(*groups));
	const size_t n_groups = groups ? group_contexts(profile, groups) : 0;
	OP_SCOPED(op_drop_memory) uint32_t *starts = calloc(n_groups + 1, sizeof(*starts));
	uint32_t *order =
		n_groups && starts ? calloc(profile->n_entries + 1, sizeof(*order)) : NULL;

	if (!order)
		return NULL;
	for (size_t i = 0; i < profile->n_entries; i++)
		starts[groups[profile->entries[i].context] + 1]++;
	for (size_t i = 1; i < n_groups; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < profile->n_entries; i++)
		order[starts[groups[profile->entries[i].context]]++] = i;
	return order;
}

static bool walk_entries(struct walk *walk)
{
	const struct pp_profile *profile = walk->listing->profile;
	OP_SCOPED(op_drop_memory) uint32_t *order = group_entries(profile);

	walk->plain_symbols = pp_find_plain_symbols(profile);
	if (!order || !walk->plain_symbols || !op_reserve(walk->levels, walk->levels_capacity, 1))
		return false;
	walk->levels[walk->n_levels++] = (struct level){ ODB_NODE_ROOT, 0 };
	pp_announce_adding_up(profile);
	for (size_t i = 0; i < profile->n_entries; i++) {
		if (i + PP_AHEAD < profile->n_entries)
			__builtin_prefetch(&profile->values[profile->entries[order[i + PP_AHEAD]]
								    .first_value]);
		if (!add_entry(walk, &profile->entries[order[i]]))
			return false;
	}
	op_notify(profile->options.notices, OP_NOTICE_PROGRESS, "%s", "");
	return leave_to(walk, 0);
}

static bool walk_program(struct walk *walk, const struct pp_stacks *stacks, uint32_t program)
{
	const struct pp_stack_node *nodes = stacks->nodes;
	const size_t width = walk->listing->profile->n_classes, class = walk->class_index;

	walk->application = nodes[program].application;
	for (uint32_t at = nodes[program].first_child; at;) {
		size_t depth = walk->depth;

		/* The first class makes every row and edge, on the way down. */
		if (!enter(walk, nodes[at].symbol, nodes[at].site) ||
		    (!class && !add_to_edge(walk, &walk->path[depth], 0)))
			return false;
		walk->path[depth].value = stacks->self[at * width + class];
		if (nodes[at].first_child && (!class || stacks->total[at * width + class])) {
			at = nodes[at].first_child;
			continue;
		}
		for (; depth && !nodes[at].next_sibling; depth--)
			at = nodes[at].parent;
		at = nodes[at].next_sibling;
		if (!leave_to(walk, depth))
			return false;
	}
	return true;
}

/* The tree knows call sites. Its order also settles ties between sites, and between regressions. */
static bool walk_tree(struct walk *walk, struct op_error *err)
{
	OP_SCOPED(pp_stacks_release) struct pp_stacks stacks = { 0 };
	struct pp_profile *profile = walk->listing->profile;
	const struct pp_view *view = walk->listing->view;
	const struct pp_stack_options options = { .sites = view->layout == PP_LAYOUT_CALLGRAPH &&
							   view->details };

	if (!pp_stacks_build(&stacks, profile, &options, err))
		return false;
	for (; walk->class_index < profile->n_classes; walk->class_index++)
		for (uint32_t top = stacks.nodes[0].first_child; top;
		     top = stacks.nodes[top].next_sibling)
			if (!walk_program(walk, &stacks, top))
				return op_fail_memory(err);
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
		struct pp_edge_term term = { .site = PP_NO_SITE,
					     .class_index = context->class_index,
					     .value = profile->values[arc->first_value] };

		if (!(profile->options.wants & PP_WANT_SYMBOLS) && from->symbol == to->symbol)
			continue;
		caller = pp_find_row(listing, walk->rows, context->application, from->symbol);
		callee = pp_find_row(listing, walk->rows, context->application, to->symbol);
		if (!caller || !callee)
			return false;
		term.caller = caller->index;
		term.callee = callee->index;
		if (listing->view->details)
			term.site = from - profile->frames;
		if (!pp_edges_add(&walk->edges, term))
			return false;
	}
	return true;
}

bool pp_add_calls(struct pp_listing *listing, struct op_map *index, struct op_error *err)
{
	OP_SCOPED(release_walk) struct walk walk = { listing, index, .edges.listing = listing };
	const struct pp_view *view = listing->view;
	const bool needs_tree = view->details || (view->inclusive && listing->is_compared);

	if (view->inclusive && !pp_profile_need_stacks(listing->profile, "--inclusive", err))
		return false;
	walk.functions = calloc(listing->profile->n_symbols, sizeof(*walk.functions));
	if (!walk.functions || (!needs_tree && !walk_entries(&walk)))
		return op_fail_memory(err);
	if (needs_tree && !walk_tree(&walk, err))
		return false;
	if (!view->inclusive && !add_stored_arcs(&walk))
		return op_fail_memory(err);
	return view->layout != PP_LAYOUT_CALLGRAPH || pp_edges_hand_out(&walk.edges) ||
	       op_fail_memory(err);
}
