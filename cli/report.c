// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/report.h"

#include <string.h>

#include "cli/faults.h"
#include "cli/hiding.h"
#include "libpp/source.h"
#include "libutil/account.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/scratch.h"
#include "libutil/text.h"

#define USER_PATTERNS "~/.oprofile/stl.pat"

struct poptOption cli_report_options[] = {
	{ "session-dir", 0, POPT_ARG_STRING, NULL, CLI_SESSION_DIR,
	  "where the samples are (./oprofile_data, or else /var/lib/oprofile)", "DIR" },
	{ "image-path", 'p', POPT_ARG_STRING, NULL, CLI_IMAGE_PATH,
	  "trees to search for missing binaries", "DIRS" },
	{ "root", 'R', POPT_ARG_STRING, NULL, CLI_ROOT, "a prefix for every binary's path", "DIR" },
	{ "verbose", 'V', POPT_ARG_STRING, NULL, CLI_VERBOSE, "say what is read; use \"all\"",
	  "LIST" },
	{ "version", 'v', POPT_ARG_NONE, NULL, CLI_VERSION, "print the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, CLI_HELP, "print this help", NULL },
	{ "usage", 0, POPT_ARG_NONE, NULL, CLI_USAGE, "print a list of the options", NULL },
	POPT_TABLEEND
};

struct poptOption cli_symbol_options[] = {
	{ "include-symbols", 'i', POPT_ARG_STRING, NULL, CLI_INCLUDE_SYMBOLS,
	  "take only these symbols", "NAMES" },
	{ "exclude-symbols", 'e', POPT_ARG_STRING, NULL, CLI_EXCLUDE_SYMBOLS,
	  "leave these symbols out", "NAMES" },
	{ "exclude-dependent", 'x', POPT_ARG_NONE, NULL, CLI_EXCLUDE_DEPENDENT,
	  "leave out an application's libraries and kernel time", NULL },
	{ "merge", 'm', POPT_ARG_STRING, NULL, CLI_MERGE,
	  "add up over cpu, tid, tgid, lib, unitmask or all", "LIST" },
	{ "demangle", 'D', POPT_ARG_STRING, NULL, CLI_DEMANGLE, "none, normal or smart", "MODE" },
	{ "demangle-patterns", 0, POPT_ARG_STRING, NULL, CLI_DEMANGLE_PATTERNS,
	  "more rules for smart names (" USER_PATTERNS ")", "FILE" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_hiding_options, 0,
	  "Hiding frames, whose cost goes to their callers:", NULL },
	POPT_TABLEEND
};

enum demangling {
	DEMANGLE_NORMAL,
	DEMANGLE_NONE,
	DEMANGLE_SMART
};

struct parser {
	struct cli_report *report;
	struct op_strings words;
	bool in_braces;
	size_t demangling;
	char *patterns;
};

static void release_parser(struct parser *parser)
{
	op_strings_release(&parser->words);
	free(parser->patterns);
}

bool cli_parse_percent(const char *what, const char *text, double max, double *ret,
		       struct op_error *err)
{
	char *end;

