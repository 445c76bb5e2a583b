// SPDX-License-Identifier: GPL-2.0-or-later
/* A collector's log, in the samples directory. Any thread may write to it. */
#pragma once

#include <stdint.h>

#include "control/directory.h"

struct log {
	struct op_notices notices;     /* Write here. */
	const struct op_notices *echo; /* Gets each notice too; may be NULL. */
	bool verbose;
	int fd;
	/* Users can provoke notices, so warnings come at a limited rate. */
	_Atomic uint64_t paid_until_ns, n_left_out;
};

/* A log that cannot be opened is silent: that is no reason not to sample. @log must not move. */
void log_open(struct log *log, const struct directory *directory, const char *name, bool verbose,
	      const struct op_notices *echo);
void log_close(struct log *log); /* Accepts a zeroed one. */

/* To the file alone: a line with the time, and text as it is. */
void log_line(const struct log *log, const char *label, const char *text);
void log_text(const struct log *log, const char *text);
