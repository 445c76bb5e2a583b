// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts a listing in order, and cuts it at the threshold. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libdb/calls.h"
#include "libpp/views.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/sort.h"

/* The figures of a row that only the old side has are the old ones. */
static int compare_figures(const struct pp_listing *listing, const struct pp_figures *a,
			   const struct pp_figures *b)
{
	const struct pp_cell *left = a->now ?: a->old, *right = b->now ?: b->old;
	int order = 0;

	if (!a->now != !b->now)
		order = OP_COMPARE(right->count, left->count) ?: a->now ? -1 : 1;
	for (size_t c = 0; !order && c < listing->profile->n_classes; c++)
		order = OP_COMPARE(right[c].value, left[c].value);
	return order;
}

static int compare_locations(const struct pp_frame *a, const struct pp_frame *b)
{
	return strcmp(a->file ?: "", b->file ?: "") ?: OP_COMPARE(a->line, b->line);
}

static int compare_images(const struct pp_image *a, const struct pp_image *b)
{
	return a == b ? 0 : strcmp(a->name, b->name);
}

int pp_compare_identities(const struct pp_row *a, const struct pp_row *b)
{
	if (a->rank && b->rank)
		return OP_COMPARE(a->rank, b->rank);
	return compare_images(a->at.symbol->image, b->at.symbol->image) ?:
		       compare_images(a->application, b->application) ?:
		       strcmp(a->at.symbol->name, b->at.symbol->name) ?:
		       compare_locations(&a->at, &b->at) ?:
		       OP_COMPARE(a->at.address, b->at.address) ?:
		       OP_COMPARE(a->index, b->index);
}

static uint64_t call_figure(const struct pp_listing *listing, enum pp_sort_key key,
			    const struct pp_row *row)
{
	if (!listing->profile->classes[0].is_traced || !row->values || !row->self.now)
		return 0;
	return key == PP_SORT_MEAN
		       ? odb_mean_call_ns(row->values)
		       : row->values[key == PP_SORT_MAX ? ODB_CALL_LONGEST : ODB_CALL_COUNT];
}

static int compare_by(struct pp_listing *listing, enum pp_sort_key key, const struct pp_row *a,
		      const struct pp_row *b)
{
	switch (key) {
	case PP_SORT_IMAGE:
		return compare_images(a->at.symbol->image, b->at.symbol->image);
	case PP_SORT_APPLICATION:
		return compare_images(a->application, b->application);
	case PP_SORT_SYMBOL:
		return strcmp(pp_symbol_name(listing->profile, a->at.symbol),
			      pp_symbol_name(listing->profile, b->at.symbol));
	case PP_SORT_DEBUG:
		return compare_locations(&a->at, &b->at);
	case PP_SORT_VMA:
		return OP_COMPARE(a->at.address, b->at.address);
	case PP_SORT_SELF:
		return compare_figures(listing, &a->self, &b->self);
	case PP_SORT_CALLS:
	case PP_SORT_MEAN:
	case PP_SORT_MAX:
		return OP_COMPARE(call_figure(listing, key, b), call_figure(listing, key, a));
	case PP_SORT_DIFF:
		if (listing->old) {
			double left = pp_listing_change(listing, pp_row_figures(a), 0).points;
			double right = pp_listing_change(listing, pp_row_figures(b), 0).points;

			return OP_COMPARE(right, left);
		}
		return 0;
	default:
		return compare_figures(listing, pp_row_figures(a), pp_row_figures(b));
	}
}

int pp_compare_rows_in_view(struct pp_listing *listing, const struct pp_row *a,
			    const struct pp_row *b)
{
	const struct pp_view *view = listing->view;
	int order = 0;

	for (size_t i = 0; !order && i < view->n_sort && view->layout != PP_LAYOUT_IMAGES; i++)
		order = compare_by(listing, view->sort[i], a, b);
	order = order ?: compare_by(listing, PP_SORT_SAMPLE, a, b) ?: pp_compare_identities(a, b);
	return view->reverse ? OP_COMPARE(0, order) : order;
}

static int compare_rows(const void *a, const void *b, void *listing)
{
	return pp_compare_rows_in_view(listing, *(struct pp_row *const *)a,
				       *(struct pp_row *const *)b);
}

static int compare_details(const void *left, const void *right)
{
	const struct pp_row *a = *(struct pp_row *const *)left, *b = *(struct pp_row *const *)right;

	return OP_COMPARE(!a->self.now, !b->self.now) ?: OP_COMPARE(a->at.address, b->at.address) ?:
		       OP_COMPARE(a->at.line, b->at.line);
}

static int compare_callees(const void *left, const void *right, void *listing)
{
	const struct pp_arc *a = left, *b = right;

	return compare_figures(listing, &a->figures, &b->figures) ?: b->is_self - a->is_self ?:
		       pp_compare_identities(a->row, b->row) ?:
		       OP_COMPARE(a->site ? a->site->address : 0, b->site ? b->site->address : 0);
}

static int compare_callers(const void *a, const void *b, void *listing)
{
	return compare_callees(b, a, listing);
}

