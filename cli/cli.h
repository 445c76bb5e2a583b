// SPDX-License-Identifier: GPL-2.0-or-later
/* What every command does alike: messages, --version, bad options and finishing its output. */
#pragma once

#include <popt.h>

#include "libutil/error.h"

/* Prints notices on standard error: debug ones if @verbose, and progress on a terminal only. */
const struct op_notices *cli_notices(bool verbose);

/* These print "command: message" on standard error, and return 1 for main() to return. */
int cli_fail(const struct op_error *err);
int cli_failf(const char *format, ...) OP_PRINTF(1, 2);
/* For a negative @code from poptGetNextOpt(). Suggests the nearest of @options. */
int cli_fail_option(poptContext context, const struct poptOption *options, int code);

/*
 * Call it first. A closed standard stream's number would go to the next file or socket, and our
 * messages with it. Writing to the stream still fails, and it is closed again on exec.
 */
void cli_reserve_streams(void);

void cli_print_version(void);

/* Codes for a table of options. */
enum cli_about {
	CLI_VERSION = 0x800,
	CLI_HELP,
	CLI_USAGE,
};

static inline bool cli_is_about(int code)
{
	return code >= CLI_VERSION && code <= CLI_USAGE;
}

/* Answers one of those, and returns the status for main(). @examples end --help. */
int cli_print_about(poptContext context, int code, const char *examples);

/* Flushes standard output. Returns @status, or 1 after a message if the output was not written. */
int cli_finish(int status);

/* For OP_SCOPED. */
void cli_drop_context(poptContext *context);
