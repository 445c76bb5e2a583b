// SPDX-License-Identifier: LGPL-2.1-or-later
/* What exec would make of a command. An agent may use this under its lock. */
#pragma once

#include <limits.h>

#include "libutil/error.h"

/* The file that execvp() would run, or false. A @command with a slash is taken as it is. */
bool program_find(const char *command, char path[static PATH_MAX]);
bool program_is_runnable(const char *path);
/*
 * Fails with OP_ERR_UNSUPPORTED if the program, or a script's interpreter, is known to ignore a
 * preloaded library that was built for the caller's machine.
 */
OP_MUST_USE bool program_takes_agent(const char *file, struct op_error *err);
