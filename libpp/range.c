// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/range.h"

#include <stdio.h>

/* An epoch ends a moment after its minute does, which must not bring it into the next minute. */
#define MAX_LATENESS_NS (100 * OP_NS_PER_MS)
#define MAX_SLACK_NS OP_NS_PER_S
#define RANGE_TEXT_BYTES (2 * OP_TIME_TEXT_BYTES + 16)

bool pp_range_parse(struct pp_range *range, const char *since, const char *until, uint64_t now_ns,
		    struct op_error *err)
{
	struct op_moment from = { 0 }, to = { 0 };

	if ((since && !op_parse_moment("since:", since, now_ns, now_ns, &from, err)) ||
	    (until && !op_parse_moment("until:", until, now_ns, now_ns, &to, err)))
		return false;
	/* A time of day belongs to the day of the other end. */
	if (to.kind == OP_MOMENT_TIME_OF_DAY && from.kind != OP_MOMENT_AGO &&
	    !op_parse_moment("until:", until, now_ns, from.ns + OP_NS_PER_DAY - 1, &to, err))
		return false;
	if (from.kind == OP_MOMENT_TIME_OF_DAY && until && to.kind != OP_MOMENT_TIME_OF_DAY &&
	    !op_parse_moment("since:", since, now_ns, OP_MIN(to.ns, now_ns), &from, err))
		return false;
	*range = (struct pp_range){ .since_ns = since ? OP_MAX(from.ns, 1) : 0,
				    .until_ns = until ? OP_MAX(to.ns, 1) : 0 };
	return true;
}

static uint64_t end_of(const struct pp_range *range)
{
	return range->until_ns ?: UINT64_MAX;
}

bool pp_range_check(const struct pp_range *range, struct op_error *err)
{
	char since[OP_TIME_TEXT_BYTES], until[OP_TIME_TEXT_BYTES];

	return range->since_ns <= end_of(range) ||
	       op_fail(err, OP_ERR_INVALID,
		       "since: (%s) is later than until: (%s); the hour before the last is "
		       "since:2h until:1h",
		       op_format_moment(range->since_ns, since),
		       op_format_moment(range->until_ns, until));
}

void pp_range_separate(struct pp_range *a, struct pp_range *b)
{
	if (end_of(a) <= b->since_ns)
		a->rival_since_ns = b->since_ns;
	else if (end_of(b) <= a->since_ns)
		b->rival_since_ns = a->since_ns;
}

uint64_t pp_range_slack(uint64_t length_ns)
{
	return OP_MIN(length_ns / PP_SLACK_DIVISOR, MAX_SLACK_NS);
}

/* An epoch begins just after its round time, and a range of that very instant means it. */
static uint64_t lateness_of(const struct pp_range *range)
{
	return range->since_ns && range->since_ns == range->until_ns ? MAX_LATENESS_NS : 0;
}

bool pp_range_takes(const struct pp_range *range, struct odb_span span)
{
	/* Either may be a mere instant. */
	const uint64_t end_ns = OP_MAX(span.end_ns, span.start_ns + 1);
	const uint64_t until_ns = OP_MAX(end_of(range), range->since_ns + 1);
	const uint64_t late_ns = lateness_of(range);
	const uint64_t slack_ns =
		pp_range_slack(OP_MIN(end_ns - span.start_ns, until_ns - range->since_ns));

	if (range->rival_since_ns &&
	    pp_range_takes(&(struct pp_range){ .since_ns = range->rival_since_ns }, span))
		return false;
	return !pp_range_is_set(range) || (end_ns > range->since_ns + late_ns + slack_ns &&
					   span.start_ns + slack_ns < until_ns + late_ns);
}

bool pp_range_may_take(const struct pp_range *range, struct odb_span bounds)
{
	return bounds.end_ns >= range->since_ns &&
	       bounds.start_ns <= end_of(range) + lateness_of(range);
}

