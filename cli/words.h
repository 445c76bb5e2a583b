// SPDX-License-Identifier: GPL-2.0-or-later
/* Prepares a command line for popt, for commands whose options are followed by another command. */
#pragma once

#include <popt.h>
#include <sys/types.h>

#include "libutil/arena.h"
#include "libutil/error.h"

struct cli_words {
	int argc;
	const char **argv;	    /* Our name and options, for poptGetContext(). */
	const char *const *command; /* The rest, ending in NULL; NULL if there is none. */
};

/*
 * Splits @argv at "--" or the first word that is neither an option nor its value. A unique prefix
 * of a long option is written out. An optional value (POPT_ARGFLAG_OPTIONAL) counts only after "=":
 * without one, the option gets the value "". The result lives in @arena and @argv.
 */
OP_MUST_USE bool cli_split_words(int argc, const char **argv, const struct poptOption *options,
				 struct op_arena *arena, struct cli_words *ret,
				 struct op_error *err);

/*
 * Names what is profiled, for a recording's origin: the first of @pid, @cgroup and @command that is
 * set, or else the whole system. The text lives in @arena; NULL without memory.
 */
const char *cli_describe_target(struct op_arena *arena, pid_t pid, const char *cgroup,
				const char *const *command);
