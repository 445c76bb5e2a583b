// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/scope.h"

#include <inttypes.h>

#include "fleet/schema.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_LISTED 12

/* The first few of the values that a tag could have had. */
struct choices {
	struct op_strings values;
	bool has_more;
};

static void release_choices(struct choices *choices)
{
	op_strings_release(&choices->values);
}

static void add_choice(struct choices *choices, const char *value)
{
	if (*value && !op_strings_contain(&choices->values, value))
		choices->has_more |= choices->values.count == MAX_LISTED ||
				     !op_strings_add(&choices->values, value);
}

static void tell_choices(const struct fleet_scope *scope, enum pp_tag tag, struct choices *choices)
{
	OP_SCOPED(op_buffer_release) struct op_buffer line = { 0 };

	op_strings_sort(&choices->values);
	for (size_t i = 0; i < choices->values.count; i++) {
		op_buffer_add_text(&line, i ? ", " : "");
		op_add_printable(&line, choices->values.items[i]);
	}
	if (scope->spec->items[tag].count)
		op_inform(scope->client->notices, "the fleet has %s: %s%s", pp_tag_name(tag),
			  line.len ? op_buffer_text(&line) : "none",
			  choices->has_more ? " and more" : "");
}

void fleet_scope_release(struct fleet_scope *scope)
{
	op_buffer_release(&scope->senders);
	op_buffer_release(&scope->contexts);
	op_arena_release(&scope->arena);
}

static void add_set(struct fleet_query *query, const char *column, const char *name,
		    const struct op_buffer *ids)
{
	struct fleet_upload *set = query->sets;

	if (!ids->len)
		return;
	set += !!set->name;
	*set = (struct fleet_upload){ name, ids };
	op_buffer_printf(&query->sql, " AND %s IN %s", column, name);
}

/* As pp_range_takes(), but for a rival. The numbers are signed, so that no difference wraps. */
static void add_overlap(struct op_buffer *sql, const struct pp_range *range)
{
	static const char end[] = "toInt64(greatest(end_ns, start_ns + 1))";
	const int64_t since = (int64_t)OP_MIN(range->since_ns, INT64_MAX - 1);
	const int64_t until = (int64_t)OP_MAX(OP_MIN(range->until_ns ?: INT64_MAX, INT64_MAX),
					      (uint64_t)since + 1);

	op_buffer_printf(sql,
			 "least(%s - %" PRId64 ", %" PRId64 " - toInt64(start_ns)) > "
			 "least(intDiv(%s - toInt64(start_ns), %d), toInt64(%" PRIu64 "))",
			 end, since, until, end, PP_SLACK_DIVISOR,
			 pp_range_slack((uint64_t)(until - since)));
}

static void add_window(const struct fleet_scope *scope, struct fleet_query *query)
{
	const struct pp_range *range = &scope->spec->range;
	struct op_buffer *sql = &query->sql;

	op_buffer_printf(sql, " WHERE day >= toDate(%u)", fleet_day(range->since_ns));
	if (pp_range_is_set(range)) {
		op_buffer_add_text(sql, " AND ");
		add_overlap(sql, range);
	}
	if (range->rival_since_ns) {
		op_buffer_add_text(sql, " AND NOT ");
		add_overlap(sql, &(struct pp_range){ .since_ns = range->rival_since_ns });
	}
}

/*
 * For each original epoch, the attempt that counts is one of the widest that hold it. Two ranges
 * of a series nest or are apart, so an attempt wins for all of its epochs or for none.
 */
static void add_winners(const struct fleet_scope *scope, struct fleet_query *query)
{
	op_buffer_add_text(&query->sql,
			   " AND attempt IN (SELECT argMax(attempt, (last_epoch - first_epoch, "
			   "attempt)) FROM $.epochs$ ARRAY JOIN range(toUInt32(last_epoch - "
			   "first_epoch + 1)) AS step");
	add_window(scope, query);
	add_set(query, "sender", "senders", &scope->senders);
	op_buffer_add_text(&query->sql, " GROUP BY series, first_epoch + step)");
}

/*
 * Epochs that arrive meanwhile could have definitions on a day that will not be searched. WHERE
 * would test each element of the arrays.
 */
static void add_times(const struct fleet_scope *scope, struct fleet_query *query)
{
	op_buffer_printf(
		&query->sql,
		" PREWHERE day >= toDate(%u) AND day <= toDate(%u) AND time >= toDateTime(%llu)"
		" AND time <= toDateTime(%llu)",
		scope->days[0], scope->days[1], scope->first_end_ns / OP_NS_PER_S,
		scope->span.end_ns / OP_NS_PER_S);
}

