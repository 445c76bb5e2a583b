// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A profile added up into rows that are ready to print: filtered, compared, sorted and cut at a
 * threshold. A listing owns its rows, and is for one thread at a time.
 */
#pragma once

#include "libpp/stacks.h"

enum pp_layout {
	PP_LAYOUT_SYMBOLS,
	PP_LAYOUT_IMAGES,    /* Applications; their parts are their images. */
	PP_LAYOUT_CALLGRAPH, /* Symbols, with callers and callees. */
	PP_LAYOUT_TREE,	     /* Each row is followed by its callees, one level deeper. */
	PP_LAYOUT_CALLERS_TREE,
};

enum pp_sort_key {
	PP_SORT_SAMPLE,
	PP_SORT_IMAGE,
	PP_SORT_APPLICATION,
	PP_SORT_SYMBOL,
	PP_SORT_DEBUG,
	PP_SORT_VMA,
	PP_SORT_DIFF,
	PP_SORT_SELF,
	/* Of traced calls, and not in trees. */
	PP_SORT_CALLS,
	PP_SORT_MEAN,
	PP_SORT_MAX,
	PP_N_SORT_KEYS,
};

/* A zeroed view lists all symbols, the hottest first. */
struct pp_view {
	enum pp_layout layout;
	/* A symbol's parts are its sampled addresses; in a call graph, arcs go by call site. */
	bool details;
	bool inclusive;	     /* Rows have a total. In trees they always do. */
	bool global_percent; /* Parts and arcs are shares of the class, not of their group. */
	double threshold;    /* A percentage. */
	enum pp_sort_key sort[PP_N_SORT_KEYS];
	size_t n_sort;
	bool reverse;
	struct pp_filter filter;
	struct op_strings focus; /* Trees start at these. See also pp_profile_focus(). */
};

/* One class's figure: @value out of @whole, in the unit of its first column. */
struct pp_cell {
	uint64_t value;
	uint64_t whole;
	uint64_t count; /* What to show: see pp_class_count(). Rounded so that rows add up. */
};

/* A cell for each class. In a differential, either is NULL if that side lacks the row. */
struct pp_figures {
	struct pp_cell *now;
	struct pp_cell *old;
};

struct pp_rows {
	struct pp_row **items;
	size_t count;
	size_t capacity;
};

struct pp_arc {
	struct pp_row *row;	     /* The other end. It may not be among the listed rows. */
	const struct pp_frame *site; /* With details, where the call was made; may be NULL. */
	struct pp_figures figures;
	bool is_self; /* The subject's own samples, among its callees. */
};

struct pp_arcs {
	struct pp_arc *items;
	size_t count;
};

struct pp_row {
	const struct pp_image *application;
	/* The symbol and where it starts; for a detail, its address. An image goes by its @rest. */
	struct pp_frame at;
	struct pp_figures self;
	struct pp_figures total;
	uint64_t *values; /* Of self, for all columns: see pp_class. NULL in trees. */
	struct pp_rows parts;
	struct pp_arcs callers;
	struct pp_arcs callees;
	uint32_t depth;
	uint32_t number; /* Its position among the listed rows, from 1; otherwise 0. */
	/* Private. */
	uint32_t index;
	uint32_t rank; /* By identity, from 1; 0 unless the rows have been ranked. */
	struct pp_row *twin;
};

struct pp_listing {
	struct pp_profile *profile;
	const struct pp_view *view;
	struct pp_listing *old; /* In a differential. Only its profile is of use. */
	struct pp_rows rows;
	bool has_dependents;	 /* Some row or arc lies outside its application's own binary. */
	bool has_applications;	 /* Some class holds more than one. */
	bool has_wide_addresses; /* Some listed address needs more than 32 bits. */
	/* Of the symbols that grew beyond doubt, listed or not, the one that grew most; or NULL. */
	const struct pp_row *worst;
	double worst_growth; /* As pp_change's @percent; infinite for a new symbol. */
	/* Private. */
	bool is_compared; /* It is either side of a differential. */
	struct pp_rows all;
	struct op_arena arena;
};

/*
 * Borrows all its arguments until destroyed. With @old, which may be NULL, the listing is a
 * differential. Call graphs, totals and trees need profiles that were loaded with their callers.
 */
OP_MUST_USE bool pp_listing_create(struct pp_profile *profile, struct pp_profile *old,
				   const struct pp_view *view, struct pp_listing **ret,
				   struct op_error *err);
void pp_listing_destroy(struct pp_listing *listing); /* Accepts NULL. */

static inline void pp_drop_listing(struct pp_listing **listing)
{
	pp_listing_destroy(*listing);
}

static inline bool pp_view_is_tree(const struct pp_view *view)
{
	return view->layout == PP_LAYOUT_TREE || view->layout == PP_LAYOUT_CALLERS_TREE;
}

static inline double pp_cell_percent(const struct pp_cell *cell)
{
	return pp_percent(cell->value, cell->whole);
}

/* The figures by which a row ranks. */
static inline const struct pp_figures *pp_row_figures(const struct pp_row *row)
{
	return row->total.now || row->total.old ? &row->total : &row->self;
}

/* Fails, with a remedy, unless the classes of the two profiles correspond one to one. */
OP_MUST_USE bool pp_check_comparable(const struct pp_profile *profile, const struct pp_profile *old,
				     struct op_error *err);

struct pp_change {
	double percent; /* The relative change in share; 0 if the old share is 0. */
	double points;	/* The new percentage less the old. */
	double score;  /* The square of the change in standard errors; infinite for exact counts. */
	bool is_noise; /* Sampling alone would give as much one time in twenty. */
};

/* For a differential. */
struct pp_change pp_listing_change(const struct pp_listing *listing,
				   const struct pp_figures *figures, size_t class_index);

/* False if the row has nothing to divide by. */
bool pp_row_ratio(const struct pp_row *row, const struct pp_ratio *ratio, double *ret);
