// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/fetch.h"

#include "fleet/schema.h"
#include "fleet/scope.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

struct fetch {
	const struct pp_load_options *options;
	enum fleet_grain grain;
	struct fleet_client client;
	struct fleet_scope scope;
	struct fleet_dictionary dictionary;
	struct fleet_wanted wanted;
	struct fleet_totals totals;
	size_t sums_capacity, notes_capacity;
};

static void release_fetch(struct fetch *fetch)
{
	free(fetch->totals.sums);
	free(fetch->totals.notes);
	fleet_wanted_release(&fetch->wanted);
	fleet_dictionary_release(&fetch->dictionary);
	fleet_scope_release(&fetch->scope);
	fleet_client_release(&fetch->client);
}

static enum fleet_grain choose_grain(unsigned wants, unsigned traits)
{
	/* An inlined function's line is that of its first address. */
	if ((wants & (PP_WANT_ADDRESSES | PP_WANT_FRAME_LINES | PP_WANT_OWN_LINES)) ||
	    ((wants & PP_WANT_INLINES) && (wants & PP_WANT_SYMBOL_LINES)))
		return FLEET_GRAIN_ADDRESSES;
	return (wants & PP_WANT_CALLERS) || (traits & FLEET_TRAIT_CALLS) ? FLEET_GRAIN_STACKS
									 : FLEET_GRAIN_FUNCTIONS;
}

/* Whether the report has a column for each value of some label. */
static bool needs_contexts(const struct fetch *fetch)
{
	const unsigned merge = fetch->options->merge, traits = fetch->scope.traits;

	return fetch->options->separate || ((traits & ODB_LABEL_CPU) && !(merge & PP_AXIS_CPU)) ||
	       ((traits & ODB_LABEL_TGID) && !(merge & PP_AXIS_TGID)) ||
	       ((traits & ODB_LABEL_TID) && !(merge & (PP_AXIS_TGID | PP_AXIS_TID)));
}

/* This is where a report's time goes. One 64-bit key takes the database a third as long as two. */
static bool fetch_sums(struct fetch *fetch, bool of_peaks, struct op_error *err)
{
	static const unsigned kinds[] = { [FLEET_GRAIN_FUNCTIONS] = FLEET_SITE,
					  [FLEET_GRAIN_STACKS] = FLEET_STACK,
					  [FLEET_GRAIN_ADDRESSES] = FLEET_STACK + FLEET_EXACT };
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };
	const bool by_context = needs_contexts(fetch);
	const char *keys = by_context ? "id, context" : "id", *rule = of_peaks ? "max" : "sum";
	struct fleet_totals *totals = &fetch->totals;

	op_buffer_printf(&query.sql,
			 "SELECT %s, %s(value1), %s(value2) FROM $.samples ARRAY JOIN keys AS id, "
			 "values1 AS value1, values2 AS value2",
			 keys, rule, rule);
	fleet_scope_samples(&fetch->scope, fetch->grain, &query);
	op_buffer_printf(&query.sql, " AND is_peak = %d GROUP BY %s", of_peaks, keys);
	if (!fleet_select(&fetch->client, &query, err))
		return false;
	while (fleet_has_rows(&query.rows)) {
		struct fleet_sum sum = { .key = op_cursor_u64(&query.rows) };

		sum.context = by_context ? op_cursor_u64(&query.rows) : 0;
		sum.values[0] = op_cursor_u64(&query.rows);
		sum.values[1] = op_cursor_u64(&query.rows);
		if (!op_reserve(totals->sums, fetch->sums_capacity, totals->n_sums + 1))
			return op_fail_memory(err);
		totals->sums[totals->n_sums++] = sum;
		fleet_want(&fetch->wanted, kinds[fetch->grain], sum.key);
		fleet_want(&fetch->wanted, FLEET_CONTEXT, sum.context);
	}
	return fleet_check_rows(&fetch->client, &query, err);
}

static bool fetch_notes(struct fetch *fetch, struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };
	struct fleet_totals *totals = &fetch->totals;

	op_buffer_add_text(&query.sql, "SELECT note, sum(amount) FROM $.epochs ARRAY JOIN notes AS "
				       "note, counts AS amount");
	fleet_scope_epochs(&fetch->scope, &query);
	op_buffer_add_text(&query.sql, " GROUP BY note ORDER BY note");
	if (!fleet_select(&fetch->client, &query, err))
		return false;
	while (fleet_has_rows(&query.rows)) {
		struct fleet_note note = { .id = op_cursor_u64(&query.rows) };

		note.count = op_cursor_u64(&query.rows);
		if (!op_reserve(totals->notes, fetch->notes_capacity, totals->n_notes + 1))
			return op_fail_memory(err);
		totals->notes[totals->n_notes++] = note;
		fleet_want(&fetch->wanted, FLEET_COUNTER, note.id);
		fleet_want(&fetch->wanted, FLEET_RATIO, note.id);
	}
	return fleet_check_rows(&fetch->client, &query, err);
}

/* The database's threads answer in any order, and a report must be the same each time. */
static int compare_sums(const void *left, const void *right)
{
	const struct fleet_sum *a = left, *b = right;

	return OP_COMPARE(a->key, b->key) ?: OP_COMPARE(a->context, b->context);
}

static bool fetch_totals(struct fetch *fetch, struct op_error *err)
{
	const struct fleet_scope *scope = &fetch->scope;
	struct fleet_totals *totals = &fetch->totals;

	fetch->grain = choose_grain(fetch->options->wants, scope->traits);
	totals->origin = scope->origin;
	totals->end_ns = scope->span.end_ns - scope->span.start_ns;
	if (!fetch_sums(fetch, false, err) ||
	    ((scope->traits & FLEET_TRAIT_PEAKS) && !fetch_sums(fetch, true, err)) ||
	    !fetch_notes(fetch, err))
		return false;
	op_sort(totals->sums, totals->n_sums, sizeof(*totals->sums), compare_sums);
	return fleet_dictionary_fetch(&fetch->dictionary, &fetch->client, scope->days,
				      &fetch->wanted, err);
}

bool fleet_fetch(const struct pp_spec *spec, const struct pp_load_options *options,
		 struct pp_remote *remote, struct op_error *err)
{
	OP_SCOPED(release_fetch) struct fetch fetch = { .options = options };

	fetch.scope = (struct fleet_scope){ .client = &fetch.client, .spec = spec };
	if (!fleet_client_init(&fetch.client, pp_spec_value(spec, PP_TAG_FLEET), options->notices,
			       err) ||
	    !fleet_schema_check(&fetch.client, err) ||
	    !fleet_scope_find(&fetch.scope, &fetch.dictionary, err) || !fetch_totals(&fetch, err))
		return false;
	remote->has_callers =
		(options->wants & PP_WANT_CALLERS) || (fetch.scope.traits & FLEET_TRAIT_CALLS);
	return fleet_assemble(&fetch.totals, &fetch.dictionary, remote, err) ||
	       op_fail_within(err, "cannot read the fleet at %s", fetch.client.endpoint.base);
}
