// SPDX-License-Identifier: LGPL-2.1-or-later
/* Files that appear whole or not at all. A @dir is a descriptor or AT_FDCWD. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "libutil/error.h"

/*
 * Write to @fd, then commit. Until then it has a hidden name that starts with OP_DRAFT_PREFIX.
 * @fd holds flock() on it. @dir must stay open.
 */
struct op_draft {
	int dir;
	int fd;
	char path[PATH_MAX];
	char hidden_path[PATH_MAX]; /* "" when there is nothing to remove. */
	bool is_unnamed;
};

#define OP_DRAFT_PREFIX ".draft-"

OP_MUST_USE bool op_draft_open(struct op_draft *draft, int dir, const char *path, mode_t mode,
			       struct op_error *err);
/* The same, but where the file system allows it has no name, so that no signal leaves it behind. */
OP_MUST_USE bool op_draft_open_unnamed(struct op_draft *draft, const char *path, mode_t mode,
				       struct op_error *err);
/* Gives the file its name. If @durable, both the data and the name survive a power loss. */
OP_MUST_USE bool op_draft_commit(struct op_draft *draft, bool durable, struct op_error *err);
/* Closes the draft, and removes it unless committed. Accepts a zeroed one. Suits OP_SCOPED. */
void op_draft_close(struct op_draft *draft);
/* Removes @name if it is a draft whose writer has died. */
void op_draft_remove_if_abandoned(int dir, const char *name);

/* Writes a whole file through a durable draft. */
OP_MUST_USE bool op_write_file(int dir, const char *path, mode_t mode, const void *bytes,
			       size_t len, struct op_error *err);
