// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line of a launcher. */
#include "control/options.h"
#include "cli/cli.h"
#include "cli/words.h"
#include "launcher/launcher.h"
#include "libutil/scoped.h"

enum {
	APPEND = OPTION_SHARED_SETTING,
	SEPARATE_THREAD,
	VERBOSE,
	SHOW_VERSION,
	SHOW_HELP,
};

const struct poptOption launcher_options[] = {
	{ "session-dir", 'd', POPT_ARG_STRING, NULL, OPTION_SETTING,
	  "where the profile goes (default ./oprofile_data)", "DIR" },
	{ "append", 'a', POPT_ARG_NONE, NULL, APPEND,
	  "add to the current session, in place of making it the previous one", NULL },
	{ "separate-thread", 't', POPT_ARG_NONE, NULL, SEPARATE_THREAD,
	  "keep processes and threads apart", NULL },
	{ "keep-images", 0, POPT_ARG_STRING, NULL, OPTION_SETTING + 1,
	  "what to keep of the binaries: auto, whole, names or none", "MODE" },
	{ "keep-limit", 0, POPT_ARG_STRING, NULL, OPTION_SETTING + 2,
	  "the most disk space for kept binaries (default 1G)", "BYTES" },
	{ "verbose", 'V', POPT_ARG_NONE, NULL, VERBOSE, "say more", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, SHOW_VERSION, "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, SHOW_HELP, "print this help", NULL },
	POPT_TABLEEND
};

static bool apply(struct launcher *launcher, const struct launcher_syntax *syntax, int code,
		  const char *value, struct op_error *err)
{
	if (code < OPTION_SETTING || code > SHOW_HELP)
		return syntax->apply(syntax->context, code, value, err);
	if (code < APPEND)
		return settings_set_option(&launcher->settings,
					   options_find(launcher_options, code)->longName, value,
					   cli_notices(false), err);
	launcher->append |= code == APPEND;
	launcher->settings.separate_thread |= code == SEPARATE_THREAD;
	launcher->verbose |= code == VERBOSE;
	return true;
}

bool launcher_parse(struct launcher *launcher, const struct launcher_syntax *syntax, int argc,
		    const char **argv)
{
	OP_SCOPED(cli_drop_context) poptContext context = NULL;
	struct cli_words words;
	struct op_error err;
	int code;

	launcher->status = EXIT_FAILURE;
	if (!cli_split_words(argc, argv, syntax->table, &launcher->arena, &words, &err))
		return !cli_fail(&err);
	launcher->command = words.command;
	context = poptGetContext(NULL, words.argc, words.argv, syntax->table, 0);
	while ((code = poptGetNextOpt(context)) > 0 && code != SHOW_VERSION && code != SHOW_HELP) {
		OP_SCOPED(op_drop_memory) char *value = poptGetOptArg(context);

		if (!apply(launcher, syntax, code, value ? value : "", &err))
			return !cli_fail(&err);
	}
	if (code < -1)
		return !cli_fail_option(context, syntax->table, code);
	if (code == SHOW_VERSION)
		cli_print_version();
	if (code == SHOW_HELP) {
		poptSetOtherOptionHelp(context, syntax->arguments);
		poptPrintHelp(context, stdout, 0);
		printf("\nExamples:\n%s", syntax->examples);
	}
	launcher->status = code < 0 ? EXIT_SUCCESS : cli_finish(EXIT_SUCCESS);
	return code < 0;
}
