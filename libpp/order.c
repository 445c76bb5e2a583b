// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Puts nodes in depth-first order, and entries in the order of their callers. Walking a large tree
 * in any other order takes a cache miss at every step, and most of a report's time.
 */
#include "libpp/loader.h"
#include "libutil/scoped.h"

#define DIGIT_BITS 9
#define DIGIT_VALUES (1U << DIGIT_BITS)

/* Fills @ranks, which is zeroed, with each node's new index. @next is for its own use. */
static void rank_nodes(const struct pp_profile *profile, uint32_t *ranks, uint32_t *next)
{
	const struct pp_node *nodes = profile->nodes;
	const size_t count = profile->n_nodes;

	/* At first a rank is the number of nodes below. */
	for (size_t i = count; i-- > ODB_FIRST_NODE;) {
		__builtin_prefetch(&ranks[nodes[i - OP_MIN(i, PP_NODES_AHEAD)].parent], 1);
		ranks[nodes[i].parent] += ranks[i] + 1;
	}
	next[ODB_NODE_TRUNCATED] = ODB_FIRST_NODE;
	next[ODB_NODE_ROOT] = ODB_FIRST_NODE + ranks[ODB_NODE_TRUNCATED];
	ranks[ODB_NODE_ROOT] = ODB_NODE_ROOT;
	ranks[ODB_NODE_TRUNCATED] = ODB_NODE_TRUNCATED;
	for (size_t i = ODB_FIRST_NODE; i < count; i++) {
		const uint32_t n_below = ranks[i], parent = nodes[i].parent, rank = next[parent];

		__builtin_prefetch(&next[nodes[OP_MIN(i + PP_NODES_AHEAD, count - 1)].parent], 1);
		ranks[i] = rank;
		next[parent] = rank + n_below + 1;
		next[i] = rank + 1;
	}
}

/* One member at a time, so that @spare is all the room that it takes. */
static void move_nodes(struct pp_profile *profile, const uint32_t *ranks, uint32_t *spare)
{
	struct pp_node *nodes = profile->nodes;
	const size_t count = profile->n_nodes;

	for (size_t i = 0; i < count; i++) {
		const size_t later = OP_MIN(i + PP_NODES_AHEAD, count - 1);

		__builtin_prefetch(&spare[ranks[later]], 1);
		__builtin_prefetch(&ranks[nodes[later].parent]);
		spare[ranks[i]] = nodes[i].place;
		nodes[i].place = ranks[nodes[i].parent]; /* On its way to @parent. */
	}
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(&nodes[ranks[OP_MIN(i + PP_NODES_AHEAD, count - 1)]], 1);
		nodes[ranks[i]].parent = nodes[i].place;
	}
	for (size_t i = 0; i < count; i++)
		nodes[i].place = spare[i];
}

/* By radix, whose passes write to few enough places at a time for the cache to hold them. */
static bool order_entries(struct pp_profile *profile)
{
	OP_SCOPED(op_drop_memory) struct pp_entry *to = calloc(profile->n_entries, sizeof(*to));

	for (unsigned shift = 0; to && (uint64_t)(profile->n_nodes - 1) >> shift;
	     shift += DIGIT_BITS) {
		struct pp_entry *const from = profile->entries;
		uint32_t starts[DIGIT_VALUES + 1] = { 0 };

		for (size_t i = 0; i < profile->n_entries; i++)
			starts[(from[i].caller >> shift) % DIGIT_VALUES + 1]++;
		for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < profile->n_entries; i++)
			to[starts[(from[i].caller >> shift) % DIGIT_VALUES]++] = from[i];
		profile->entries = to;
		to = from;
	}
	return to;
}

static bool order_nodes(struct pp_profile *profile)
{
	OP_SCOPED(op_drop_memory) uint32_t *ranks = calloc(profile->n_nodes, sizeof(*ranks));
	OP_SCOPED(op_drop_memory) uint32_t *spare = calloc(profile->n_nodes, sizeof(*spare));

	if (!ranks || !spare)
		return false;
	rank_nodes(profile, ranks, spare);
	move_nodes(profile, ranks, spare);
	for (size_t i = 0; i < profile->n_entries; i++)
		profile->entries[i].caller = ranks[profile->entries[i].caller];
	for (size_t i = 0; i < profile->n_arcs; i++)
		profile->arcs[i].caller = ranks[profile->arcs[i].caller];
	return true;
}

bool pp_order_stacks(struct pp_profile *profile)
{
	return (profile->n_nodes == ODB_FIRST_NODE &&
		!(profile->options.wants & PP_WANT_CALLERS)) ||
	       (order_nodes(profile) && order_entries(profile));
}
