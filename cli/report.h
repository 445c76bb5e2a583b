// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line that opreport, opannotate, oparchive and opgprof have in common. */
#pragma once

#include "cli/cli.h"
#include "libpp/stacks.h"

/* A command's own options take codes from 1 up to these, and no storage. */
enum {
	CLI_SESSION_DIR = 0x1000,
	CLI_FLEET,
	CLI_IMAGE_PATH,
	CLI_ROOT,
	CLI_VERBOSE,
	CLI_INCLUDE_SYMBOLS,
	CLI_EXCLUDE_SYMBOLS,
	CLI_EXCLUDE_DEPENDENT,
	CLI_MERGE,
	CLI_DEMANGLE,
	CLI_DEMANGLE_PATTERNS,
};

/* For POPT_ARG_INCLUDE_TABLE: --session-dir, -p, -R, -V, -v, --help and --usage. */
extern struct poptOption cli_report_options[];
/* The same for -i, -e, -x, -m, -D and --demangle-patterns. */
extern struct poptOption cli_symbol_options[];

struct cli_report_command {
	const struct poptOption *options;
	const char *examples; /* Ends --help. */
	/* Takes one of the command's own options. @value is NULL for a flag, and does not last. */
	bool (*take_option)(void *context, int code, const char *value, struct op_error *err);
	void *context;
	bool compares; /* Accepts { OLD } { NEW }. */
	/* Ends the line "Using DIR/samples/ for ", or NULL for no such line. */
	const char *using_for;
	/* For a command that starts with other words than a specification's; otherwise NULL. */
	const char *synopsis;
	bool (*take_word)(void *context, const char *word, bool *taken, struct op_error *err);
};

struct cli_report {
	struct pp_spec spec;
	struct pp_spec old;
	bool is_differential;
	struct pp_load_options load; /* All but its wants. */
	struct pp_filter filter;
	struct op_buffer command_line; /* Each word is followed by a space. */
	struct pp_demangler *demangler;
};

#define CLI_GO_ON (-1)

/*
 * Fills a zeroed @report, which must be released whatever the result. Returns CLI_GO_ON, or the
 * status to exit with after it has printed the help, the version or an error.
 */
int cli_report_parse(struct cli_report *report, const struct cli_report_command *command, int argc,
		     const char **argv);
void cli_report_release(struct cli_report *report); /* Suits OP_SCOPED. */

/* A number from 0 to @max, with or without a "%". Errors name @what. */
OP_MUST_USE bool cli_parse_percent(const char *what, const char *text, double max, double *ret,
				   struct op_error *err);
/* The position of @text among @words. The error names @what, and lists them. */
OP_MUST_USE bool cli_parse_choice(const char *what, const char *text, const char *const *words,
				  size_t count, size_t *ret, struct op_error *err);
/* Replaces @list by the items of a comma list, with "~" expanded. */
OP_MUST_USE bool cli_set_paths(struct op_strings *list, const char *value, struct op_error *err);
