// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "agents/mem/settings.h"
#include "launcher/launcher.h"

struct options {
	struct launcher launcher;
	struct mem_settings settings; /* They are in the environment too. */
	bool takes_snapshot;
	uint64_t snapshot_pid; /* 0 for all of the session's processes. */
};

/* As launcher_parse(). */
OP_MUST_USE bool options_parse(struct options *options, int argc, const char **argv);

/* Adds the layouts of the heaps that are being recorded in the session directory to its session. */
OP_MUST_USE bool snapshot_take(const char *session_dir, uint64_t pid,
			       const struct op_notices *notices, struct op_error *err);

/*
 * For --break: changes the launcher's command to one that runs it in gdb. If a debugger is watching
 * this process, it becomes the command.
 */
OP_MUST_USE bool debugger_prepare(struct launcher *launcher, struct op_error *err);
