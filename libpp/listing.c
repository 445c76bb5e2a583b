// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/listing.h"

#include <stdlib.h>

#include "libpp/views.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

bool pp_rows_add(struct pp_rows *rows, struct pp_row *row)
{
	if (!op_reserve(rows->items, rows->capacity, rows->count + 1))
		return false;
	rows->items[rows->count++] = row;
	return true;
}

struct pp_cell *pp_new_cells(struct pp_listing *listing)
{
	return op_arena_array(&listing->arena, listing->profile->n_classes, sizeof(struct pp_cell));
}

struct pp_row *pp_new_row(struct pp_listing *listing, struct pp_rows *rows, uint32_t application,
			  struct pp_symbol *symbol)
{
	const struct pp_profile *profile = listing->profile;
	struct pp_row *row = op_arena_array(&listing->arena, 1, sizeof(*row));

	if (!row)
		return NULL;
	row->application = application ? profile->images[application] : symbol->image;
	row->at = (struct pp_frame){ symbol, symbol->address, symbol->file, symbol->line };
	row->index = rows->count;
	row->self.now = pp_new_cells(listing);
	if (!pp_view_is_tree(listing->view)) {
		row->values =
			op_arena_array(&listing->arena, profile->row_values, sizeof(uint64_t));
		if (!row->values)
			return NULL;
	}
	return row->self.now && pp_rows_add(rows, row) ? row : NULL;
}

struct pp_row *pp_find_row(struct pp_listing *listing, struct op_map *index, uint32_t application,
			   struct pp_symbol *symbol)
{
	uint64_t key = (uint64_t)(application ?: symbol->image->index) << 32 | symbol->index;
	struct pp_row *row = op_map_get_pointer(index, key);

	if (row)
		return row;
	row = pp_new_row(listing, &listing->all, application, symbol);
	return row && op_map_add(index, key, (uintptr_t)row) ? row : NULL;
}

static struct pp_row *find_part(struct pp_listing *listing, struct op_map *index,
				struct pp_row *row, const struct pp_frame *frame)
{
	uint64_t key = op_hash_mix(0, (uint64_t)row->index << 32 | frame->symbol->index);
	struct op_map_probe probe;
	struct pp_row *part;

	key = op_hash_mix(key, frame->line) + frame->address;
	probe = op_map_probe(index, key);
	while ((part = op_map_next_pointer(&probe)))
		if (part->at.symbol == frame->symbol && part->at.address == frame->address &&
		    part->at.line == frame->line && part->application == row->application)
			return part;
	part = pp_new_row(listing, &row->parts, row->application->index, frame->symbol);
	if (!part || !op_map_add(index, key, (uintptr_t)part))
		return NULL;
	part->at = *frame;
	return part;
}

static void add_entry(const struct pp_profile *profile, uint64_t *values,
		      const struct pp_entry *entry)
{
	const struct pp_class *class = pp_entry_class(profile, entry);

	values += class->first_value;
	for (size_t i = 0; i < class->metric.n_columns; i++)
		values[i] = pp_combine(class->metric.columns[i].merge, values[i],
				       profile->values[entry->first_value + i]);
}

/* Where the last entry at a place went. Stacks are many, and places few. */
struct target {
	uint64_t *row_values;
	uint64_t *part_values;
	uint32_t application;
};

static bool find_target(struct pp_listing *listing, struct op_map *rows, struct op_map *parts,
			uint32_t place, struct target *target)
{
	const struct pp_view *view = listing->view;
	struct pp_frame frame = *pp_place_frame(listing->profile, place);
	struct pp_symbol *symbol = frame.symbol;
	struct pp_row *row;

	if (view->layout == PP_LAYOUT_IMAGES) {
		frame = (struct pp_frame){ .symbol = symbol->image->rest };
		symbol = target->application ? listing->profile->images[target->application]->rest
					     : frame.symbol;
	}
	row = pp_find_row(listing, rows, target->application, symbol);
	target->row_values = row ? row->values : NULL;
	if (row && (view->layout == PP_LAYOUT_IMAGES ||
		    (view->details && view->layout == PP_LAYOUT_SYMBOLS))) {
		row = find_part(listing, parts, row, &frame);
		target->part_values = row ? row->values : NULL;
	}
	return row;
}

static void fill_cells(const struct pp_profile *profile, struct pp_row *row)
{
	for (size_t c = 0; c < profile->n_classes; c++)
		row->self.now[c].value = row->values[profile->classes[c].first_value];
}

