// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/stacks.h"

#include <assert.h>
#include <string.h>

#include "libutil/array.h"
#include "libutil/map.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* Most nodes have few children, which are found sooner in their list than in a large map. */
#define UNMAPPED_CHILDREN 8
#define SLOW_NODES 500000

bool pp_filter_keeps(const struct pp_filter *filter, struct pp_profile *profile,
		     struct pp_symbol *symbol)
{
	return !pp_symbol_is_among(profile, symbol, &filter->exclude) &&
	       (!filter->include.count || pp_symbol_is_among(profile, symbol, &filter->include));
}

bool pp_profile_need_stacks(const struct pp_profile *profile, const char *what,
			    struct op_error *err)
{
	enum odb_shape shape = pp_profile_shape(profile);

	if (shape == ODB_SHAPE_STACKS)
		return true;
	return op_fail(err, OP_ERR_UNSUPPORTED, "%s needs whole stacks, but %s", what,
		       shape == ODB_SHAPE_ARCS
			       ? "this session holds only arcs from caller to callee, as OProfile "
				 "recorded them; -c shows those"
		       : !profile->classes[0].is_sampled
			       ? "an interpreter's calls are counted without them"
			       : "this session has none; record again without --no-callgraph");
}

/* Whether @full is @name in some scope, as "a::b::f(int)" is "f". */
static bool is_scoped(const char *full, const char *name)
{
	for (const char *at = full; (at = strstr(at, "::")); at += 2) {
		const char *rest = op_after_prefix(at + 2, name);

		if (rest && (!*rest || *rest == '('))
			return true;
	}
	return false;
}

static void warn_if_absent(struct pp_profile *profile, char *name, const char *where,
			   const char *if_inlined)
{
	const struct op_strings one = { .items = &name, .count = 1 };
	OP_SCOPED(op_drop_memory) const char **names = calloc(profile->n_symbols, sizeof(*names));
	const char *nearest = NULL;

	for (size_t i = 0; i < profile->n_symbols; i++) {
		if (pp_symbol_is_among(profile, profile->symbols[i], &one))
			return;
		if (!names)
			continue;
		names[i] = pp_symbol_name(profile, profile->symbols[i]);
		if (!nearest && is_scoped(names[i], name))
			nearest = names[i];
	}
	if (names && !nearest)
		nearest = op_nearest_word(name, names, profile->n_symbols);
	if (nearest)
		op_warn(profile->options.notices, "%s is in no %s; did you mean %s?", name, where,
			nearest);
	else
		op_warn(profile->options.notices, "%s is in no %s%s", name, where,
			profile->options.wants & PP_WANT_INLINES ? "" : if_inlined);
}

void pp_filter_explain(const struct pp_filter *filter, struct pp_profile *profile)
{
	for (size_t i = 0; i < filter->include.count; i++)
		warn_if_absent(profile, filter->include.items[i], "sample",
			       "; if it is inlined, its samples count for its caller");
}

bool pp_profile_focus(struct pp_profile *profile, const struct op_strings *names,
		      struct op_error *err)
{
	OP_SCOPED(op_drop_memory) bool *in_place = calloc(profile->n_places, sizeof(*in_place));
	OP_SCOPED(op_drop_memory) bool *in_node = calloc(profile->n_nodes, sizeof(*in_node));
	size_t n_kept = 0;

	if (!in_place || !in_node)
		return op_fail_memory(err);
	if (!pp_profile_need_stacks(profile, "--focus", err))
		return false;
	for (size_t i = 0; i < names->count; i++)
		warn_if_absent(profile, names->items[i], "stack",
			       "; if it is inlined, add --inline");
	for (size_t i = 0; i < profile->n_places; i++) {
		const struct pp_frame *frames = &profile->frames[profile->places[i].first_frame];

		for (size_t f = 0; f < profile->places[i].n_frames; f++)
			in_place[i] |= pp_symbol_is_among(profile, frames[f].symbol, names);
	}
	in_node[ODB_NODE_TRUNCATED] = pp_symbol_is_among(profile, profile->truncated, names);
	for (size_t i = ODB_FIRST_NODE; i < profile->n_nodes; i++)
		in_node[i] = in_node[profile->nodes[i].parent] || in_place[profile->nodes[i].place];
	for (size_t i = 0; i < profile->n_entries; i++)
		if (in_place[profile->entries[i].place] || in_node[profile->entries[i].caller])
			profile->entries[n_kept++] = profile->entries[i];
	profile->n_entries = n_kept;
	profile->n_arcs = 0;
	return true;
}

/* Where one of the profile's nodes went, under the program in hand. */
struct step {
	uint32_t from;
	uint32_t to;
};

struct builder {
	struct pp_stacks *stacks;
	struct pp_profile *profile;
	const struct pp_stack_options *options;
	size_t nodes_capacity;
	struct op_map children;
	uint32_t *plain_symbols;
	struct step *path; /* The callers of the last entry. */
	size_t depth, path_capacity;
	uint32_t *pending; /* Nodes that are to join the path, the outermost last. */
	size_t pending_capacity;
	/* For each entry, its program's node and at last its own; 0 if dropped. */
	uint32_t *targets;
	uint32_t *order;
};

