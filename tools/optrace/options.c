// SPDX-License-Identifier: GPL-2.0-or-later
/* optrace's command line. */
#include <string.h>

#include "cli/cli.h"
#include "cli/hiding.h"
#include "cli/report.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "libutil/times.h"
#include "tools/optrace/optrace.h"

#define MAX_SLOWEST 10000

enum {
	TIMELINE = 0x80,
	MIN_TIME,
	PAUSED,
	IMPORT,
	BINARY,
	BASE,
	START,
	PAUSE,
	RESET,
	SLOWEST,
	FORMAT,
	SELECT,
};

static struct poptOption recording[] = {
	{ "timeline", 0, POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, TIMELINE,
	  "also keep each call, or each that takes at least TIME", "TIME" },
	{ "paused", 0, POPT_ARG_NONE, NULL, PAUSED, "record nothing until told to start", NULL },
	{ "import", 0, POPT_ARG_STRING, NULL, IMPORT,
	  "take the calls from a text trace, or \"-\", in place of a command", "FILE" },
	{ "binary", 0, POPT_ARG_STRING, NULL, BINARY, "the program that its addresses are in",
	  "FILE" },
	{ "base", 0, POPT_ARG_STRING, NULL, BASE,
	  "where that was loaded (default: found from the addresses)", "ADDRESS" },
	POPT_TABLEEND
};

static struct poptOption controlling[] = {
	{ "start", 0, POPT_ARG_NONE, NULL, START, "record from now on", NULL },
	{ "pause", 0, POPT_ARG_NONE, NULL, PAUSE, "record nothing from now on", NULL },
	{ "reset", 0, POPT_ARG_NONE, NULL, RESET, "discard what the run has recorded", NULL },
	POPT_TABLEEND
};

static struct poptOption reading[] = {
	{ "list", 'l', POPT_ARG_NONE, NULL, 'l', "each call with its duration, under its caller",
	  NULL },
	{ "slowest", 0, POPT_ARG_STRING, NULL, SLOWEST, "the longest calls, and what they called",
	  "N" },
	{ "function", 'f', POPT_ARG_STRING, NULL, 'f', "for --slowest: calls of these functions",
	  "GLOBS" },
	{ "min-time", 0, POPT_ARG_STRING, NULL, MIN_TIME, "only calls that take at least this long",
	  "TIME" },
	{ "format", 0, POPT_ARG_STRING, NULL, FORMAT,
	  "list, chrome (JSON for Perfetto), text (e and x records) or names (the same, by name)",
	  "FORMAT" },
	{ "output-file", 'o', POPT_ARG_STRING, NULL, 'o', "write here; .json means chrome",
	  "FILE" },
	{ "select", 's', POPT_ARG_STRING, NULL, SELECT,
	  "a word of a specification, such as session:previous or tid:42; repeatable", "WORD" },
	POPT_TABLEEND
};

