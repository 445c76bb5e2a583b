// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/options.h"

#include <string.h>

#include "cli/cli.h"
#include "cli/report.h"
#include "cli/words.h"
#include "control/daemonrc.h"
#include "control/options.h"
#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/optop/daemon.h"

#define DEFAULT_DELAY_NS OP_NS_PER_S
#define DEFAULT_WINDOW_NS (5 * OP_NS_PER_S)
#define MIN_SECONDS 0.1
#define MAX_SECONDS 3600

enum {
	DELAY = 1,
	IMAGE_PATH,
	SEARCH_DIRS,
	BASE_DIRS
};

static const struct poptOption recording[] = {
	{ "pid", 'p', POPT_ARG_STRING, NULL, 'p', "a running process and all that it starts",
	  "PID" },
	{ "system-wide", 's', POPT_ARG_NONE, NULL, 's', "every CPU; needs root", NULL },
	{ "events", 'e', POPT_ARG_STRING, NULL, 'e', "events to sample, as for operf; see ophelp",
	  "LIST" },
	{ "image", 0, POPT_ARG_STRING, NULL, OPTION_SETTING,
	  "keep only the samples of these programs or libraries", "PATHS" },
	{ "vmlinux", 'k', POPT_ARG_STRING, NULL, OPTION_SETTING + 1,
	  "the kernel's ELF file, for its source lines", "FILE" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)settings_options, 0, NULL, NULL },
	POPT_TABLEEND
};

static const struct poptOption table[] = {
	{ "session-dir", 'd', POPT_ARG_STRING, NULL, 'd',
	  "the samples to show, or where to record them for good", "DIR" },
	{ "window", 'w', POPT_ARG_STRING, NULL, 'w', "how far back the live view goes (default 5)",
	  "SECONDS" },
	{ "delay", 0, POPT_ARG_STRING, NULL, DELAY, "the least time between updates (default 1)",
	  "SECONDS" },
	{ "image-path", 0, POPT_ARG_STRING, NULL, IMAGE_PATH,
	  "trees to search for missing binaries", "DIRS" },
	{ "search-dirs", 0, POPT_ARG_STRING, NULL, SEARCH_DIRS, "where to look for source files",
	  "DIRS" },
	{ "base-dirs", 0, POPT_ARG_STRING, NULL, BASE_DIRS,
	  "prefixes to take off their names first", "DIRS" },
	{ "version", 'v', POPT_ARG_NONE, NULL, CLI_VERSION, "print the version", NULL },
	{ "help", 'h', POPT_ARG_NONE, NULL, CLI_HELP, "print this help", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)recording, 0,
	  "To sample with a collector of its own:", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"A specification is words with opreport's tags, such as session: archive: or comm:.\n"
	"Press ? for the keys.\n"
	"\nExamples:\n"
	"  sudo optop                  the daemon's samples or, without one, the whole system\n"
	"  optop ./prog input          one program while it runs, and afterwards\n"
	"  optop --pid 1234            a running process\n"
	"  optop -d oprofile_data      a session, finished or still being written\n"
	"  optop session:previous      the run before the last\n";

static bool parse_seconds(const char *what, const char *text, uint64_t *ret, struct op_error *err)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || end[strspn(end, " sS")] || !(seconds >= MIN_SECONDS) ||
	    seconds > MAX_SECONDS)
		return op_fail(err, OP_ERR_INVALID, "%s takes from %g to %d seconds, not \"%s\"",
			       what, MIN_SECONDS, MAX_SECONDS, text);
	*ret = (uint64_t)(seconds * OP_NS_PER_S);
	return true;
}

static bool apply_to_recording(struct options *options, int code, const char *value,
			       struct op_error *err)
{
	uint64_t pid;

	options->records = true;
	if (code == 's')
		return true;
	if (code != 'p')
		return settings_set_option(&options->settings,
					   code == 'e' ? "event"
						       : options_find(table, code)->longName,
					   value, cli_notices(false), err);
	if (!op_parse_number("--pid", value, 1, INT32_MAX, &pid, err))
		return false;
	options->pid = (pid_t)pid;
	return true;
}

static bool apply(struct options *options, int code, const char *value, struct op_error *err)
{
	switch (code) {
	case 'd':
		return pp_spec_set(&options->spec, PP_TAG_SESSION_DIR, value, err);
	case IMAGE_PATH:
		return pp_spec_set(&options->spec, PP_TAG_IMAGE_PATH, value, err);
	case 'w':
		return parse_seconds("--window", value, &options->window_ns, err);
	case DELAY:
		return parse_seconds("--delay", value, &options->delay_ns, err);
	case SEARCH_DIRS:
		return cli_set_paths(&options->dirs.search, value, err);
	case BASE_DIRS:
		return cli_set_paths(&options->dirs.base, value, err);
	default:
		return apply_to_recording(options, code, value, err);
	}
}

static bool has_tag(const char *word)
{
	for (enum pp_tag tag = 0; tag < PP_TAG_NONE; tag++) {
		size_t len = strlen(pp_tag_name(tag));

		if (!strncasecmp(word, pp_tag_name(tag), len) && word[len] == ':')
			return true;
	}
	return false;
}

