// SPDX-License-Identifier: GPL-2.0-or-later
/* Differentials: joins the rows of two sides, and says how much each has changed. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "libpp/pairing.h"
#include "libpp/views.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* Standard errors that chance exceeds one time in twenty. */
#define NOISE_SIGMAS 1.96
/* Among hundreds of symbols some always exceed those, so a regression must show more. */
#define REGRESSION_SIGMAS 3.5
#define REGRESSION_POINTS 1

static void make_old(struct pp_figures *figures)
{
	figures->old = op_take(figures->now);
}

/* Addresses correspond only within a function whose size is unchanged. */
static uint64_t hash_position(const struct pp_frame *frame)
{
	const struct pp_symbol *symbol = frame->symbol;
	uint64_t hash = op_hash_mix(op_hash_mix(1, symbol->size), frame->address - symbol->address);

	if (symbol->kind == PP_SYMBOL_NAMED)
		return frame->line - symbol->line;
	return symbol->size ? hash : pp_hash_build(op_hash_mix(1, frame->address), symbol->image);
}

static bool pair_parts(struct pp_row *row, const struct pp_row *old)
{
	OP_SCOPED(op_map_release) struct op_map index = { 0 };

	for (size_t i = 0; i < row->parts.count; i++)
		if (!op_map_add(&index, hash_position(&row->parts.items[i]->at), i + 1))
			return false;
	for (size_t i = 0; i < old->parts.count; i++) {
		struct pp_row *part = old->parts.items[i];
		uintptr_t found = op_map_get(&index, hash_position(&part->at));

		make_old(&part->self);
		if (found)
			row->parts.items[found - 1]->self.old = part->self.old;
		else if (!pp_rows_add(&row->parts, part))
			return false;
	}
	return true;
}

static void make_arcs_old(struct pp_arcs *arcs)
{
	for (size_t i = 0; i < arcs->count; i++) {
		make_old(&arcs->items[i].figures);
		arcs->items[i].row = arcs->items[i].row->twin ?: arcs->items[i].row;
	}
}

static uint64_t hash_arc(const struct pp_arc *arc)
{
	uint64_t hash = op_hash_mix(arc->is_self, (uintptr_t)arc->row);

	return arc->site ? op_hash_mix(hash, hash_position(arc->site)) : hash;
}

static bool pair_arcs(struct pp_listing *listing, struct pp_arcs *arcs, const struct pp_arcs *old)
{
	OP_SCOPED(op_map_release) struct op_map index = { 0 };
	struct pp_arc *both;

	if (!old->count)
		return true;
	both = op_arena_array(&listing->arena, arcs->count + old->count, sizeof(*both));
	if (!both)
		return false;
	for (size_t i = 0; i < arcs->count; i++) {
		both[i] = arcs->items[i];
		if (!op_map_add(&index, hash_arc(&both[i]), i + 1))
			return false;
	}
	arcs->items = both;
	for (size_t i = 0; i < old->count; i++) {
		uintptr_t found = op_map_get(&index, hash_arc(&old->items[i]));

		if (found)
			both[found - 1].figures.old = old->items[i].figures.old;
		else
			both[arcs->count++] = old->items[i];
	}
	return true;
}

static bool take_over(struct pp_listing *listing, struct pp_row *old)
{
	struct pp_row *row = old->twin;

	make_old(&old->self);
	make_old(&old->total);
	make_arcs_old(&old->callers);
	make_arcs_old(&old->callees);
	if (!row) {
		for (size_t i = 0; i < old->parts.count; i++)
			make_old(&old->parts.items[i]->self);
		return pp_rows_add(&listing->rows, old);
	}
	row->self.old = old->self.old;
	row->total.old = old->total.old;
	return pair_parts(row, old) && pair_arcs(listing, &row->callers, &old->callers) &&
	       pair_arcs(listing, &row->callees, &old->callees);
}

bool pp_check_comparable(const struct pp_profile *profile, const struct pp_profile *old,
			 struct op_error *err)
{
	if (profile->n_classes != old->n_classes ||
	    pp_profile_axis(profile) != pp_profile_axis(old))
		return op_fail(
			err, OP_ERR_INVALID,
			"the two sides need like columns, but the old one has %zu and the new "
			"one %zu%s; use --merge=all, or choose with event:, cpu: or tid:",
			old->n_classes, profile->n_classes,
			profile->n_classes == old->n_classes ? " along another axis" : "");
	for (size_t c = 0; c < profile->n_classes; c++) {
		const char *name = profile->classes[c].metric.name;

		if (strcasecmp(name, old->classes[c].metric.name) != 0)
			return op_fail(
				err, OP_ERR_INVALID,
				"the old side counted %s and the new side %s; record both with "
				"the same event",
				old->classes[c].metric.name, name);
	}
	return true;
}

static void find_worst(struct pp_listing *listing)
{
	for (size_t i = 0; i < listing->rows.count; i++) {
		const struct pp_row *row = listing->rows.items[i];
		const struct pp_figures *figures = pp_row_figures(row);
		struct pp_change change = pp_listing_change(listing, figures, 0);
		double growth = figures->old && figures->old->value ? change.percent : INFINITY;

		/* Without a name, a function of another build only seems to be new. */
		if (!figures->old && row->at.symbol->kind == PP_SYMBOL_STRIPPED)
			continue;
		if (change.score < REGRESSION_SIGMAS * REGRESSION_SIGMAS ||
		    change.points < REGRESSION_POINTS || growth <= listing->worst_growth)
			continue;
		listing->worst = row;
		listing->worst_growth = growth;
	}
}

bool pp_compare_rows(struct pp_listing *listing, struct op_error *err)
{
	const struct pp_listing *old = listing->old;

	if (!pp_check_comparable(listing->profile, old->profile, err))
		return false;
	if (!pp_pair_rows(listing))
		return op_fail_memory(err);
	for (size_t i = 0; i < old->rows.count; i++)
		if (!take_over(listing, old->rows.items[i]))
			return op_fail_memory(err);
	listing->has_applications |= old->has_applications;
	find_worst(listing);
	return true;
}

/* How many samples were really taken of @value. */
static double samples_in(const struct pp_class *class, uint64_t value)
{
	return (double)value / class->period * class->counted_share;
}

struct pp_change pp_listing_change(const struct pp_listing *listing,
				   const struct pp_figures *figures, size_t class_index)
{
	const struct pp_class *class = &listing->profile->classes[class_index];
	const struct pp_class *old_class = &listing->old->profile->classes[class_index];
	const struct pp_cell *now = figures->now ? &figures->now[class_index] : NULL;
	const struct pp_cell *old = figures->old ? &figures->old[class_index] : NULL;
	double share = now ? pp_cell_percent(now) / 100 : 0;
	double old_share = old ? pp_cell_percent(old) / 100 : 0;
	double n = samples_in(class, now ? now->whole : class->totals[0]);
	double old_n = samples_in(old_class, old ? old->whole : old_class->totals[0]);
	struct pp_change change = { .points = 100 * (share - old_share), .score = INFINITY };

	if (old_share > 0)
		change.percent = change.points / old_share;
	if (class->is_sampled && n > 0 && old_n > 0) {
		/* The test for two proportions, with Yates's correction for small counts. */
		double pooled = (share * n + old_share * old_n) / (n + old_n);
		double spread = 1 / n + 1 / old_n;
		double gap = fabs(share - old_share) - spread / 2;

		change.score = gap > 0 ? gap * gap / (pooled * (1 - pooled) * spread) : 0;
		change.is_noise = change.score <= NOISE_SIGMAS * NOISE_SIGMAS;
	}
	return change;
}