bool pp_reaches_threshold(const struct pp_listing *listing, const struct pp_figures *figures)
{
	/* A share that is exactly the threshold must not fall to a rounding error. */
	double threshold = listing->view->threshold * (1 - 1e-12);

	if (threshold <= 0)
		return true;
	if (listing->old)
		return !figures->now || !figures->old ||
		       fabs(pp_listing_change(listing, figures, 0).percent) >= threshold;
	for (size_t c = 0; c < listing->profile->n_classes; c++)
		if (pp_cell_percent(&figures->now[c]) >= threshold)
			return true;
	return false;
}

static void note_columns(struct pp_listing *listing, const struct pp_row *row)
{
	listing->has_dependents |= row->application != row->at.symbol->image;
	listing->has_wide_addresses |= row->at.address > UINT32_MAX;
}

static int compare_identities(const void *a, const void *b)
{
	return pp_compare_identities(*(struct pp_row *const *)a, *(struct pp_row *const *)b);
}

/* Arcs are many, and their figures often tie: this spares them comparing names. */
static bool rank_rows(const struct pp_rows *all)
{
	OP_SCOPED(op_drop_memory) struct pp_row **rows = calloc(all->count + 1, sizeof(*rows));

	if (!rows)
		return false;
	for (size_t i = 0; i < all->count; i++)
		rows[i] = all->items[i];
	op_sort(rows, all->count, sizeof(*rows), compare_identities);
	for (size_t i = 0; i < all->count; i++)
		rows[i]->rank = i + 1;
	return true;
}

/* Room for sorting one row's arcs. */
struct sorter {
	struct op_sort_key *keys;
	struct pp_arc *arcs;
	size_t keys_capacity, arcs_capacity;
};

static void release_sorter(struct sorter *sorter)
{
	free(sorter->keys);
	free(sorter->arcs);
}

/* The order of compare_callees() or its opposite, for ranked rows, one class and no sites. */
static bool sort_plain_arcs(struct sorter *sorter, struct pp_arcs *arcs, bool are_callers)
{
	const struct op_sort_key *sorted;

	if (!op_reserve(sorter->keys, sorter->keys_capacity, 2 * arcs->count) ||
	    !op_reserve(sorter->arcs, sorter->arcs_capacity, arcs->count))
		return false;
	for (size_t i = 0; i < arcs->count; i++) {
		const struct pp_arc *arc = &arcs->items[i];
		const uint64_t rank = arc->is_self ? 0 : arc->row->rank;

		sorter->keys[i] = (struct op_sort_key){ ~arc->figures.now->value, rank << 32 | i };
		sorter->arcs[i] = *arc;
	}
	sorted = op_sort_keys(sorter->keys, arcs->count);
	for (size_t i = 0; i < arcs->count; i++)
		arcs->items[are_callers ? arcs->count - 1 - i : i] =
			sorter->arcs[(uint32_t)sorted[i].low];
	return true;
}

static bool arrange_arcs(struct pp_listing *listing, struct sorter *sorter, struct pp_arcs *arcs,
			 bool are_callers)
{
	size_t n_kept = 0;

	for (size_t i = 0; i < arcs->count; i++) {
		const struct pp_arc *arc = &arcs->items[i];

		if (!arc->is_self && !pp_reaches_threshold(listing, &arc->figures))
			continue;
		note_columns(listing, arc->row);
		arcs->items[n_kept++] = *arc;
	}
	arcs->count = n_kept;
	if (n_kept < 2)
		return true;
	if (!listing->old && listing->profile->n_classes == 1 && !listing->view->details)
		return sort_plain_arcs(sorter, arcs, are_callers);
	qsort_r(arcs->items, n_kept, sizeof(*arcs->items),
		are_callers ? compare_callers : compare_callees, listing);
	return true;
}

static void arrange_parts(struct pp_listing *listing, struct pp_row *row)
{
	struct pp_rows *parts = &row->parts;

	if (!parts->count)
		return;
	if (listing->view->layout != PP_LAYOUT_IMAGES) {
		op_sort(parts->items, parts->count, sizeof(*parts->items), compare_details);
		listing->has_wide_addresses |=
			parts->items[parts->count - 1]->at.address > UINT32_MAX;
	} else if (parts->count == 1 && parts->items[0]->at.symbol == row->at.symbol) {
		parts->count = 0;
	} else {
		qsort_r(parts->items, parts->count, sizeof(*parts->items), compare_rows, listing);
	}
}

bool pp_arrange(struct pp_listing *listing)
{
	OP_SCOPED(release_sorter) struct sorter sorter = { 0 };
	struct pp_rows *rows = &listing->rows;
	size_t n_kept = 0;

	if (listing->view->layout == PP_LAYOUT_CALLGRAPH && !listing->old &&
	    !rank_rows(&listing->all))
		return false;
	for (size_t i = 0; i < rows->count; i++)
		if (pp_reaches_threshold(listing, pp_row_figures(rows->items[i])))
			rows->items[n_kept++] = rows->items[i];
	rows->count = n_kept;
	if (n_kept && !pp_view_is_tree(listing->view))
		qsort_r(rows->items, n_kept, sizeof(*rows->items), compare_rows, listing);
	for (size_t i = 0; i < rows->count; i++) {
		struct pp_row *row = rows->items[i];

		row->number = i + 1;
		note_columns(listing, row);
		arrange_parts(listing, row);
		if (!arrange_arcs(listing, &sorter, &row->callers, true) ||
		    !arrange_arcs(listing, &sorter, &row->callees, false))
			return false;
	}
	return true;
}