static void release_builder(struct builder *builder)
{
	op_map_release(&builder->children);
	free(builder->plain_symbols);
	free(builder->pending);
	free(builder->path);
	free(builder->targets);
	free(builder->order);
}

/* Returns 0 for want of memory, as do the next three. */
static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t symbol, uint32_t site)
{
	struct pp_stacks *stacks = builder->stacks;
	uint64_t key = ((uint64_t)parent << 32 | symbol) + op_hash_mix(0, site);
	struct op_map_probe probe = op_map_probe(&builder->children, key);
	uint32_t at = stacks->nodes[parent].first_child, last = 0, new = stacks->n_nodes, *link;
	size_t n_seen = 0;

	while (at) {
		const struct pp_stack_node *node = &stacks->nodes[at];

		if (node->symbol == symbol && node->site == site && node->parent == parent)
			return at;
		if (n_seen++ < UNMAPPED_CHILDREN)
			last = at;
		at = n_seen < UNMAPPED_CHILDREN ? node->next_sibling : op_map_next(&probe);
	}
	if (new == UINT32_MAX || !op_reserve(stacks->nodes, builder->nodes_capacity, new + 1) ||
	    (n_seen >= UNMAPPED_CHILDREN && !op_map_add(&builder->children, key, new)))
		return 0;
	link = last ? &stacks->nodes[last].next_sibling : &stacks->nodes[parent].first_child;
	stacks->nodes[stacks->n_nodes++] = (struct pp_stack_node){
		.parent = parent, .next_sibling = *link, .symbol = symbol, .site = site
	};
	return *link = new;
}

static uint32_t add_place(struct builder *builder, uint32_t parent, uint32_t caller, uint32_t index)
{
	const struct pp_profile *profile = builder->profile;
	const struct pp_place *place = &profile->places[index];
	uint32_t site = PP_NO_SITE;

	if (parent && !builder->options->sites && builder->plain_symbols[index])
		return child_of(builder, parent, builder->plain_symbols[index], site);
	if (builder->options->sites && caller >= ODB_FIRST_NODE)
		site = pp_place_frame(profile, profile->nodes[caller].place) - profile->frames;
	for (uint32_t f = place->first_frame; parent && f < place->first_frame + place->n_frames;
	     f++) {
		const struct pp_stack_node *above = &builder->stacks->nodes[parent];
		uint32_t symbol = profile->frames[f].symbol->index;

		/* Between images, calls within one are of no interest. */
		if (!(profile->options.wants & PP_WANT_SYMBOLS) && above->parent &&
		    above->symbol == symbol)
			continue;
		parent = child_of(builder, parent, symbol, site);
		site = builder->options->sites ? f : PP_NO_SITE;
	}
	return parent;
}

uint32_t *pp_find_plain_symbols(const struct pp_profile *profile)
{
	uint32_t *symbols = calloc(profile->n_places, sizeof(*symbols));

	if (!symbols || !(profile->options.wants & PP_WANT_SYMBOLS))
		return symbols;
	for (size_t i = 0; i < profile->n_places; i++)
		if (profile->places[i].n_frames == 1)
			symbols[i] = pp_place_frame(profile, i)->symbol->index;
	return symbols;
}

void pp_announce_adding_up(const struct pp_profile *profile)
{
	if (profile->n_nodes > SLOW_NODES)
		op_notify(profile->options.notices, OP_NOTICE_PROGRESS, "adding up %zu stacks",
			  profile->n_entries);
}

/* Entries come depth first, so only the last one's callers can be this one's too. */
static uint32_t add_callers(struct builder *builder, uint32_t program, uint32_t node)
{
	const struct pp_profile *profile = builder->profile;
	size_t n_pending = 0;
	uint32_t at;

	if (builder->path[0].to != program) {
		builder->path[0] = (struct step){ ODB_NODE_ROOT, program };
		builder->depth = 1;
	}
	while (node != builder->path[builder->depth - 1].from) {
		if (node < builder->path[builder->depth - 1].from) {
			builder->depth--;
			continue;
		}
		if (!op_reserve(builder->pending, builder->pending_capacity, n_pending + 1))
			return 0;
		builder->pending[n_pending++] = node;
		node = profile->nodes[node].parent;
	}
	if (!op_reserve(builder->path, builder->path_capacity, builder->depth + n_pending))
		return 0;
	for (at = builder->path[builder->depth - 1].to; at && n_pending--;) {
		node = builder->pending[n_pending];
		if (node == ODB_NODE_TRUNCATED)
			at = child_of(builder, at, profile->truncated->index, PP_NO_SITE);
		else
			at = add_place(builder, at, profile->nodes[node].parent,
				       profile->nodes[node].place);
		builder->path[builder->depth++] = (struct step){ node, at };
	}
	return at;
}