static bool names_a_session(const struct pp_spec *spec)
{
	return pp_spec_value(spec, PP_TAG_ARCHIVE) || pp_spec_value(spec, PP_TAG_SESSION);
}

/* A daemon comes before a finished session here, unless the session was named. */
static bool choose_directory(struct options *options, struct op_error *err)
{
	OP_SCOPED(settings_release) struct settings daemon;
	bool is_local = !access(ODB_LOCAL_DIR "/" ODB_SAMPLES_DIR, F_OK);
	struct op_error ignored;

	settings_init(&daemon);
	if (names_a_session(&options->spec))
		return pp_spec_value(&options->spec, PP_TAG_ARCHIVE) ||
		       pp_spec_set(&options->spec, PP_TAG_SESSION_DIR,
				   is_local ? ODB_LOCAL_DIR : ODB_SYSTEM_DIR, err);
	/* The directory is known even where the settings have a slip. */
	if ((daemonrc_load(&daemon, NULL, NULL, &ignored) || daemon.session_dir) &&
	    daemon_is_running(daemon.session_dir))
		return pp_spec_set(&options->spec, PP_TAG_SESSION_DIR, daemon.session_dir, err);
	if (is_local)
		return pp_spec_set(&options->spec, PP_TAG_SESSION_DIR, ODB_LOCAL_DIR, err);
	options->records = true;
	return true;
}

static bool settle(struct options *options, bool system_wide, struct op_error *err)
{
	system_wide |= options->settings.cgroup != NULL;
	options->records |= options->command != NULL;
	if (!options->records && !pp_spec_value(&options->spec, PP_TAG_SESSION_DIR) &&
	    !choose_directory(options, err))
		return false;
	if (!options->records)
		return true;
	if (names_a_session(&options->spec))
		return op_fail(err, OP_ERR_INVALID,
			       "session: and archive: show what was recorded before; leave out the "
			       "command and the options for sampling");
	if (options->pid && (system_wide || options->command))
		return op_fail(
			err, OP_ERR_INVALID,
			"--pid cannot go with a command, --system-wide or --cgroup; choose one");
	if (!options->pid && !options->command && !system_wide && geteuid() != 0)
		return op_fail(
			err, OP_ERR_PERMISSION,
			"only root may sample the whole system; use sudo, or give a command, "
			"--pid or the --session-dir of a recording");
	options->target = options->pid			     ? TARGET_PROCESS
			  : options->command && !system_wide ? TARGET_COMMAND
							     : TARGET_SYSTEM;
	options->description =
		cli_describe_target(&options->arena, options->pid, options->settings.cgroup,
				    options->target == TARGET_COMMAND ? options->command : NULL);
	return options->description || op_fail_memory(err);
}

/* Takes the options up to the next word, which becomes the command. */
static bool parse_some(struct options *options, int argc, const char **argv, bool *system_wide,
		       int *status)
{
	OP_SCOPED(cli_drop_context) poptContext context = NULL;
	struct cli_words words;
	struct op_error err;
	int code;

	if (!cli_split_words(argc, argv, table, &options->arena, &words, &err))
		return !cli_fail(&err);
	options->command = words.command;
	context = poptGetContext(NULL, words.argc, words.argv, table, 0);
	while ((code = poptGetNextOpt(context)) > 0) {
		OP_SCOPED(op_drop_memory) char *value = poptGetOptArg(context);

		if (cli_is_about(code)) {
			poptSetOtherOptionHelp(
				context, "[OPTION...] [SPECIFICATION...] [COMMAND [ARGUMENT...]]");
			*status = cli_print_about(context, code, examples);
			return false;
		}
		*system_wide |= code == 's';
		if (!apply(options, code, value ?: "", &err))
			return !cli_fail(&err);
	}
	return code == -1 || !cli_fail_option(context, table, code);
}

bool options_parse(struct options *options, int argc, const char **argv, int *status)
{
	const char **end = argv + argc, *name = argv[0];
	bool system_wide = false;
	struct op_error err;

	settings_init(&options->settings);
	options->settings.separate_thread = true;
	options->delay_ns = DEFAULT_DELAY_NS;
	options->window_ns = DEFAULT_WINDOW_NS;
	*status = EXIT_FAILURE;
	for (;;) {
		if (!parse_some(options, (int)(end - argv), argv, &system_wide, status))
			return false;
		if (!options->command || !has_tag(*options->command))
			break;
		if (!pp_spec_add(&options->spec, *options->command, &err))
			return !cli_fail(&err);
		argv += options->command - argv;
		argv[0] = name;
	}
	return settle(options, system_wide, &err) || !cli_fail(&err);
}

void options_release(struct options *options)
{
	pp_spec_release(&options->spec);
	op_strings_release(&options->dirs.search);
	op_strings_release(&options->dirs.base);
	settings_release(&options->settings);
	op_arena_release(&options->arena);
}
