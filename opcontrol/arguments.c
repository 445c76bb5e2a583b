// SPDX-License-Identifier: GPL-2.0-or-later
#include "opcontrol/arguments.h"

#include <string.h>

#include "cli/cli.h"
#include "cli/words.h"
#include "control/options.h"
#include "libutil/scoped.h"

enum {
	HELP = N_ACTIONS,
	VERSION_WANTED,
	SESSION_DIR,
	VERBOSE,
	SETUP
};

/* clang-format off */
#define FLAG(name, letter, code, help) { name, letter, POPT_ARG_NONE, NULL, code, help, NULL }
#define SETTING(n, name, letter, value, help) \
	{ name, letter, POPT_ARG_STRING, NULL, OPTION_SETTING + (n), help, value }
#define SECTION(table, title) { NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)(table), 0, title, NULL }

static const struct poptOption actions[] = {
	FLAG("start", 's', ACTION_START, "start the daemon if need be, and begin sampling"),
	FLAG("dump", 'd', ACTION_DUMP, "wait until every sample so far is on disk"),
	FLAG("stop", 't', ACTION_STOP, "stop sampling; the daemon stays"),
	FLAG("shutdown", 'h', ACTION_SHUTDOWN, "stop sampling, and end the daemon"),
	FLAG("reset", 0, ACTION_RESET, "delete the current session; sampling goes on"),
	{ "save", 0, POPT_ARG_STRING, NULL, ACTION_SAVE,
	  "rename the current session; sampling goes on", "NAME" },
	FLAG("status", 0, ACTION_STATUS, "show the settings, the samples so far and their cost"),
	FLAG("start-daemon", 0, ACTION_START_DAEMON, "start the daemon without sampling"),
	FLAG("list-events", 'l', ACTION_LIST_EVENTS, "list the events, as ophelp does"),
	FLAG("init", 0, ACTION_INIT, "accepted; there is no driver to load"),
	FLAG("deinit", 0, ACTION_DEINIT, "the same as --shutdown"),
	FLAG("help", '?', HELP, "print this help"),
	FLAG("version", 'v', VERSION_WANTED, "print the version"),
	POPT_TABLEEND
};

static const struct poptOption remembered[] = {
	SETTING(0, "event", 'e', "SPEC",
		"NAME[:COUNT[:MASK[:KERNEL[:USER]]]], or default; may be repeated"),
	SETTING(1, "separate", 'p', "LIST",
		"none, library, kernel, thread, cpu or all (default library,kernel)"),
	SETTING(2, "callgraph", 'c', "DEPTH", "the most frames in a stack; 0 for none"),
	SETTING(3, "image", 'i', "PATHS", "keep only these programs or libraries, or all"),
	SETTING(4, "vmlinux", 0, "FILE", "the kernel's ELF file, for its source lines"),
	FLAG("no-vmlinux", 0, OPTION_SETTING + 5, "name the kernel from /proc/kallsyms (default)"),
	FLAG("setup", 0, SETUP, "optional; says that settings follow"),
	SECTION(settings_options, NULL),
	POPT_TABLEEND
};

static const struct poptOption always_on[] = {
	SETTING(13, "epoch", 0, "DURATION",
		"seal the samples this often, for since: and until: (default none)"),
	SETTING(14, "keep", 0, "DURATION", "remove epochs at this age, or none (default 7d)"),
	SETTING(15, "max-size", 0, "BYTES",
		"the most disk space for epochs and their images, or none (default 1G)"),
	SETTING(16, "group", 0, "NAME", "who besides root may dump and read (default none)"),
	POPT_TABLEEND
};

static const struct poptOption obsolete[] = {
	SETTING(6, "buffer-size", 0, "N", NULL),
	SETTING(7, "buffer-watershed", 0, "N", NULL),
	SETTING(8, "cpu-buffer-size", 0, "N", NULL),
	SETTING(9, "kernel-range", 0, "START,END", NULL),
	SETTING(10, "xen", 0, "FILE", NULL),
	SETTING(11, "active-domains", 0, "IDS", NULL),
	SETTING(12, "s390hwsampbufsize", 0, "N", NULL),
	POPT_TABLEEND
};

static const struct poptOption table[] = {
	{ "session-dir", 0, POPT_ARG_STRING, NULL, SESSION_DIR,
	  "picks the daemon, its settings and samples (default /var/lib/oprofile)", "DIR" },
	{ "verbose", 'V', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, NULL, VERBOSE,
	  "make a daemon that is being started log more", "LIST" },
	SECTION(actions, "Actions, one at a time:"),
	SECTION(remembered, "Settings, which are remembered and take effect at once:"),
	SECTION(always_on, "Settings for a daemon that is always on:"),
	SECTION(obsolete, "Settings of the old kernel driver, which have no effect:"),
	POPT_TABLEEND
};
/* clang-format on */

static const char examples[] =
	"\nExamples:\n"
	"  opcontrol --start; make; opcontrol --dump; opreport -l; opcontrol --shutdown\n"
	"  opcontrol --start --frequency=99 --cgroup=/system.slice/nginx.service\n"
	"  opcontrol --start --frequency=19 --epoch=60s --keep=7d --max-size=1G\n"
	"  opcontrol --save=before\n";

