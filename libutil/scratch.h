// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A private directory that does not outlive the process, however that ends: a child process waits
 * for the end, and removes it. Create one only while the process has a single thread.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "libutil/error.h"

/* A zeroed one stands for none. */
struct op_scratch {
	char path[PATH_MAX]; /* Absolute, with links resolved. */
	pid_t janitor;
	int lifeline;
};

/* Makes it in @parent or, if that is NULL, in $TMPDIR or /tmp. Does nothing if it has been made. */
OP_MUST_USE bool op_scratch_create(struct op_scratch *scratch, const char *parent,
				   struct op_error *err);
void op_scratch_remove(struct op_scratch *scratch); /* Suits OP_SCOPED. */

/*
 * For a command whose children all end when their pipes close. Makes the usual fatal signals wait
 * for the removal, which otherwise comes a moment after the process has ended.
 */
void op_scratch_guard_signals(void);
