// SPDX-License-Identifier: GPL-2.0-or-later
/* optop's command line, and the choice of what to show where that says nothing. */
#pragma once

#include "daemon/counters.h"
#include "libpp/source_files.h"

struct options {
	struct pp_spec spec;
	struct pp_source_dirs dirs;
	uint64_t delay_ns, window_ns;

	bool records; /* The rest is for a collector of our own. */
	struct settings settings;
	enum target_kind target;
	pid_t pid;
	const char *const *command;
	const char *description; /* Of the target, for people. */
	struct op_arena arena;
};

/*
 * False if there is nothing to run: help or an error has been printed, and *@status is set. The
 * specification has a session directory, unless it is to be recorded into a temporary one.
 */
OP_MUST_USE bool options_parse(struct options *options, int argc, const char **argv, int *status);
void options_release(struct options *options);