static bool set_action(struct arguments *arguments, enum action action, struct op_error *err)
{
	/* --status looks, and does nothing else. */
	if (arguments->action && arguments->action != action && action != ACTION_STATUS &&
	    arguments->action != ACTION_STATUS)
		return op_fail(err, OP_ERR_INVALID,
			       "--%s and --%s are two actions; give one at a time",
			       options_find(table, (int)arguments->action)->longName,
			       options_find(table, (int)action)->longName);
	if (arguments->action != ACTION_STATUS)
		arguments->action = action;
	return true;
}

static bool replace(char **text, const char *value, struct op_error *err)
{
	free(*text);
	*text = strdup(value);
	return *text || op_fail_memory(err);
}

static bool take(struct arguments *arguments, int code, const char *value, struct op_error *err)
{
	if (code >= OPTION_SETTING)
		return (op_strings_add(&arguments->settings, options_find(table, code)->longName) &&
			op_strings_add(&arguments->settings, value)) ||
		       op_fail_memory(err);
	if (code == SESSION_DIR && !*value)
		return op_fail(err, OP_ERR_INVALID, "--session-dir needs a directory");
	if (code == SESSION_DIR)
		return replace(&arguments->session_dir, value, err);
	if (code == VERBOSE) {
		arguments->verbose = true;
		return settings_check_topics(value, "sfile,arcs,samples,module,misc,ext,all", err);
	}
	if (code == ACTION_SAVE && !replace(&arguments->save_name, value, err))
		return false;
	return code >= N_ACTIONS || set_action(arguments, code, err);
}

static void print_help(poptContext context)
{
	poptSetOtherOptionHelp(context, "[--session-dir=DIR] [ACTION] [SETTING...]");
	poptPrintHelp(context, stderr, 0);
	fputs(examples, stderr);
}

/* Only --verbose has an optional value, so a word that follows it is not the start of a command. */
static bool split(int argc, const char **argv, struct op_arena *arena, struct cli_words *words,
		  struct op_error *err)
{
	for (int i = 1; i + 1 < argc; i++) {
		if ((strcmp(argv[i], "--verbose") != 0 && strcmp(argv[i], "-V") != 0) ||
		    argv[i + 1][0] == '-')
			continue;
		argv[i + 1] = op_arena_printf(arena, "--verbose=%s", argv[i + 1]);
		if (!argv[i + 1])
			return op_fail_memory(err);
	}
	if (!cli_split_words(argc, argv, table, arena, words, err))
		return false;
	return !words->command ||
	       op_fail(err, OP_ERR_INVALID,
		       "unexpected argument \"%.200s\"; actions start with --, and operf profiles one "
		       "command",
		       words->command[0]);
}

bool arguments_parse(struct arguments *arguments, int argc, const char **argv, int *status)
{
	OP_SCOPED(op_arena_release) struct op_arena arena = { 0 };
	OP_SCOPED(cli_drop_context) poptContext context = NULL;
	bool needs_setting = false;
	struct cli_words words;
	struct op_error err;
	int code;

	*status = EXIT_FAILURE;
	if (!split(argc, argv, &arena, &words, &err))
		return !cli_fail(&err);
	context = poptGetContext(NULL, words.argc, words.argv, table, 0);
	while ((code = argc > 1 ? poptGetNextOpt(context) : HELP) > 0) {
		OP_SCOPED(op_drop_memory) char *value = poptGetOptArg(context);

		if (code == HELP || code == VERSION_WANTED) {
			code == HELP ? print_help(context) : cli_print_version();
			*status = EXIT_SUCCESS;
			return false;
		}
		needs_setting |= code == SETUP;
		if (!take(arguments, code, value ? value : "", &err))
			return !cli_fail(&err);
	}
	if (code < -1)
		return !cli_fail_option(context, table, code);
	if ((needs_setting || !arguments->action) && !arguments->settings.count &&
	    !arguments->session_dir)
		return !cli_failf("%s; see opcontrol --help",
				  needs_setting ? "--setup needs a setting"
						: "give an action or a setting");
	return true;
}

void arguments_release(struct arguments *arguments)
{
	free(arguments->save_name);
	free(arguments->session_dir);
	op_strings_release(&arguments->settings);
}

bool arguments_apply(const struct arguments *arguments, struct settings *settings,
		     struct op_error *err)
{
	bool has_events = false;

	for (size_t i = 0; i < arguments->settings.count; i += 2) {
		const char *name = arguments->settings.items[i];

		/* The first on a command line discards the stored list. */
		if (!strcmp(name, "event") && !has_events) {
			op_strings_release(&settings->events);
			has_events = true;
		}
		if (!settings_set_option(settings, name, arguments->settings.items[i + 1],
					 cli_notices(false), err))
			return false;
	}
	return true;
}

bool arguments_set(const struct arguments *arguments, const char *name)
{
	for (size_t i = 0; i < arguments->settings.count; i += 2)
		if (!strcmp(arguments->settings.items[i], name))
			return true;
	return false;
}
