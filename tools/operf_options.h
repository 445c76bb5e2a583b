// SPDX-License-Identifier: GPL-2.0-or-later
/* operf's command line. */
#pragma once

#include "daemon/counters.h"
#include "libutil/arena.h"

struct operf_options {
	struct settings settings;
	enum target_kind target;
	pid_t pid;
	const char *const *command;
	const char *description; /* Of the target, for people. */
	bool append;
	bool wait_for_children;
	bool verbose;
	struct op_arena arena;
};

/* False if there is nothing to run: help or an error has been printed, and *@status is set. */
OP_MUST_USE bool operf_options_parse(struct operf_options *options, int argc, const char **argv,
				     int *status);
void operf_options_release(struct operf_options *options);