void fleet_scope_epochs(const struct fleet_scope *scope, struct fleet_query *query)
{
	add_times(scope, query);
	add_winners(scope, query);
}

void fleet_scope_samples(const struct fleet_scope *scope, unsigned grain, struct fleet_query *query)
{
	fleet_scope_epochs(scope, query);
	op_buffer_printf(&query->sql, " AND grain = %u", grain);
	add_set(query, "context", "contexts", &scope->contexts);
}

static bool fail_empty(const struct fleet_scope *scope, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer words = { 0 };

	for (size_t i = 0; i < scope->spec->words.count; i++)
		op_buffer_printf(&words, " %s", scope->spec->words.items[i]);
	return op_fail(err, OP_ERR_NOT_FOUND, "no samples match%s", op_buffer_text(&words));
}

static bool take_sender(struct fleet_scope *scope, struct op_cursor *rows, struct choices *hosts,
			struct choices *all_labels)
{
	OP_SCOPED(op_strings_release) struct op_strings labels = { 0 };
	OP_SCOPED(op_arena_release) struct op_arena texts = { 0 };
	const uint64_t id = op_cursor_u64(rows);
	const struct odb_origin origin = { .host = fleet_take_text(rows, &texts) };

	if (!origin.host)
		return false;
	add_choice(hosts, origin.host);
	for (uint64_t count = op_cursor_uleb(rows); count && !rows->failed; count--) {
		const char *label = fleet_take_text(rows, &texts);

		if (!label || !op_strings_add(&labels, label))
			return false;
		add_choice(all_labels, label);
	}
	if (pp_spec_takes_origin(scope->spec, &origin) &&
	    pp_spec_takes_labels(scope->spec, &labels))
		fleet_add_u64(&scope->senders, id);
	return !scope->senders.failed;
}

static bool choose_senders(struct fleet_scope *scope, struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };
	OP_SCOPED(release_choices) struct choices hosts = { 0 }, labels = { 0 };

	if (!scope->spec->items[PP_TAG_HOST].count && !scope->spec->items[PP_TAG_LABEL].count)
		return true;
	op_buffer_add_text(&query.sql, "SELECT sender, any(host), any(labels) FROM $.epochs");
	add_window(scope, &query);
	op_buffer_add_text(&query.sql, " GROUP BY sender ORDER BY any(host)");
	if (!fleet_select(scope->client, &query, err))
		return false;
	while (fleet_has_rows(&query.rows))
		if (!take_sender(scope, &query.rows, &hosts, &labels))
			return op_fail_memory(err);
	if (!fleet_check_rows(scope->client, &query, err))
		return false;
	/* If there is no epoch at all, the next query will say so. */
	if (scope->senders.len || !query.reply.len)
		return true;
	tell_choices(scope, PP_TAG_HOST, &hosts);
	tell_choices(scope, PP_TAG_LABEL, &labels);
	return fail_empty(scope, err);
}

static bool fail_without_epochs(const struct fleet_scope *scope, struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };
	const struct pp_range *range = &scope->spec->range;
	struct pp_coverage coverage = { 0 };

	if (!pp_range_is_set(range))
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "no samples in the fleet at %s; send some with \"opfleet push\"",
			       scope->client->endpoint.base);
	op_buffer_printf(&query.sql,
			 "SELECT maxIf(end_ns, start_ns < %" PRIu64
			 "), minIf(start_ns, start_ns >= "
			 "%" PRIu64 ") FROM $.epochs",
			 range->since_ns, range->since_ns);
	if (fleet_select(scope->client, &query, err)) {
		coverage.before_ns = op_cursor_u64(&query.rows);
		coverage.after_ns = op_cursor_u64(&query.rows);
	}
	return pp_coverage_fail(&coverage, range, err);
}

static void tell_coverage(struct fleet_scope *scope, uint64_t n_epochs, uint64_t n_hosts)
{
	const struct pp_coverage coverage = { .span = scope->span,
					      .recorded_ns =
						      scope->span.end_ns - scope->span.start_ns };

	op_inform(scope->client->notices, "adding up %" PRIu64 " epoch%s of %" PRIu64 " host%s",
		  n_epochs, n_epochs == 1 ? "" : "s", n_hosts, n_hosts == 1 ? "" : "s");
	pp_coverage_report(&coverage, &scope->spec->range, scope->client->notices);
}

