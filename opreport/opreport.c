// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints what a session holds, by image, symbol, address or stack. */
#include <inttypes.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <string.h>
#include <sys/ioctl.h>

#include "libdb/calls.h"
#include "libpp/notes.h"
#include "libpp/output.h"
#include "libpp/truncation.h"
#include "libutil/scoped.h"
#include "opreport/options.h"

#define EXIT_REGRESSION 2
#define MANY_TRUNCATED_PERCENT 5
#define DEFAULT_WIDTH 80

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

static void adapt_to_terminal(struct pp_style *style, FILE *out)
{
	long columns = strtol(getenv("COLUMNS") ?: "", NULL, 10);
	struct winsize size;

	if (!isatty(fileno(out)))
		return;
	if (columns <= 0 && !ioctl(fileno(out), TIOCGWINSZ, &size))
		columns = size.ws_col;
	style->width = columns > 0 ? (unsigned)OP_MIN(columns, UINT16_MAX) : DEFAULT_WIDTH;
	style->colour = !is_set("NO_COLOR") && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
	style->unicode = setlocale(LC_CTYPE, "") && !strcmp(nl_langinfo(CODESET), "UTF-8");
}

static void report_stacks(const struct pp_profile *profile, const struct options *options)
{
	const struct op_notices *notices = profile->options.notices;
	const struct pp_class *first = profile->classes;
	uint64_t n_stacks = 0, n_truncated = 0;
	const char *rest;
	double percent;

	/* Samples add up across events, but times and sizes do not. */
	for (const struct pp_class *class = first; class < first + profile->n_classes; class ++) {
		if (first->is_sampled ? !class->is_sampled
				      : strcmp(class->metric.name, first->metric.name) != 0)
			continue;
		n_stacks += class->n_stacks;
		n_truncated += class->n_truncated;
	}
	/* Rounded down, so that 100 means all. */
	percent = (double)(uint64_t)(10 * pp_percent(n_stacks - n_truncated, n_stacks)) / 10;
	rest = n_truncated ? "; the others start at [truncated]" : "";
	if (n_stacks && first->is_sampled)
		op_inform(notices, "%.1f%% of %" PRIu64 " stacks are complete%s", percent, n_stacks,
			  rest);
	else if (n_truncated)
		op_inform(notices, "%.1f%% of %s is on complete stacks%s", percent,
			  first->metric.name, rest);
	if (first->is_sampled && pp_percent(n_truncated, n_stacks) >= MANY_TRUNCATED_PERCENT)
		pp_truncation_advise(profile);
	if (options->view.layout == PP_LAYOUT_CALLGRAPH &&
	    pp_profile_shape(profile) == ODB_SHAPE_FLAT)
		op_warn(notices,
			"this session has no callers; record again without --no-callgraph");
}

static void report_tracer(const struct pp_profile *profile)
{
	uint64_t n_calls = pp_profile_tally(profile, ODB_TRACER_TRIAL_CALLS);

	if (n_calls)
		op_inform(profile->options.notices,
			  "times include the tracer's own cost, about %" PRIu64 " ns a call",
			  pp_profile_tally(profile, ODB_TRACER_TRIAL_NS) / n_calls);
}

static bool load(const struct options *options, const struct pp_spec *spec, struct pp_profile **ret,
		 struct op_error *err)
{
	if (!pp_profile_load(spec, &options->common.load, ret, err) ||
	    (options->format->needs_one_axis && !options->is_history &&
	     !pp_profile_check_axis(*ret, err)))
		return false;
	if ((*ret)->classes[0].is_traced)
		report_tracer(*ret);
	else if (options->common.load.wants & PP_WANT_CALLERS)
		report_stacks(*ret, options);
	return !options->view.focus.count || pp_profile_focus(*ret, &options->view.focus, err);
}

static int judge(const struct options *options, const struct pp_report *report)
{
	const struct pp_listing *listing = report->listing;
	const char *name;

	if (options->fail_above < 0 || !listing->worst ||
	    listing->worst_growth <= options->fail_above)
		return EXIT_SUCCESS;
	name = pp_row_name(report, listing->worst);
	fflush(stdout);
	if (isinf(listing->worst_growth))
		cli_failf("regression: %s is new, and has %.2f%% of the samples", name,
			  pp_cell_percent(pp_row_figures(listing->worst)->now));
	else
		cli_failf("regression: the share of %s grew by %.1f%%, which is above %g%%", name,
			  listing->worst_growth, options->fail_above);
	return EXIT_REGRESSION;
}

static int run(struct options *options)
{
	OP_SCOPED(pp_notes_release) struct pp_notes notes = { 0 };
	OP_SCOPED(pp_drop_profile) struct pp_profile *profile = NULL, *old = NULL;
	OP_SCOPED(pp_drop_listing) struct pp_listing *listing = NULL;
	OP_SCOPED(pp_output_close) struct pp_output output = { 0 };
	struct cli_report *common = &options->common;
	struct pp_report report;
	struct op_error err;

	if (!pp_output_open(&output, options->output_path, options->format->is_binary, &err))
		return cli_fail(&err);
	common->load.notices = pp_notes_start(&notes, common->load.notices);
	notes.prefix = "the old side: ";
	if (common->is_differential && !load(options, &common->old, &old, &err))
		return cli_failf("the old side: %s", err.text);
	notes.prefix = old ? "the new side: " : "";
	if (!load(options, &common->spec, &profile, &err))
		return cli_failf("%s%s", old ? "the new side: " : "", err.text);
	notes.prefix = "";
	if (profile->classes[0].is_traced && options->view.layout == PP_LAYOUT_SYMBOLS &&
	    !options->view.details && !old && options->format->write == pp_write_text &&
	    !options->style.accumulated)
		options->view.inclusive = true;
	if (!options->is_history && (!options->format->takes_stacks || options->fail_above >= 0) &&
	    !pp_listing_create(profile, old, &options->view, &listing, &err))
		return cli_fail(&err);
	if (listing && !listing->rows.count) {
		pp_filter_explain(&common->filter, profile);
		op_inform(common->load.notices, "no row is left by the filters and the threshold");
	}
	report = (struct pp_report){ .spec = &common->spec,
				     .profile = profile,
				     .old = old,
				     .view = &options->view,
				     .listing = listing,
				     .memory = &options->memory,
				     .style = options->style,
				     .command_line = op_buffer_text(&common->command_line),
				     .source_dirs = &options->source_dirs,
				     .warnings = &notes.warnings };
	adapt_to_terminal(&report.style, output.file);
	if (!(options->is_history ? options->format->write_history
				  : options->format->write)(&report, output.file, &err) ||
	    !pp_output_commit(&output, &err))
		return cli_fail(&err);
	return cli_finish(judge(options, &report));
}

int main(int argc, const char **argv)
{
	OP_SCOPED(options_release) struct options options = { 0 };
	int status = options_parse(&options, argc, argv);

	return status == CLI_GO_ON ? run(&options) : status;
}
