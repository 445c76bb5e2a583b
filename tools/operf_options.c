// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/operf_options.h"

#include <string.h>

#include "cli/cli.h"
#include "cli/words.h"
#include "control/options.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

enum {
	WAIT_CHILDREN = 1
};

static const struct poptOption table[] = {
	{ "pid", 'p', POPT_ARG_STRING, NULL, 'p',
	  "profile a running process and all that it starts", "PID" },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, 's', "profile every CPU; needs root", NULL },
	{ "session-dir", 'd', POPT_ARG_STRING, NULL, OPTION_SETTING,
	  "where the samples go (default ./oprofile_data)", "DIR" },
	{ "append", 'a', POPT_ARG_NONE, NULL, 'a',
	  "add to the current session, in place of making it the previous one", NULL },
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e',
	  "events to sample, each NAME[:COUNT[:MASK[:KERNEL[:USER]]]]; see ophelp", "LIST" },
	{ "callgraph", 'g', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, 'g',
	  "record call stacks (the default), of at most DEPTH frames", "DEPTH" },
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, 't', "keep processes and threads apart",
	  NULL },
	{ "separate-cpu", 'c', POPT_ARG_NONE, NULL, 'c', "keep CPUs apart", NULL },
	{ "separate", 0, POPT_ARG_STRING, NULL, OPTION_SETTING + 1,
	  "none, library, kernel, thread, cpu or all (default library,kernel)", "LIST" },
	{ "image", 0, POPT_ARG_STRING, NULL, OPTION_SETTING + 2,
	  "keep only the samples of these programs or libraries", "PATHS" },
	{ "vmlinux", 'k', POPT_ARG_STRING, NULL, OPTION_SETTING + 3,
	  "the kernel's ELF file, for its source lines", "FILE" },
	{ "wait-children", 0, POPT_ARG_NONE, NULL, WAIT_CHILDREN,
	  "go on until all that the command started has ended", NULL },
	{ "lazy-conversion", 'l', POPT_ARG_NONE, NULL, 'l', "accepted; has no effect", NULL },
	{ "verbose", 'V', POPT_ARG_STRING, NULL, 'V', "say more; LIST is \"all\"", "LIST" },
	{ "version", 'v', POPT_ARG_NONE, NULL, CLI_VERSION, "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, CLI_HELP, "print this help", NULL },
	{ "usage", 'u', POPT_ARG_NONE, NULL, CLI_USAGE, "print a short summary", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)settings_options, 0,
	  "Rate and resources:", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"Examples:\n"
	"  operf ./prog input && opreport -l     the hottest functions of one program\n"
	"  operf --wall ./prog                   where it waits, too; then opreport --tree\n"
	"  operf --pid 1234                      a running process, until it ends or Ctrl-C\n"
	"  sudo operf -s sleep 10                the whole system, for as long as a command runs\n"
	"  operf -e page-faults:1 ./prog         every page fault, with its stack\n";

struct parser {
	struct operf_options *options;
	bool system_wide, separate_thread, separate_cpu;
};

static bool apply(struct parser *parser, int code, const char *value, struct op_error *err)
{
	struct operf_options *options = parser->options;
	const char *name = options_find(table, code)->longName;
	uint64_t pid;

	if (code >= OPTION_SETTING || code == 'e' || (code == 'g' && *value))
		return settings_set_option(&options->settings, code == 'e' ? "event" : name, value,
					   cli_notices(false), err);
	if (code == 'p' && !op_parse_number("--pid", value, 1, INT32_MAX, &pid, err))
		return false;
	if (code == 'p')
		options->pid = (pid_t)pid;
	if (code == 'g')
		options->settings.depth = SETTINGS_MAX_DEPTH;
	parser->system_wide |= code == 's';
	parser->separate_thread |= code == 't';
	parser->separate_cpu |= code == 'c';
	options->append |= code == 'a';
	options->wait_for_children |= code == WAIT_CHILDREN;
	options->verbose |= code == 'V';
	return code != 'V' ||
	       settings_check_topics(value, "debug,record,convert,misc,sfile,arcs,all", err);
}

static bool settle(const struct parser *parser, struct op_error *err)
{
	struct operf_options *options = parser->options;
	bool system_wide = parser->system_wide || options->settings.cgroup;

	options->settings.separate_thread |= parser->separate_thread;
	options->settings.separate_cpu |= parser->separate_cpu;
	if (options->pid && system_wide)
		return op_fail(err, OP_ERR_INVALID,
			       "--pid cannot go with --system-wide or --cgroup; choose one");
	if (!options->pid && !system_wide && !options->command)
		return op_fail(err, OP_ERR_INVALID,
			       "nothing to profile; give a command, --pid or --system-wide (see "
			       "operf --help)");
	options->target = system_wide	 ? TARGET_SYSTEM
			  : options->pid ? TARGET_PROCESS
					 : TARGET_COMMAND;
	if (options->wait_for_children && options->target != TARGET_COMMAND)
		return op_fail(
			err, OP_ERR_INVALID,
			"--wait-children goes only with a command that is profiled by itself");
	options->description =
		cli_describe_target(&options->arena, options->pid, options->settings.cgroup,
				    options->target == TARGET_COMMAND ? options->command : NULL);
	return options->description || op_fail_memory(err);
}

bool operf_options_parse(struct operf_options *options, int argc, const char **argv, int *status)
{
	OP_SCOPED(cli_drop_context) poptContext context = NULL;
	struct parser parser = { .options = options };
	struct cli_words words;
	struct op_error err;
	int code;

	settings_init(&options->settings);
	*status = EXIT_FAILURE;
	if (!cli_split_words(argc, argv, table, &options->arena, &words, &err))
		return !cli_fail(&err);
	options->command = words.command;
	context = poptGetContext(NULL, words.argc, words.argv, table, 0);
	while ((code = poptGetNextOpt(context)) > 0) {
		OP_SCOPED(op_drop_memory) char *value = poptGetOptArg(context);

		if (cli_is_about(code)) {
			poptSetOtherOptionHelp(
				context,
				"[OPTION...] {COMMAND [ARGUMENT...] | --pid=PID | --system-wide}");
			*status = cli_print_about(context, code, examples);
			return false;
		}
		if (!apply(&parser, code, value ? value : "", &err))
			return !cli_fail(&err);
	}
	if (code < -1)
		return !cli_fail_option(context, table, code);
	if (!settle(&parser, &err))
		return !cli_fail(&err);
	*status = EXIT_SUCCESS;
	return true;
}

void operf_options_release(struct operf_options *options)
{
	settings_release(&options->settings);
	op_arena_release(&options->arena);
}
