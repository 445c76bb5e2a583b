// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What flame graphs are drawn from: the stacks of a report, of both sides if it has two, as one
 * tree. Values are not added up, but stay in rows by context, so that a viewer can choose among
 * them. It knows nothing of output formats, and is for one thread at a time.
 */
#pragma once

#include "libpp/flame_functions.h"

/* A line of a function: the one that made a call, or that was sampled. */
struct pp_spot {
	uint32_t function;
	uint32_t line;
	struct pp_source_file *file; /* NULL if unknown or not wanted, and on the old side. */
};

/* Node 0 is the root. Each is followed by its descendants, which reach up to @end. */
struct pp_flame_node {
	uint32_t parent;
	uint32_t spot;
	uint32_t end;
};

/* One of a profile's entries that the filter kept. */
struct pp_flame_row {
	uint32_t node;
	uint32_t context;
	const uint64_t *values; /* A value for each column of its metric. */
};

/* Of a session without stacks; see pp_profile. */
struct pp_flame_arc {
	uint32_t caller; /* Functions. */
	uint32_t callee;
	uint32_t context;
	uint64_t value;
};

struct pp_flame_context {
	const struct pp_context *recorded;
	enum pp_side side;
	uint32_t metric;
	uint32_t program; /* A function; 0 if unknown. */
};

/* The classes that differ in their labels only. */
struct pp_flame_metric {
	/*
	 * Each side's as one class, of which only the metric, the totals and what is about samples
	 * are set. The totals lack what the filter dropped.
	 */
	struct pp_class sides[PP_N_SIDES];
};

struct pp_flame_options {
	bool lines;    /* Otherwise a function has one spot. */
	bool inverted; /* Stacks start at their innermost frame. */
};

struct pp_flame {
	const struct pp_report *report;
	struct pp_functions functions;
	struct pp_source_files sources; /* Those of the spots. None has been sought. */
	struct pp_spot *spots;
	struct pp_flame_node *nodes;
	struct pp_flame_row *rows; /* By node, then by context. Several may have the same. */
	struct pp_flame_arc *arcs;
	struct pp_flame_context *contexts;
	struct pp_flame_metric *metrics;
	size_t n_spots, n_nodes, n_rows, n_arcs, n_contexts, n_metrics;
};

/* Fills a zeroed @flame, which borrows @report and must be released even on failure. */
OP_MUST_USE bool pp_flame_build(struct pp_flame *flame, const struct pp_report *report,
				const struct pp_flame_options *options, struct op_error *err);
void pp_flame_release(struct pp_flame *flame); /* Suits OP_SCOPED. */

/* Sets @totals, which has a zero for each node, to one column's values with all that they call. */
void pp_flame_add_up(const struct pp_flame *flame, enum pp_side side, size_t metric, size_t column,
		     uint64_t *totals);

/* Why the graph does not show whole stacks, as a notice's text; NULL if it does. */
const char *pp_flame_caveat(const struct pp_profile *profile);
/* What was profiled, in a few words. */
void pp_flame_add_title(struct op_buffer *out, const struct pp_flame *flame);

static inline const struct pp_function *pp_flame_function(const struct pp_flame *flame,
							  uint32_t node)
{
	return &flame->functions.items[flame->spots[flame->nodes[node].spot].function];
}
