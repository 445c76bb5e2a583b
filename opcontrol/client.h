// SPDX-License-Identifier: GPL-2.0-or-later
/* opcontrol's end of the control socket, and starting the daemon that listens on it. */
#pragma once

#include "libutil/buffer.h"
#include "libutil/error.h"

/* The first two are also exit statuses. */
enum outcome {
	OUTCOME_DONE = 0,
	OUTCOME_FAILED = 1, /* The reason has been printed. */
	OUTCOME_NO_DAEMON,
};

/*
 * Sends a request to the daemon of the session directory @path, and waits for the reply. Its
 * messages are printed. So is its output, unless @output is there to take it. A NULL @verb only
 * finds out whether the daemon exists.
 */
enum outcome client_ask(const char *path, const char *verb, const char *argument,
			struct op_buffer *output);

/* Starts the daemon, paused, and returns once it listens. False if it has printed why not. */
bool client_spawn(const char *path, bool verbose);

/* Runs another of our commands in place of this process; returns an exit status if it cannot. */
int client_exec(const char *const *argv);