static uint32_t add_program(struct builder *builder, const struct pp_entry *entry)
{
	const struct pp_profile *profile = builder->profile;
	const struct pp_context *context = &profile->contexts[entry->context];
	uint32_t image =
		context->application ?: context->program ?: profile->places[entry->place].image;

	return child_of(builder, 0, profile->images[image]->rest->index, context->application);
}

/* Sorts the entries by program, and within each leaves them depth first. */
static bool order_entries(struct builder *builder)
{
	struct pp_profile *profile = builder->profile;
	const struct pp_filter *filter = builder->options->filter;
	OP_SCOPED(op_drop_memory) size_t *starts = NULL;

	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		size_t class = profile->contexts[entry->context].class_index;

		if (!filter || !(filter->include.count + filter->exclude.count) ||
		    pp_filter_keeps(filter, profile,
				    pp_place_frame(profile, entry->place)->symbol)) {
			builder->targets[i] = add_program(builder, entry);
			if (!builder->targets[i])
				return false;
		} else if (profile->classes[class].metric.columns[0].merge != ODB_MERGE_MAX) {
			builder->stacks->wholes[class] -= profile->values[entry->first_value];
		}
	}
	starts = calloc(builder->stacks->n_nodes + 1, sizeof(*starts));
	if (!starts)
		return false;
	for (size_t i = 0; i < profile->n_entries; i++)
		starts[builder->targets[i] + 1]++;
	for (size_t i = 1; i < builder->stacks->n_nodes; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < profile->n_entries; i++)
		builder->order[starts[builder->targets[i]]++] = i;
	return true;
}

static bool add_up(struct pp_stacks *stacks, const struct pp_profile *profile,
		   const uint32_t *targets)
{
	size_t width = profile->n_classes;

	assert(width);
	stacks->self = calloc(stacks->n_nodes, width * sizeof(*stacks->self));
	stacks->total = calloc(stacks->n_nodes, width * sizeof(*stacks->total));
	if (!stacks->self || !stacks->total)
		return false;
	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		size_t class = profile->contexts[entry->context].class_index;
		uint64_t *self = &stacks->self[targets[i] * width + class];

		if (targets[i])
			*self = pp_class_combine(&profile->classes[class], *self,
						 profile->values[entry->first_value]);
	}
	for (size_t i = stacks->n_nodes; --i;) {
		uint64_t *total = &stacks->total[i * width];
		uint64_t *above = &stacks->total[stacks->nodes[i].parent * width];

		for (size_t c = 0; c < width; c++) {
			const struct pp_class *class = &profile->classes[c];

			total[c] = pp_class_combine(class, total[c], stacks->self[i * width + c]);
			above[c] = pp_class_combine(class, above[c], total[c]);
		}
	}
	return true;
}

bool pp_stacks_build(struct pp_stacks *stacks, struct pp_profile *profile,
		     const struct pp_stack_options *options, struct op_error *err)
{
	OP_SCOPED(release_builder) struct builder builder = { stacks, profile, .options = options };

	builder.targets = calloc(profile->n_entries + 1, sizeof(*builder.targets));
	builder.order = calloc(profile->n_entries + 1, sizeof(*builder.order));
	stacks->wholes = calloc(profile->n_classes, sizeof(*stacks->wholes));
	builder.plain_symbols = pp_find_plain_symbols(profile);
	if (!builder.plain_symbols || !builder.targets || !builder.order || !stacks->wholes ||
	    !op_reserve(builder.path, builder.path_capacity, 1) ||
	    !op_reserve(stacks->nodes, builder.nodes_capacity,
			profile->n_nodes + profile->n_entries))
		return op_fail_memory(err);
	builder.path[0] = (struct step){ 0 };
	stacks->nodes[stacks->n_nodes++] = (struct pp_stack_node){ 0 };
	for (size_t c = 0; c < profile->n_classes; c++)
		stacks->wholes[c] = profile->classes[c].totals[0];
	pp_announce_adding_up(profile);
	if (!order_entries(&builder))
		return op_fail_memory(err);
	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[builder.order[i]];
		uint32_t *target = &builder.targets[builder.order[i]];

		if (!*target)
			continue;
		*target = add_place(&builder, add_callers(&builder, *target, entry->caller),
				    entry->caller, entry->place);
		if (!*target)
			return op_fail_memory(err);
	}
	op_notify(profile->options.notices, OP_NOTICE_PROGRESS, "%s", "");
	op_map_release(&builder.children);
	stacks->entry_nodes = op_take(builder.targets);
	return add_up(stacks, profile, stacks->entry_nodes) || op_fail_memory(err);
}

void pp_stacks_release(struct pp_stacks *stacks)
{
	free(stacks->nodes);
	free(stacks->self);
	free(stacks->total);
	free(stacks->wholes);
	free(stacks->entry_nodes);
	*stacks = (struct pp_stacks){ 0 };
}
