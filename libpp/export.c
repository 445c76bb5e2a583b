// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/export.h"

#include <string.h>
#include <strings.h>

#include "libdb/calls.h"
#include "libutil/array.h"
#include "libutil/map.h"
#include "libutil/scoped.h"

static bool is_same_event(const struct odb_metric *a, const struct odb_metric *b)
{
	return !strcasecmp(a->name, b->name) && a->count == b->count &&
	       a->unit_mask == b->unit_mask && a->excludes_kernel == b->excludes_kernel &&
	       a->excludes_user == b->excludes_user && a->n_columns == b->n_columns;
}

static bool has_series(const struct pp_export *export, const char *name)
{
	for (size_t i = 0; i < export->n_series; i++)
		if (!strcmp(export->series[i].name, name))
			return true;
	return false;
}

static bool is_letter(char c)
{
	return (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
}

/* Viewers take these names in options and formulas. */
static bool add_series(struct pp_export *export, struct pp_series series, const char *event,
		       const char *column)
{
	const char *initial = is_letter(*event ?: *column) ? "" : "event_";
	char *plain = op_arena_printf(&export->arena, "%s%s%s%s", initial, event,
				      *event && *column ? "_" : "", column);

	for (char *at = plain; at && *at; at++)
		if (!is_letter(*at) && (*at < '0' || *at > '9'))
			*at = '_';
	series.name = plain;
	for (unsigned n = 2; series.name && has_series(export, series.name); n++)
		series.name = op_arena_printf(&export->arena, "%s_%u", plain, n);
	export->series[export->n_series++] = series;
	return series.name;
}

static bool add_event(struct pp_export *export, const struct pp_class *class,
		      const struct op_notices *notices)
{
	const struct odb_metric *metric = &class->metric;
	bool has_others = export->profile->axes & (PP_AXIS_EVENT | PP_AXIS_UNIT_MASK);
	const struct pp_series samples = { .unit = "count", .class = class, .is_samples = true };

	if (class->is_sampled &&
	    !add_series(export, samples, has_others ? metric->name : "", ODB_COLUMN_SAMPLES))
		return false;
	for (uint32_t i = 0; i < metric->n_columns; i++) {
		const struct odb_column *column = &metric->columns[i];
		struct pp_series series = { .unit = column->unit, .class = class, .column = i };

		/* A call's duration has its callees' in it, and a viewer would add them again. */
		if (class->is_sampled ? i == 1
				      : odb_metric_is_traced(metric) && i >= ODB_CALL_DURATION)
			continue;
		if (column->merge == ODB_MERGE_MAX && i) {
			op_inform(notices,
				  "the column %s of %s is left out: it holds maxima, which a "
				  "viewer would add up",
				  column->name, metric->name);
			continue;
		}
		if (column->merge == ODB_MERGE_MAX)
			op_warn(notices,
				"%s holds a maximum for each stack; a viewer's sums of those are "
				"upper bounds",
				metric->name);
		if (!add_series(export, series, metric->name, i ? column->name : ""))
			return false;
	}
	return true;
}

static bool list_series(struct pp_export *export, const struct op_notices *notices)
{
	const struct pp_profile *profile = export->profile;

	export->series =
		op_arena_array(&export->arena, profile->row_values, sizeof(*export->series));
	export->first_series = op_arena_array(&export->arena, profile->n_classes, sizeof(uint32_t));
	if (!export->series || !export->first_series)
		return false;
	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct pp_class *class = &profile->classes[c];
		uint32_t *at = &export->first_series[c];

		while (*at < export->n_series &&
		       !is_same_event(&export->series[*at].class->metric, &class->metric))
			++*at;
		if (*at == export->n_series && !add_event(export, class, notices))
			return false;
	}
	return true;
}

/* The entries of one class that make one row of a symbol listing. */
struct share {
	uint32_t class_index;
	uint32_t application;
	uint32_t symbol;
	uint64_t weight, weight_seen;
	uint64_t samples, samples_given;
	double remainder;
};

struct shares {
	struct share **items;
	size_t count, capacity;
	struct op_map index;
	struct op_arena arena;
};

static void release_shares(struct shares *shares)
{
	free(shares->items);
	op_map_release(&shares->index);
	op_arena_release(&shares->arena);
}

static struct share *share_of(struct shares *shares, const struct pp_profile *profile,
			      const struct pp_entry *entry)
{
	const struct pp_context *context = &profile->contexts[entry->context];
	uint32_t symbol = profile->frames[profile->places[entry->place].first_frame].symbol->index;
	uint64_t key = op_hash_mix(0, context->class_index) +
		       ((uint64_t)context->application << 32 | symbol);
	struct op_map_probe probe = op_map_probe(&shares->index, key);
	struct share *share;

	while ((share = op_map_next_pointer(&probe)))
		if (share->class_index == context->class_index)
			return share;
	share = op_arena_array(&shares->arena, 1, sizeof(*share));
	if (!share || !op_reserve(shares->items, shares->capacity, shares->count + 1) ||
	    !op_map_add(&shares->index, key, (uintptr_t)share))
		return NULL;
	*share = (struct share){ context->class_index, context->application, .symbol = symbol };
	return shares->items[shares->count++] = share;
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = *(struct share *const *)left, *b = *(struct share *const *)right;

	return OP_COMPARE(a->class_index, b->class_index) ?:
		       OP_COMPARE(b->remainder, a->remainder) ?:
		       OP_COMPARE(a->symbol, b->symbol) ?:
		       OP_COMPARE(a->application, b->application);
}

