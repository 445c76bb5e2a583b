// SPDX-License-Identifier: GPL-2.0-or-later
/* What others have done to the daemon's session directory, before it started or since. */
#pragma once

#include <limits.h>

#include "control/directory.h"
#include "control/settings.h"

struct premises {
	const struct directory *directory; /* Borrowed. */
	char first_place[PATH_MAX];
};

/* Fails if the directory is not fit for root's samples. */
OP_MUST_USE bool premises_enter(struct premises *premises, const struct directory *directory,
				const struct op_notices *notices, struct op_error *err);

/* Fails if it has been moved. Settings are found by path, and would seem to be the defaults. */
OP_MUST_USE bool premises_are_in_place(const struct premises *premises, struct op_error *err);

/* Warns if the file of settings no longer says what is @in_force. */
void premises_compare_settings(const struct premises *premises, const struct settings *in_force,
			       const struct op_notices *notices);

/* Warns and returns true if the collector may no longer write to some part. */
bool premises_warn_if_closed(const struct premises *premises, const struct op_notices *notices);
