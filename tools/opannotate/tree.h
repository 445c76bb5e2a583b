// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The directory of --output-dir. Nothing is written outside it, and only our own output replaced.
 */
#pragma once

#include <stdio.h>

#include "libutil/arena.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/map.h"

struct tree {
	const char *path;
	struct op_map taken; /* The hashes of the places that were written. */
	struct op_arena arena;
};

struct tree_file {
	FILE *out;
	/* Private. */
	const char *path;
	int dir;
	struct op_draft draft;
};

void tree_release(struct tree *tree); /* Suits OP_SCOPED. */

/*
 * Opens a zeroed @file for the tree's path plus @name and @suffix. If two names come to one place,
 * the second gets "~2". @source, which may be NULL, is a file that must not be replaced.
 */
OP_MUST_USE bool tree_file_open(struct tree_file *file, struct tree *tree, const char *name,
				const char *suffix, const struct stat *source,
				struct op_error *err);
OP_MUST_USE bool tree_file_commit(struct tree_file *file, struct op_error *err);
/* Discards a file that was not committed. Accepts a zeroed one. Suits OP_SCOPED. */
void tree_file_close(struct tree_file *file);