/* By the largest remainders, as a listing does. */
static void round_shares(struct shares *shares, const struct pp_profile *profile)
{
	for (size_t i = 0; i < shares->count; i++) {
		struct share *share = shares->items[i];
		double exact = (double)share->weight / profile->classes[share->class_index].period;

		share->samples = (uint64_t)OP_MIN(exact, 0x1p63);
		share->remainder = exact - (double)share->samples;
	}
	op_sort(shares->items, shares->count, sizeof(*shares->items), compare_shares);
	for (size_t first = 0, end = 0; first < shares->count; first = end) {
		uint32_t index = shares->items[first]->class_index;
		uint64_t weight = 0, given = 0, due;

		for (; end < shares->count && shares->items[end]->class_index == index; end++) {
			weight += shares->items[end]->weight;
			given += shares->items[end]->samples;
		}
		due = pp_class_count(&profile->classes[index], weight);
		for (size_t i = first; i < end && given < due; i++, given++)
			shares->items[i]->samples++;
	}
}

/* Rounds so that each function, and so the whole, has the samples of the text report. */
static bool count_samples(struct pp_export *export)
{
	const struct pp_profile *profile = export->profile;
	OP_SCOPED(release_shares) struct shares shares = { 0 };
	OP_SCOPED(op_drop_memory)
	struct share **owners = calloc(profile->n_entries + 1, sizeof(*owners));

	export->samples = op_arena_array(&export->arena, profile->n_entries + 1, sizeof(uint64_t));
	if (!owners || !export->samples)
		return false;
	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];

		if (!pp_entry_class(profile, entry)->is_sampled ||
		    !profile->values[entry->first_value])
			continue;
		owners[i] = share_of(&shares, profile, entry);
		if (!owners[i])
			return false;
		owners[i]->weight += profile->values[entry->first_value];
	}
	round_shares(&shares, profile);
	for (size_t i = 0; i < profile->n_entries; i++) {
		struct share *share = owners[i];
		double part;

		if (!share)
			continue;
		share->weight_seen += profile->values[profile->entries[i].first_value];
		part = (double)share->weight_seen / (double)share->weight;
		export->samples[i] =
			(uint64_t)(part * (double)share->samples + 0.5) - share->samples_given;
		share->samples_given += export->samples[i];
	}
	return true;
}

static bool prepare(struct pp_export *export, struct pp_profile *profile,
		    const struct pp_report *report, const struct op_notices *notices)
{
	export->profile = profile;
	export->filter = &report->view->filter;
	return list_series(export, notices) && count_samples(export);
}

bool pp_export_prepare(const struct pp_report *report, struct pp_export *now, struct pp_export *old,
		       struct op_error *err)
{
	if (report->old && !pp_check_comparable(report->profile, report->old, err))
		return false;
	if (!prepare(now, report->profile, report, report->profile->options.notices) ||
	    (report->old && !prepare(old, report->old, report, NULL)))
		return op_fail_memory(err);
	if (report->old && old->n_series != now->n_series)
		return op_fail(err, OP_ERR_INVALID,
			       "the two sides have different columns; record both in the same way");
	return true;
}

void pp_export_release(struct pp_export *export)
{
	op_arena_release(&export->arena);
}

static bool fill(const struct pp_export *export, const struct pp_entry *entry, uint64_t samples,
		 uint64_t *values)
{
	const struct pp_profile *profile = export->profile;
	size_t first = export->first_series[profile->contexts[entry->context].class_index];
	const struct pp_series *series = export->series;
	const uint64_t *stored = &profile->values[entry->first_value];
	uint64_t any = 0;

	memset(values, 0, export->n_series * sizeof(*values));
	for (size_t i = first; i < export->n_series && series[i].class == series[first].class; i++)
		any |= values[i] = series[i].is_samples ? samples : stored[series[i].column];
	return any;
}

bool pp_export_values(const struct pp_export *export, size_t index, uint64_t *values)
{
	struct pp_profile *profile = export->profile;
	const struct pp_entry *entry = &profile->entries[index];

	return fill(export, entry, export->samples[index], values) &&
	       pp_filter_keeps(export->filter, profile,
			       pp_place_frame(profile, entry->place)->symbol);
}

void pp_export_arc_values(const struct pp_export *export, const struct pp_entry *arc,
			  uint64_t *values)
{
	const struct pp_profile *profile = export->profile;

	fill(export, arc,
	     pp_class_count(pp_entry_class(profile, arc), profile->values[arc->first_value]),
	     values);
}

const struct pp_image *pp_export_program(const struct pp_profile *profile,
					 const struct pp_entry *entry)
{
	const struct pp_context *context = &profile->contexts[entry->context];

	return profile->images[context->application ?: context->program ?:
					profile->places[entry->place].image];
}

const char *pp_export_name(struct pp_profile *profile, struct pp_symbol *symbol)
{
	return profile->options.wants & PP_WANT_SYMBOLS ? pp_symbol_name(profile, symbol)
							: symbol->image->short_name;
}