/* A fact in which the epochs differ is left out. */
static bool survey(struct fleet_scope *scope, struct op_error *err)
{
	static const char *const columns[] = { "host",	 "writer",  "command",
					       "kernel", "machine", "cpu_name" };
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };
	struct odb_origin *origin = &scope->origin;
	const char **texts[] = { &origin->host,	  &origin->writer,  &origin->command,
				 &origin->kernel, &origin->machine, &origin->cpu_name };
	uint64_t n_epochs, n_hosts;

	op_buffer_add_text(&query.sql,
			   "SELECT count(), uniqExact(host), min(start_ns), "
			   "max(end_ns), min(end_ns), groupBitOr(traits), "
			   "if(min(cpu_khz) = max(cpu_khz), min(cpu_khz), toUInt64(0))");
	for (size_t i = 0; i < OP_COUNT(columns); i++)
		op_buffer_printf(&query.sql, ", if(min(%s) = max(%s), min(%s), '')", columns[i],
				 columns[i], columns[i]);
	op_buffer_add_text(&query.sql, " FROM $.epochs");
	add_window(scope, &query);
	add_winners(scope, &query);
	if (!fleet_select(scope->client, &query, err))
		return false;
	n_epochs = op_cursor_u64(&query.rows);
	if (!n_epochs)
		return fail_without_epochs(scope, err);
	n_hosts = op_cursor_u64(&query.rows);
	origin->start_real_ns = scope->span.start_ns = op_cursor_u64(&query.rows);
	scope->span.end_ns = op_cursor_u64(&query.rows);
	scope->first_end_ns = op_cursor_u64(&query.rows);
	scope->days[0] = fleet_day(scope->first_end_ns);
	scope->days[1] = fleet_day(scope->span.end_ns);
	scope->traits = op_cursor_u8(&query.rows);
	origin->cpu_khz = op_cursor_u64(&query.rows);
	for (size_t i = 0; i < OP_COUNT(texts); i++)
		if (!(*texts[i] = fleet_take_text(&query.rows, &scope->arena)))
			return op_fail_memory(err);
	if (n_hosts > 1)
		origin->host = op_arena_printf(&scope->arena, "%" PRIu64 " hosts", n_hosts);
	if (!fleet_check_rows(scope->client, &query, err))
		return false;
	tell_coverage(scope, n_epochs, n_hosts);
	return true;
}

static bool selects_contexts(const struct pp_spec *spec)
{
	for (enum pp_tag tag = PP_TAG_CPU; tag <= PP_TAG_CGROUP; tag++)
		if (spec->items[tag].count)
			return true;
	return false;
}

static bool choose_contexts(struct fleet_scope *scope, struct fleet_dictionary *dictionary,
			    struct op_error *err)
{
	OP_SCOPED(fleet_query_release) struct fleet_query query = { 0 };
	OP_SCOPED(release_choices) struct choices comms = { 0 }, cgroups = { 0 };
	OP_SCOPED(fleet_wanted_release) struct fleet_wanted wanted = { 0 };
	struct pp_spec spec = *scope->spec;

	/* A state is part of a site, and is picked when the profile is loaded. */
	spec.items[PP_TAG_STATE] = (struct op_strings){ 0 };
	op_buffer_add_text(&query.sql, "SELECT DISTINCT context FROM $.samples");
	fleet_scope_samples(scope, FLEET_GRAIN_FUNCTIONS, &query);
	if (!fleet_select(scope->client, &query, err))
		return false;
	for (struct op_cursor ids = query.rows; op_cursor_left(&ids);)
		fleet_want(&wanted, FLEET_CONTEXT, op_cursor_u64(&ids));
	if (!fleet_dictionary_fetch(dictionary, scope->client, scope->days, &wanted, err))
		return false;
	while (fleet_has_rows(&query.rows)) {
		const uint64_t id = op_cursor_u64(&query.rows);
		struct odb_context context = { 0 };

		if (!fleet_read_item(fleet_dictionary_get(dictionary, id), FLEET_CONTEXT, &context,
				     &scope->arena))
			return op_fail(err, OP_ERR_CORRUPT, "a row of \"definitions\" is damaged");
		add_choice(&comms, context.comm);
		add_choice(&cgroups, context.cgroup);
		if (pp_spec_takes_context(&spec, &context))
			fleet_add_u64(&scope->contexts, id);
	}
	if (scope->contexts.len)
		return true;
	tell_choices(scope, PP_TAG_COMM, &comms);
	tell_choices(scope, PP_TAG_CGROUP, &cgroups);
	return fail_empty(scope, err);
}

bool fleet_scope_find(struct fleet_scope *scope, struct fleet_dictionary *dictionary,
		      struct op_error *err)
{
	return choose_senders(scope, err) && survey(scope, err) &&
	       (!selects_contexts(scope->spec) || choose_contexts(scope, dictionary, err));
}
