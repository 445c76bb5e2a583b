// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a command that is to be measured from its first instruction. Start it before any thread. */
#pragma once

#include <sys/types.h>

#include "libutil/error.h"

struct cli_child {
	pid_t pid; /* 0 once it has been waited for. */
	int channel;
	const char *name;
	void (*signal)(pid_t pid, int number); /* If it is set, it takes the place of kill(). */
};

/*
 * Forks a child that waits to be released and then runs @argv, found on PATH. It has the signal
 * settings and limits of this moment. If the caller ends first, the command is never run.
 */
OP_MUST_USE bool cli_child_start(struct cli_child *child, const char *const *argv,
				 struct op_error *err);
/* Returns once the command runs. If it cannot, *@status is 126 or 127, as from a shell. */
OP_MUST_USE bool cli_child_release(struct cli_child *child, int *status, struct op_error *err);
/* Ends a child that was never released. Does nothing otherwise. Suits OP_SCOPED. */
void cli_child_abandon(struct cli_child *child);

/*
 * True once the command has ended, with its exit status in *@status, or 128 plus the signal that
 * killed it, which is also reported on standard error.
 */
bool cli_child_wait(struct cli_child *child, bool block, int *status);

/* The signals that end a run, and SIGCHLD. Catch them after the child has been started. */
struct cli_signals {
	int fd; /* Readable when there are some to take. */
	bool saw_ctrl_c;
};

OP_MUST_USE bool cli_signals_catch(struct cli_signals *caught, struct op_error *err);
/* Returns one that is not SIGCHLD, or 0. Passes it to @child, unless the terminal has done that. */
int cli_signals_take(struct cli_signals *caught, const struct cli_child *child);
/* Dies of Ctrl-C if the command did: only then does a shell abandon its loop or script. */
void cli_signals_exit(const struct cli_signals *caught, int status);
