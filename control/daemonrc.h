// SPDX-License-Identifier: GPL-2.0-or-later
/* Settings as a file of KEY=value lines. */
#pragma once

#include "control/settings.h"

#define DAEMONRC_DEFAULTS "~/.oprofile/" SETTINGS_FILE

/* Applies the lines of @text, which it changes. @path is for messages. */
OP_MUST_USE bool daemonrc_parse(struct settings *settings, char *text, const char *path,
				const struct op_notices *notices, struct op_error *err);
/* Writes the settings that were given. */
void daemonrc_format(const struct settings *settings, struct op_buffer *out);

/*
 * Fills the initialized @settings from ~/.oprofile/daemonrc and then from the session directory's
 * own file; either may be missing. That directory is @session_dir or, if NULL, the one that the
 * first file names, or the system's. It ends up in @settings, also on failure if it is known. Only
 * the second file's keys count as given.
 */
OP_MUST_USE bool daemonrc_load(struct settings *settings, const char *session_dir,
			       const struct op_notices *notices, struct op_error *err);