	*ret = strtod(text, &end);
	if (end > text && !end[strspn(end, " %")] && *ret >= 0 && *ret <= max)
		return true;
	return op_fail(err, OP_ERR_INVALID,
		       "%s takes a percentage from 0 to %.0f, such as 2.5, not \"%s\"", what, max,
		       text);
}

bool cli_parse_choice(const char *what, const char *text, const char *const *words, size_t count,
		      size_t *ret, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer list = { 0 };

	for (*ret = 0; *ret < count; ++*ret) {
		if (!op_edit_distance(text, words[*ret]))
			return true;
		op_buffer_printf(&list, "%s%s", *ret ? ", " : "", words[*ret]);
	}
	return op_fail(err, OP_ERR_INVALID, "%s does not take \"%s\"; choose from %s", what, text,
		       op_buffer_text(&list));
}

static bool parse_merge(struct pp_load_options *load, const char *value, struct op_error *err)
{
	enum {
		LIBRARIES = 1 << 16
	};
	static const char *const words[] = { "cpu",	"tid",	    "tgid", "lib",
					     "library", "unitmask", "all" };
	static const unsigned merges[] = {
		PP_AXIS_CPU,
		PP_AXIS_TID,
		PP_AXIS_TGID,
		LIBRARIES,
		LIBRARIES,
		PP_AXIS_UNIT_MASK,
		PP_AXIS_CPU | PP_AXIS_TID | PP_AXIS_TGID | LIBRARIES | PP_AXIS_UNIT_MASK,
	};
	OP_SCOPED(op_strings_release) struct op_strings items = { 0 };
	unsigned merge = 0;
	size_t choice;

	if (!op_strings_split(&items, value))
		return op_fail_memory(err);
	for (size_t i = 0; i < items.count; i++) {
		if (!cli_parse_choice("--merge", items.items[i], words, OP_COUNT(words), &choice,
				      err))
			return false;
		merge |= merges[choice];
	}
	load->merge = merge & ~LIBRARIES;
	load->merge_libraries = merge & LIBRARIES;
	return true;
}

static bool parse_verbose(struct pp_load_options *load, const char *value, struct op_error *err)
{
	static const char *const words[] = { "all",   "debug", "bfd", "level1",
					     "sfile", "stats", "xml" };
	OP_SCOPED(op_strings_release) struct op_strings items = { 0 };
	size_t choice;

	if (!op_strings_split(&items, value))
		return op_fail_memory(err);
	for (size_t i = 0; i < items.count; i++)
		if (!cli_parse_choice("--verbose", items.items[i], words, OP_COUNT(words), &choice,
				      err))
			return false;
	load->notices = cli_notices(true);
	return true;
}

static bool replace_list(struct op_strings *list, const char *value, struct op_error *err)
{
	op_strings_release(list);
	return op_strings_split_names(list, value) || op_fail_memory(err);
}

bool cli_set_paths(struct op_strings *list, const char *value, struct op_error *err)
{
	op_strings_release(list);
	if (!op_strings_split_paths(list, value))
		return op_fail_memory(err);
	for (size_t i = 0; i < list->count; i++) {
		char *path = op_expand_home(list->items[i]);

		if (!path)
			return op_fail_memory(err);
		free(list->items[i]);
		list->items[i] = path;
	}
	return true;
}

/* Between braces, an option that says where files are holds for that side only. */
static bool take_location(struct parser *parser, enum pp_tag tag, const char *value,
			  struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer word = { 0 };

	if (!parser->in_braces)
		return pp_spec_set(&parser->report->spec, tag, value, err) &&
		       pp_spec_set(&parser->report->old, tag, value, err);
	op_buffer_printf(&word, "%s:%s", pp_tag_name(tag), value);
	return (op_strings_add(&parser->words, op_buffer_text(&word)) && !word.failed) ||
	       op_fail_memory(err);
}

static bool take_shared(struct parser *parser, int code, const char *value, struct op_error *err)
{
	static const char *const modes[] = { "normal", "none", "smart" };
	struct cli_report *report = parser->report;

	if (cli_is_hiding_option(code))
		return cli_take_hiding_option(&report->load.hiding, code, value, err);
	switch (code) {
	case CLI_SESSION_DIR:
		return take_location(parser, PP_TAG_SESSION_DIR, value, err);
	case CLI_FLEET:
		return take_location(parser, PP_TAG_FLEET, value, err);
	case CLI_IMAGE_PATH:
		return take_location(parser, PP_TAG_IMAGE_PATH, value, err);
	case CLI_ROOT:
		return take_location(parser, PP_TAG_ROOT, value, err);
	case CLI_VERBOSE:
		return parse_verbose(&report->load, value, err);
	case CLI_INCLUDE_SYMBOLS:
		return replace_list(&report->filter.include, value, err);
	case CLI_EXCLUDE_SYMBOLS:
		return replace_list(&report->filter.exclude, value, err);
	case CLI_EXCLUDE_DEPENDENT:
		return report->load.exclude_dependent = true;
	case CLI_MERGE:
		return parse_merge(&report->load, value, err);
	case CLI_DEMANGLE:
		return cli_parse_choice("--demangle", value, modes, OP_COUNT(modes),
					&parser->demangling, err);
	case CLI_DEMANGLE_PATTERNS:
		free(parser->patterns);
		parser->patterns = op_expand_home(value);
		return parser->patterns || op_fail_memory(err);
	default:
		if (!strcmp(value, "{") || !strcmp(value, "}"))
			parser->in_braces = *value == '{';
		return op_strings_add(&parser->words, value) || op_fail_memory(err);
	}
}

static bool make_demangler(struct parser *parser, struct op_error *err)
{
	struct cli_report *report = parser->report;
	bool smart = parser->demangling == DEMANGLE_SMART || parser->patterns;

	if (parser->demangling == DEMANGLE_NONE)
		return true;
	if (!pp_demangler_create(smart, &report->demangler, err))
		return false;
	report->load.demangler = report->demangler;
	if (smart && !parser->patterns) {
		parser->patterns = op_expand_home(USER_PATTERNS);
		if (!parser->patterns || access(parser->patterns, F_OK))
			return parser->patterns || op_fail_memory(err);
	}
	return !smart || pp_demangler_read_patterns(report->demangler, parser->patterns, err);
}

static void say_where(const struct pp_spec *spec, const char *using_for)
{
	OP_SCOPED(op_drop_memory) char *dir = op_absolute_path(pp_default_session_dir());
	OP_SCOPED(op_buffer_release) struct op_buffer shown = { 0 };
	const char *session = pp_spec_value(spec, PP_TAG_SESSION) ?: "";

	if (!dir || !using_for || pp_spec_value(spec, PP_TAG_SESSION_DIR) ||
	    pp_spec_value(spec, PP_TAG_ARCHIVE) || pp_spec_value(spec, PP_TAG_FLEET) ||
	    *session == '/' || *session == '.')
		return;
	op_add_printable(&shown, dir);
	fprintf(stderr, "Using %s/samples/ for %s\n", op_buffer_text(&shown), using_for);
}

int cli_report_parse(struct cli_report *report, const struct cli_report_command *command, int argc,
		     const char **argv)
{
	OP_SCOPED(cli_drop_context)
	poptContext context =
		poptGetContext(NULL, argc, argv, command->options, POPT_CONTEXT_ARG_OPTS);
	OP_SCOPED(release_parser) struct parser parser = { .report = report };
	struct op_error err;
	int code;

	if (!context)
		return cli_failf("out of memory");
	poptSetOtherOptionHelp(context, command->synopsis ?: "[OPTION...] [SPECIFICATION...]");
	cli_catch_faults();
	report->load.notices = cli_notices(false);
	for (int i = 0; i < argc; i++)
		op_buffer_printf(&report->command_line, "%s ", argv[i]);
	while ((code = poptGetNextOpt(context)) >= 0) {
		OP_SCOPED(op_drop_memory) char *value = poptGetOptArg(context);
		bool is_shared = !code || code >= CLI_SESSION_DIR, taken = false;

		if (cli_is_about(code))
			return cli_print_about(context, code, command->examples);
		if (!code && command->take_word &&
		    !command->take_word(command->context, value ?: "", &taken, &err))
			return cli_fail(&err);
		if (taken)
			continue;
		if (is_shared ? !take_shared(&parser, code, value ?: "", &err)
			      : !command->take_option(command->context, code, value, &err))
			return cli_fail(&err);
	}
	if (code < -1)
		return cli_fail_option(context, command->options, code);
	if (!pp_spec_parse(&parser.words, &report->spec, &report->old, &report->is_differential,
			   &err) ||
	    !make_demangler(&parser, &err))
		return cli_fail(&err);
	if (report->is_differential && !command->compares)
		return cli_failf("only opreport compares profiles; leave out the braces");
	say_where(&report->spec, command->using_for);
	op_raise_limit(RLIMIT_NOFILE);
	op_scratch_guard_signals();
	return CLI_GO_ON;
}

void cli_report_release(struct cli_report *report)
{
	pp_spec_release(&report->spec);
	pp_spec_release(&report->old);
	op_strings_release(&report->filter.include);
	op_strings_release(&report->filter.exclude);
	pp_hiding_release(&report->load.hiding);
	op_buffer_release(&report->command_line);
	pp_demangler_destroy(op_take(report->demangler));
}
