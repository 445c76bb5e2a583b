// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs a command under an agent: rotates the sessions as operf does, passes signals on, keeps the
 * binaries that the agent names, and seals each segment when its process ends. It is part of a
 * command, and so prints. Use it once, before any thread is started. The command's own settings
 * reach its agent through setenv().
 */
#pragma once

#include <limits.h>
#include <popt.h>

#include "cli/launch.h"
#include "control/settings.h"
#include "libdb/segment.h"

/* From an agent; see agents/common/protocol.h. */
struct launcher_message {
	uint64_t number;
	const char *text;
	int fd; /* Borrowed; -1 if none came. */
};

/* Each may be NULL. */
struct launcher_hooks {
	/* The session directory is held, and the command is about to run. */
	bool (*begin)(void *context, const char *session_dir, struct op_error *err);
	/* Replies to an AGENT_QUESTION. */
	uint64_t (*answer)(void *context, const struct launcher_message *question);
	/* When a process that is gone now stopped recording, if that was earlier; otherwise 0. */
	uint64_t (*stopped_ns)(void *context);
	/* After the run, for each segment of it, read with @read_flags. */
	void (*visit)(void *context, const struct odb_segment *segment);
	unsigned read_flags;
	void *context;
};

struct launcher {
	/* For the command to set. */
	const char *const *command;
	const char *preload; /* The file name of an installed agent, or NULL. */
	struct launcher_hooks hooks;

	/* From the options. Of the settings, only the directory, threads and kept files count. */
	struct settings settings;
	bool append, verbose;

	/* Results. */
	char *session_dir; /* Absolute. */
	int status;	   /* For the command to exit with. */
	size_t n_segments;
	size_t n_warnings;     /* From the agents. */
	size_t n_missed;       /* Times that the command started a program that could not record. */
	bool has_left_running; /* A process outlived the command, and may record more. */

	/* Private. */
	struct cli_signals signals;
	struct op_arena arena;
};

void launcher_init(struct launcher *launcher);
/* Releases it, and returns its status for main(), unless it dies of Ctrl-C as the command did. */
int launcher_exit(struct launcher *launcher);

/* -d, -a, -t, --keep-images, --keep-limit, -V, -v and -h, to include in a command's table. */
extern const struct poptOption launcher_options[];

struct launcher_syntax {
	const struct poptOption *table; /* Values from 0x100 to 0x2ff are taken. */
	const char *arguments;		/* For the first line of the help. */
	const char *examples;
	/* Takes one of the command's own options. @value is "" if it has none. */
	bool (*apply)(void *context, int code, const char *value, struct op_error *err);
	void *context;
};

/*
 * Sets @launcher->command to what follows the options, or NULL. False if there is nothing to do:
 * help or an error has been printed, and the status is set.
 */
OP_MUST_USE bool launcher_parse(struct launcher *launcher, const struct launcher_syntax *syntax,
				int argc, const char **argv);

/*
 * Returns when the command has ended, after warning of any losses. False if it could not be run, or
 * would ignore the agent, as a static or setuid program does: that has been printed, the status is
 * set, and the earlier sessions are as they were.
 */
OP_MUST_USE bool launcher_run(struct launcher *launcher);

/* The same without a command: @write adds segments to the session that is open as @dir. */
OP_MUST_USE bool launcher_import(struct launcher *launcher,
				 bool (*write)(void *context, int dir, struct op_error *err),
				 void *context);

/* Where the installed agent @name is, on the heap, even if the tree has been moved. */
char *launcher_agent_path(const char *name);
