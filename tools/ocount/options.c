// SPDX-License-Identifier: GPL-2.0-or-later
#include <limits.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/words.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/ocount/ocount.h"

#define INTERVAL_STEP_MS 100
#define MAX_INTERVAL_MS 1e10

static const struct poptOption table[] = {
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e',
	  "events or derived metrics, as name[:unitmask[:kernel[:user]]]", "EVENT,..." },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, 's', "count on every CPU", NULL },
	{ "cpu-list", 'C', POPT_ARG_STRING, NULL, 'C', "count on these CPUs, such as 0,2-5",
	  "LIST" },
	{ "process-list", 'p', POPT_ARG_STRING, NULL, 'p',
	  "count these processes and all that they start", "PID,..." },
	{ "thread-list", 'r', POPT_ARG_STRING, NULL, 'r', "count only these threads", "TID,..." },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "a row for each CPU, with -s or -C",
	  NULL },
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "a row for each thread, with -p or -r",
	  NULL },
	{ "time-interval", 'i', POPT_ARG_STRING, NULL, 'i',
	  "print the increase every TIME, such as 500ms or 2s, and stop after N", "TIME[:N]" },
	{ "brief-format", 'b', POPT_ARG_NONE, NULL, 'b', "comma-separated output", NULL },
	{ "output-file", 'f', POPT_ARG_STRING, NULL, 'f', "write the counts to FILE", "FILE" },
	{ "verbose", 'V', POPT_ARG_NONE, NULL, 'V', "show how each event is encoded", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, CLI_VERSION, "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, CLI_HELP, "print this help", NULL },
	{ "usage", 'u', POPT_ARG_NONE, NULL, CLI_USAGE, "print a short usage message", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"Examples:\n"
	"  ocount make                                  the default events of a command\n"
	"  ocount -e IPC,BRANCH_MISS_RATIO ./program    derived metrics, with their events\n"
	"  ocount -e page-faults -p 1234 -t             a running process, by thread\n"
	"  ocount -e context-switches -s -c -i 1s:10    each CPU, for ten seconds\n"
	"\nophelp lists the events.\n";

void ocount_options_release(struct ocount_options *options)
{
	op_arena_release(&options->arena);
	op_strings_release(&options->events);
	free(options->ids);
}

static bool add_id(struct ocount_options *options, int id, struct op_error *err)
{
	if (!op_reserve(options->ids, options->ids_capacity, options->n_ids + 1))
		return op_fail_memory(err);
	options->ids[options->n_ids++] = id;
	return true;
}

/* Blanks separate too, so that the output of pgrep or pidof serves. */
static bool add_tasks(struct ocount_options *options, char *list, struct op_error *err)
{
	const char *what = options->scope == COUNTING_THREADS ? "a thread ID" : "a process ID";
	uint64_t id;

	for (const char *item; (item = strsep(&list, ", \t\r\n"));)
		if (*item && (!op_parse_number(what, item, 1, INT_MAX, &id, err) ||
			      !add_id(options, (int)id, err)))
			return false;
	return true;
}

/* NULL means all that are online. */
static bool add_cpus(struct ocount_options *options, const char *list, struct op_error *err)
{
	struct op_cpus online, chosen;

	if (!op_cpus_online(&online, err))
		return false;
	chosen = online;
	if (list && !op_cpus_parse(list, &chosen, err))
		return op_fail_within(err, "--cpu-list");
	for (int cpu = -1; (cpu = op_cpus_next(&chosen, cpu)) >= 0;) {
		if (!op_cpus_contain(&online, (unsigned)cpu))
			return op_fail(err, OP_ERR_INVALID,
				       "CPU %d is offline or does not exist; see lscpu", cpu);
		if (!add_id(options, cpu, err))
			return false;
	}
	return true;
}

/*
 * A bare number was seconds in OProfile 0.9.9, and milliseconds from 100 up in 1.x. So the small
 * ones are seconds, and the scripts of both work.
 */
static bool parse_interval(struct ocount_options *options, char *text, struct op_error *err)
{
	char *time = op_trim(strsep(&text, ":")), *unit;
	double ms = strtod(time, &unit);

	unit += strspn(unit, " ");
	if (!strcasecmp(unit, "s") || (!*unit && ms < INTERVAL_STEP_MS))
		ms *= 1000;
	else if (*unit && strcasecmp(unit, "ms") != 0)
		ms = 0;
	if (!(ms > 0 && ms <= MAX_INTERVAL_MS))
		return op_fail(err, OP_ERR_INVALID,
			       "--time-interval must be a time such as 500ms or 2s, not \"%s\"",
			       time);
	options->interval_ms =
		OP_MAX((uint64_t)(ms / INTERVAL_STEP_MS + 0.5), 1) * INTERVAL_STEP_MS;
	options->n_intervals = 0;
	return !text || op_parse_number("the number of intervals", text, 1, UINT32_MAX,
					&options->n_intervals, err);
}

static bool fail_two_targets(struct op_error *err)
{
	return op_fail(err, OP_ERR_INVALID,
		       "give exactly one target: a command, --system-wide, --cpu-list, "
		       "--process-list or --thread-list; see --help");
}

static bool take_target(struct ocount_options *options, int code, char *value, int *target,
			struct op_error *err)
{
	if (*target && *target != code)
		return fail_two_targets(err);
	*target = code;
	options->is_system_wide = code == 's';
	options->scope = code == 'p'   ? COUNTING_PROCESSES
			 : code == 'r' ? COUNTING_THREADS
				       : COUNTING_CPUS;
	if (options->scope == COUNTING_CPUS)
		return add_cpus(options, code == 's' ? NULL : value, err);
	return add_tasks(options, value, err);
}

static bool take_option(struct ocount_options *options, int code, char *value, int *target,
			struct op_error *err)
{
	options->separate_cpu |= code == 'c';
	options->separate_thread |= code == 't';
	options->brief |= code == 'b';
	options->verbose |= code == 'V';
	if (strchr("sCpr", code))
		return take_target(options, code, value, target, err);
	if (code == 'e')
		return op_strings_add(&options->events, value) || op_fail_memory(err);
	if (code == 'i')
		return parse_interval(options, value, err);
	if (code != 'f')
		return true;
	options->output_path = op_arena_text(&options->arena, value);
	return options->output_path || op_fail_memory(err);
}

static bool check(const struct ocount_options *options, int target, struct op_error *err)
{
	if (!target == !options->command)
		return fail_two_targets(err);
	if (target && !options->n_ids)
		return op_fail(err, OP_ERR_INVALID, "the list given to -%c is empty", target);
	if (options->separate_cpu && options->scope != COUNTING_CPUS)
		return op_fail(err, OP_ERR_INVALID,
			       "--separate-cpu needs --system-wide or --cpu-list");
	if (options->separate_thread && target != 'p' && target != 'r')
		return op_fail(err, OP_ERR_INVALID,
			       "--separate-thread needs --process-list or --thread-list");
	return true;
}

/* The status for main() to return, or -1 to go on. */
static int read_options(poptContext context, struct ocount_options *options)
{
	struct op_error err;
	int code, target = 0;

	poptSetOtherOptionHelp(context, "[OPTION...] [COMMAND [ARGUMENT...]]");
	while ((code = poptGetNextOpt(context)) > 0) {
		OP_SCOPED(op_drop_memory) char *value = poptGetOptArg(context);

		if (cli_is_about(code))
			return cli_print_about(context, code, examples);
		if (!take_option(options, code, value, &target, &err))
			return cli_fail(&err);
	}
	if (code < -1)
		return cli_fail_option(context, table, code);
	return check(options, target, &err) ? -1 : cli_fail(&err);
}

bool ocount_parse(int argc, const char **argv, struct ocount_options *options, int *status)
{
	OP_SCOPED(cli_drop_context) poptContext context = NULL;
	struct cli_words words;
	struct op_error err;

	if (!cli_split_words(argc, argv, table, &options->arena, &words, &err)) {
		*status = cli_fail(&err);
		return false;
	}
	options->command = words.command;
	context = poptGetContext("ocount", words.argc, words.argv, table, 0);
	*status = context ? read_options(context, options) : cli_failf("out of memory");
	return *status < 0;
}