static const struct poptOption table[] = {
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, recording, 0, "Recording:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, controlling, 0, "From another terminal:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, reading, 0,
	  "Reading the timeline, of the command or of the last run:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_hiding_options, 0,
	  "Hiding calls, whose time goes to their callers, when recording or reading:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)launcher_options, 0, "General:", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"  cc -g -O2 -finstrument-functions -o prog prog.c\n"
	"  optrace ./prog && opreport -l           calls, total, self, mean and maximum\n"
	"  optrace --timeline=10us ./prog          also keep each call of 10 us or more\n"
	"  optrace --list --depth=3                read them\n"
	"  optrace --slowest=5 -f handle_request   the five slowest, and what they called\n"
	"  optrace -o trace.json                   for Perfetto\n"
	"  optrace --paused ./server &             and later: optrace --start\n"
	"  optrace --import=trace.txt --binary=./prog\n";

static bool keep_path(struct options *options, const char **to, const char *value,
		      struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = op_expand_home(value);

	*to = path ? op_arena_text(&options->launcher.arena, path) : NULL;
	return *to || op_fail_memory(err);
}

static bool choose_view(struct options *options, enum view view, struct op_error *err)
{
	if (options->view != VIEW_NONE && options->view != view)
		return op_fail(err, OP_ERR_INVALID, "choose one of --list, --slowest and --format");
	options->view = view;
	return true;
}

static bool apply_reading(struct options *options, int code, const char *value,
			  struct op_error *err)
{
	static const char *const formats[] = { "list", "chrome", "text", "names" };
	size_t format;

	switch (code) {
	case 'l':
		return choose_view(options, VIEW_LIST, err);
	case SLOWEST:
		return op_parse_number("--slowest", value, 1, MAX_SLOWEST, &options->n_slowest,
				       err) &&
		       choose_view(options, VIEW_SLOWEST, err);
	case 'f':
		return op_strings_split_names(&options->functions, value) || op_fail_memory(err);
	case MIN_TIME:
		options->has_timeline = true;
		return op_parse_duration("--min-time", value, &options->min_ns, err);
	case FORMAT:
		return cli_parse_choice("--format", value, formats, OP_COUNT(formats), &format,
					err) &&
		       choose_view(options, format, err);
	case 'o':
		return keep_path(options, &options->output_path, value, err);
	case SELECT:
		return pp_spec_add(&options->spec, value, err);
	default:
		return cli_take_hiding_option(&options->hiding, code, value, err);
	}
}

static bool apply(void *context, int code, const char *value, struct op_error *err)
{
	struct options *options = context;

	switch (code) {
	case TIMELINE:
		options->has_timeline = true;
		return !*value || op_parse_duration("--timeline", value, &options->min_ns, err);
	case PAUSED:
		return options->starts_paused = true;
	case IMPORT:
		return keep_path(options, &options->import_path, value, err);
	case BINARY:
		return keep_path(options, &options->binary_path, value, err);
	case BASE:
		options->has_base = true;
		return op_parse_number("--base", value, 0, UINT64_MAX, &options->base, err);
	case START:
	case PAUSE:
	case RESET:
		if (options->n_actions == OP_COUNT(options->actions))
			return op_fail(err, OP_ERR_INVALID,
				       "give --start, --pause and --reset once");
		options->actions[options->n_actions++] = TRACE_START + (code - START);
		return true;
	default:
		return apply_reading(options, code, value, err);
	}
}

static const char *find_conflict(const struct options *options)
{
	bool has_command = options->launcher.command;
	bool reads = options->view != VIEW_NONE;

	if (options->n_actions && (has_command || options->import_path || reads))
		return "--start, --pause and --reset are for a run that is under way, and go alone; "
		       "to start a command without recording, use --paused";
	if (has_command && options->import_path)
		return "--import takes the place of a command; name its program with --binary";
	if (!options->import_path && (options->binary_path || options->has_base))
		return "--binary and --base go with --import";
	if (options->import_path && !reads &&
	    (pp_hiding_wants(&options->hiding) || options->min_ns))
		return "--import keeps every call; filter them when you read them";
	if (options->functions.count && options->view != VIEW_SLOWEST)
		return "--function goes with --slowest; to list only some functions, use --only";
	if (options->starts_paused && !has_command)
		return "--paused goes with a command; to pause one that runs, use --pause";
	if (options->spec.words.count && !reads)
		return "--select goes with --list, --slowest or --format";
	if (!has_command && !options->import_path && !options->n_actions && !reads)
		return "nothing to do; give a command to trace, or --list (see optrace --help)";
	return NULL;
}

bool options_parse(struct options *options, int argc, const char **argv)
{
	const struct launcher_syntax syntax = { .table = table,
						.arguments = "[OPTION...] [COMMAND [ARGUMENT...]]",
						.examples = examples,
						.apply = apply,
						.context = options };
	const char *conflict;

	options->view = VIEW_NONE;
	if (!launcher_parse(&options->launcher, &syntax, argc, argv))
		return false;
	if (options->output_path && options->view == VIEW_NONE)
		options->view = strcasecmp(strrchr(options->output_path, '.') ?: "", ".json")
					? VIEW_LIST
					: VIEW_CHROME;
	options->has_timeline |= options->view != VIEW_NONE;
	conflict = find_conflict(options);
	if (conflict)
		options->launcher.status = cli_failf("%s", conflict);
	return !conflict;
}

void options_release(struct options *options)
{
	pp_hiding_release(&options->hiding);
	op_strings_release(&options->functions);
	pp_spec_release(&options->spec);
}
