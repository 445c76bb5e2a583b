// SPDX-License-Identifier: GPL-2.0-or-later
/* A command that runs under optop. The terminal is ours, so the end of its output is kept. */
#pragma once

#include "cli/launch.h"
#include "libutil/buffer.h"

/* A zeroed one stands for none. */
struct command {
	struct cli_child child;
	bool exists;
	int output;
	int status; /* Once it has ended by itself. */
};

/* As cli_child_start(). Its input is empty, unless ours is not the terminal. */
OP_MUST_USE bool command_start(struct command *command, const char *const *argv,
			       struct op_error *err);
/* Call it now and then. True, once, when the command has ended. */
bool command_tend(struct command *command);
/* Adds the kept output to @out, from the start of a line. True if there was more before it. */
bool command_output(const struct command *command, struct op_buffer *out);
/* Ends the command if it still runs, and prints the kept output. */
void command_finish(struct command *command);