void pp_coverage_take(struct pp_coverage *coverage, struct odb_span span)
{
	if (!coverage->n_taken++ || span.start_ns < coverage->span.start_ns)
		coverage->span.start_ns = span.start_ns;
	coverage->span.end_ns = OP_MAX(coverage->span.end_ns, span.end_ns);
	coverage->recorded_ns += span.end_ns - span.start_ns;
}

void pp_coverage_leave(struct pp_coverage *coverage, const struct pp_range *range,
		       struct odb_span span)
{
	if (span.start_ns < range->since_ns)
		coverage->before_ns = OP_MAX(coverage->before_ns, span.end_ns);
	else if (!coverage->after_ns || span.start_ns < coverage->after_ns)
		coverage->after_ns = span.start_ns;
}

uint64_t pp_coverage_recorded_ns(const struct pp_coverage *coverage)
{
	return OP_MIN(coverage->recorded_ns, coverage->span.end_ns - coverage->span.start_ns);
}

const char *pp_format_length(uint64_t ns, char out[static OP_TIME_TEXT_BYTES])
{
	const uint64_t step_ns = ns < OP_NS_PER_S / 2 ? OP_NS_PER_MS : OP_NS_PER_S;

	return op_format_interval((ns + step_ns / 2) / step_ns * step_ns, out);
}

static const char *format_range(const struct pp_range *range, char out[static RANGE_TEXT_BYTES])
{
	char since[OP_TIME_TEXT_BYTES], until[OP_TIME_TEXT_BYTES];

	op_format_moment(range->since_ns, since);
	op_format_moment(range->until_ns, until);
	if (range->since_ns && range->until_ns)
		snprintf(out, RANGE_TEXT_BYTES, "from %s to %s", since, until);
	else
		snprintf(out, RANGE_TEXT_BYTES, "%s %s", range->since_ns ? "since" : "until",
			 range->since_ns ? since : until);
	return out;
}

void pp_coverage_report(const struct pp_coverage *coverage, const struct pp_range *range,
			const struct op_notices *notices)
{
	const struct odb_span span = coverage->span;
	const uint64_t length_ns = span.end_ns - span.start_ns,
		       slack_ns = pp_range_slack(length_ns);
	char start[OP_TIME_TEXT_BYTES], end[OP_TIME_TEXT_BYTES], length[OP_TIME_TEXT_BYTES];
	char asked[RANGE_TEXT_BYTES];
	const bool is_wider = span.start_ns + slack_ns < range->since_ns ||
			      span.end_ns - slack_ns > end_of(range);

	op_inform(notices, "the samples cover %s to %s (%s)%s%s",
		  op_format_moment(span.start_ns, start), op_format_moment(span.end_ns, end),
		  pp_format_length(length_ns, length),
		  is_wider ? ", because an epoch cannot be cut; you asked for those " : "",
		  is_wider ? format_range(range, asked) : "");
	if (coverage->recorded_ns + OP_MAX(slack_ns, OP_NS_PER_S) < length_ns)
		op_inform(notices, "nothing was recorded for %s of that time",
			  pp_format_length(length_ns - coverage->recorded_ns, length));
}

bool pp_coverage_fail(const struct pp_coverage *coverage, const struct pp_range *range,
		      struct op_error *err)
{
	char asked[RANGE_TEXT_BYTES], moment[OP_TIME_TEXT_BYTES];

	op_error_set(err, OP_ERR_NOT_FOUND, "no samples %s", format_range(range, asked));
	if (range->rival_since_ns && (coverage->before_ns > range->rival_since_ns ||
				      (coverage->after_ns && coverage->after_ns < range->until_ns)))
		return op_fail_advising(err,
					"the epoch of that time is on the other side, and "
					"cannot be cut; see the epochs with opreport --history");
	if (coverage->before_ns)
		op_error_advise(err, "earlier ones end at %s",
				op_format_moment(coverage->before_ns, moment));
	if (coverage->after_ns)
		op_error_advise(err, "later ones start at %s",
				op_format_moment(coverage->after_ns, moment));
	return false;
}
