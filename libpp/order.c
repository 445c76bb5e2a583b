// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Puts nodes in depth-first order, and entries in the order of their callers. Walking a large tree
 * in any other order takes a cache miss at every step, and most of a report's time.
 */
#include "libpp/loader.h"
#include "libutil/scoped.h"

/* Fills @ranks, which is zeroed, with each node's new index. */
static bool rank_nodes(const struct pp_profile *profile, uint32_t *ranks)
{
	OP_SCOPED(op_drop_memory) uint32_t *next = calloc(profile->n_nodes, sizeof(*next));
	const struct pp_node *nodes = profile->nodes;

	if (!next)
		return false;
	/* At first a rank is the number of nodes below. */
	for (size_t i = profile->n_nodes; i-- > ODB_FIRST_NODE;)
		ranks[nodes[i].parent] += ranks[i] + 1;
	next[ODB_NODE_TRUNCATED] = ODB_FIRST_NODE;
	next[ODB_NODE_ROOT] = ODB_FIRST_NODE + ranks[ODB_NODE_TRUNCATED];
	ranks[ODB_NODE_ROOT] = ODB_NODE_ROOT;
	ranks[ODB_NODE_TRUNCATED] = ODB_NODE_TRUNCATED;
	for (size_t i = ODB_FIRST_NODE; i < profile->n_nodes; i++) {
		uint32_t n_below = ranks[i];

		ranks[i] = next[nodes[i].parent];
		next[nodes[i].parent] += n_below + 1;
		next[i] = ranks[i] + 1;
	}
	return true;
}

static bool order_nodes(struct pp_profile *profile)
{
	OP_SCOPED(op_drop_memory) uint32_t *ranks = calloc(profile->n_nodes, sizeof(*ranks));
	struct pp_node *nodes;

	if (!ranks || !rank_nodes(profile, ranks))
		return false;
	nodes = calloc(profile->n_nodes, sizeof(*nodes));
	if (!nodes)
		return false;
	for (size_t i = 0; i < profile->n_nodes; i++)
		nodes[ranks[i]] = (struct pp_node){ ranks[profile->nodes[i].parent],
						    profile->nodes[i].place };
	free(profile->nodes);
	profile->nodes = nodes;
	for (size_t i = 0; i < profile->n_entries; i++)
		profile->entries[i].caller = ranks[profile->entries[i].caller];
	for (size_t i = 0; i < profile->n_arcs; i++)
		profile->arcs[i].caller = ranks[profile->arcs[i].caller];
	return true;
}

static bool order_entries(struct pp_profile *profile)
{
	OP_SCOPED(op_drop_memory) uint32_t *starts = calloc(profile->n_nodes + 1, sizeof(*starts));
	struct pp_entry *entries = starts ? calloc(profile->n_entries, sizeof(*entries)) : NULL;

	if (!entries)
		return false;
	for (size_t i = 0; i < profile->n_entries; i++)
		starts[profile->entries[i].caller + 1]++;
	for (size_t i = 1; i < profile->n_nodes; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; i < profile->n_entries; i++)
		entries[starts[profile->entries[i].caller]++] = profile->entries[i];
	free(profile->entries);
	profile->entries = entries;
	return true;
}

bool pp_order_stacks(struct pp_profile *profile)
{
	return (profile->n_nodes == ODB_FIRST_NODE &&
		!(profile->options.wants & PP_WANT_CALLERS)) ||
	       (order_nodes(profile) && order_entries(profile));
}