static bool add_entries(struct pp_listing *listing, struct op_map *index)
{
	const struct pp_profile *profile = listing->profile;
	OP_SCOPED(op_drop_memory)
	struct target *targets = calloc(profile->n_places, sizeof(*targets));
	OP_SCOPED(op_map_release) struct op_map parts = { 0 };

	for (size_t i = 0; targets && i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		uint32_t application = profile->contexts[entry->context].application;
		struct target *target = &targets[entry->place];

		if (i + PP_AHEAD < profile->n_entries) {
			__builtin_prefetch(&targets[entry[PP_AHEAD].place]);
			__builtin_prefetch(&profile->values[entry[PP_AHEAD].first_value]);
		}
		if (!target->row_values || target->application != application) {
			target->application = application;
			if (!find_target(listing, index, &parts, entry->place, target))
				return false;
		}
		add_entry(profile, target->row_values, entry);
		if (target->part_values)
			add_entry(profile, target->part_values, entry);
	}
	for (size_t i = 0; i < listing->all.count; i++) {
		struct pp_row *row = listing->all.items[i];

		fill_cells(profile, row);
		for (size_t p = 0; p < row->parts.count; p++)
			fill_cells(profile, row->parts.items[p]);
	}
	return targets;
}

/* A row's claim to be rounded up. */
struct remainder {
	double fraction;
	struct pp_row *row;
};

static int compare_remainders(const void *left, const void *right)
{
	const struct remainder *a = left, *b = right;

	return OP_COMPARE(b->fraction, a->fraction) ?: pp_compare_identities(a->row, b->row);
}

/*
 * Gives the rows whole counts that add up to @sum, by the largest remainders: rounding each on its
 * own would let samples leave the total, or join it.
 */
static bool apportion(const struct pp_profile *profile, const struct pp_rows *rows, size_t index,
		      uint64_t sum)
{
	const struct pp_class *class = &profile->classes[index];
	OP_SCOPED(op_drop_memory) struct remainder *remainders = NULL;
	uint64_t given = 0;
	size_t count = 0;

	for (size_t i = 0; i < rows->count; i++) {
		struct pp_cell *cell = &rows->items[i]->self.now[index];

		given += cell->count = pp_class_count(class, cell->value);
	}
	if (given == sum || class->period == 1)
		return true;
	remainders = calloc(rows->count + 1, sizeof(*remainders));
	if (!remainders)
		return false;
	for (size_t i = 0; i < rows->count; i++) {
		struct pp_cell *cell = &rows->items[i]->self.now[index];
		double exact = (double)cell->value / class->period;

		if (cell->count && exact < (double)cell->count) {
			cell->count--;
			given--;
		}
		if (cell->value)
			remainders[count++] =
				(struct remainder){ exact - (double)cell->count, rows->items[i] };
	}
	op_sort(remainders, count, sizeof(*remainders), compare_remainders);
	for (size_t i = 0; i < count && given < sum; i++, given++)
		remainders[i].row->self.now[index].count++;
	return true;
}

static bool count_rows(struct pp_listing *listing, size_t index)
{
	const struct pp_class *class = &listing->profile->classes[index];
	uint64_t sum = 0;

	for (size_t i = 0; i < listing->all.count; i++)
		sum += listing->all.items[i]->self.now[index].value;
	if (!apportion(listing->profile, &listing->all, index, pp_class_count(class, sum)))
		return false;
	for (size_t i = 0; i < listing->all.count; i++) {
		struct pp_row *row = listing->all.items[i];
		const struct pp_cell *self = &row->self.now[index];
		struct pp_cell *total = row->total.now ? &row->total.now[index] : NULL;

		if (row->parts.count &&
		    !apportion(listing->profile, &row->parts, index, self->count))
			return false;
		if (total && total->value == self->value)
			total->count = self->count;
		else if (total)
			total->count = OP_MAX(pp_class_count(class, total->value), self->count);
	}
	return true;
}

static void set_whole(struct pp_listing *listing, size_t index, uint64_t whole)
{
	for (size_t i = 0; i < listing->all.count; i++) {
		struct pp_row *row = listing->all.items[i];

		row->self.now[index].whole = whole;
		if (row->total.now)
			row->total.now[index].whole = whole;
		for (size_t p = 0; p < row->parts.count; p++)
			row->parts.items[p]->self.now[index].whole =
				listing->view->global_percent ? whole : row->self.now[index].value;
	}
}

