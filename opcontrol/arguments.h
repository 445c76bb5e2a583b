// SPDX-License-Identifier: GPL-2.0-or-later
/* opcontrol's command line. */
#pragma once

#include "control/settings.h"

enum action {
	ACTION_NONE, /* Only remember settings. */
	ACTION_INIT,
	ACTION_START_DAEMON,
	ACTION_START,
	ACTION_DUMP,
	ACTION_STOP,
	ACTION_SHUTDOWN,
	ACTION_RESET,
	ACTION_SAVE,
	ACTION_DEINIT,
	ACTION_LIST_EVENTS,
	ACTION_STATUS,
	N_ACTIONS,
};

/* A zeroed one is empty. */
struct arguments {
	enum action action;
	char *save_name;
	char *session_dir;
	bool verbose;
	/* The settings in their order: for each, its option's name and then its value. */
	struct op_strings settings;
};

/* False if there is nothing to do: help or an error has been printed, and *@status is set. */
OP_MUST_USE bool arguments_parse(struct arguments *arguments, int argc, const char **argv,
				 int *status);
void arguments_release(struct arguments *arguments); /* Suits OP_SCOPED. */

/* Lays the command line's settings over those from the files. */
OP_MUST_USE bool arguments_apply(const struct arguments *arguments, struct settings *settings,
				 struct op_error *err);
/* Whether the setting --@name is among them. */
bool arguments_set(const struct arguments *arguments, const char *name);