/* Totals cover the symbols that remain, unless rows include callees that may not. */
static bool filter_rows(struct pp_listing *listing)
{
	struct pp_profile *profile = listing->profile;
	struct pp_cell *dropped = pp_new_cells(listing);

	for (size_t i = 0; dropped && i < listing->all.count; i++) {
		struct pp_row *row = listing->all.items[i];

		if (pp_filter_keeps(&listing->view->filter, profile, row->at.symbol)) {
			if (!pp_rows_add(&listing->rows, row))
				return false;
			continue;
		}
		for (size_t c = 0; c < profile->n_classes && !listing->view->inclusive; c++)
			if (profile->classes[c].metric.columns[0].merge != ODB_MERGE_MAX)
				dropped[c].value += row->self.now[c].value;
	}
	for (size_t c = 0; dropped && c < profile->n_classes; c++)
		set_whole(listing, c, profile->classes[c].totals[0] - dropped[c].value);
	return dropped;
}

static bool has_applications(const struct pp_listing *listing)
{
	const struct pp_profile *profile = listing->profile;

	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct pp_image *first = NULL;

		for (size_t i = 0; i < listing->all.count; i++) {
			const struct pp_row *row = listing->all.items[i];

			/* A lone class also holds the callers that have no samples themselves. */
			if (profile->n_classes > 1 && !pp_row_figures(row)->now[c].value)
				continue;
			if (first && first != row->application)
				return true;
			first = row->application;
		}
	}
	return false;
}

static bool collect_rows(struct pp_listing *listing, struct op_error *err)
{
	OP_SCOPED(op_map_release) struct op_map index = { 0 };
	const struct pp_view *view = listing->view;

	if (pp_view_is_tree(view))
		return pp_add_tree(listing, err);
	if (!add_entries(listing, &index))
		return op_fail_memory(err);
	if ((view->layout == PP_LAYOUT_CALLGRAPH || view->inclusive) &&
	    !pp_add_calls(listing, &index, err))
		return false;
	for (size_t c = 0; c < listing->profile->n_classes; c++)
		if (!count_rows(listing, c))
			return op_fail_memory(err);
	if (!filter_rows(listing))
		return op_fail_memory(err);
	if (view->layout == PP_LAYOUT_CALLGRAPH)
		pp_share_arcs(listing);
	return true;
}

static bool collect(struct pp_profile *profile, const struct pp_view *view, bool is_compared,
		    struct pp_listing **ret, struct op_error *err)
{
	*ret = calloc(1, sizeof(**ret));
	if (!*ret)
		return op_fail_memory(err);
	(*ret)->profile = profile;
	(*ret)->view = view;
	(*ret)->is_compared = is_compared;
	if (!collect_rows(*ret, err))
		return false;
	(*ret)->has_applications = has_applications(*ret);
	return true;
}

bool pp_listing_create(struct pp_profile *profile, struct pp_profile *old,
		       const struct pp_view *view, struct pp_listing **ret, struct op_error *err)
{
	OP_SCOPED(pp_drop_listing) struct pp_listing *listing = NULL;

	if (old && (pp_view_is_tree(view) || view->layout == PP_LAYOUT_IMAGES))
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "this view cannot be a differential; compare with -l, -d, -c, "
			       "--inclusive or --format=folded");
	if (!collect(profile, view, old, &listing, err))
		return false;
	if (old &&
	    (!collect(old, view, true, &listing->old, err) || !pp_compare_rows(listing, err)))
		return false;
	if (!pp_arrange(listing))
		return op_fail_memory(err);
	*ret = op_take(listing);
	return true;
}

static void free_listing(struct pp_listing *listing)
{
	if (!listing)
		return;
	for (size_t i = 0; i < listing->all.count; i++)
		free(listing->all.items[i]->parts.items);
	free(listing->all.items);
	free(listing->rows.items);
	op_arena_release(&listing->arena);
	free(listing);
}

void pp_listing_destroy(struct pp_listing *listing)
{
	if (listing)
		free_listing(listing->old);
	free_listing(listing);
}

bool pp_row_ratio(const struct pp_row *row, const struct pp_ratio *ratio, double *ret)
{
	const struct pp_cell *cells = pp_row_figures(row)->now;

	if (!cells || !cells[ratio->denominator].value)
		return false;
	*ret = ratio->scale * (double)cells[ratio->numerator].value /
	       (double)cells[ratio->denominator].value;
	return true;
}
