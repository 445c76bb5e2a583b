// SPDX-License-Identifier: GPL-2.0-or-later
/* An archive: a tree that mirrors "/", or a tar file of one. For one thread at a time. */
#pragma once

#include "libutil/scratch.h"
#include "libutil/strings.h"

/* A zeroed one stands for the machine's own tree. */
struct pp_archive {
	char *root; /* Absolute, with links resolved. */
	struct op_scratch unpacked;
	bool is_searched;
	struct op_strings session_dirs; /* Each directory that has "samples", from @root. */
};

/* Fills a zeroed @archive, which must be closed even on failure. */
OP_MUST_USE bool pp_archive_open(struct pp_archive *archive, const char *path,
				 const struct op_notices *notices, struct op_error *err);
void pp_archive_close(struct pp_archive *archive);

/*
 * The existing file @name in @dir, on the heap, or NULL with errno set. If @dir is in the archive,
 * so is the result, and it has no links.
 */
char *pp_archive_resolve(const struct pp_archive *archive, const char *dir, const char *name);
/* The part of @path that follows the archive's root, or NULL if it is outside. */
const char *pp_archive_inside(const struct pp_archive *archive, const char *path);

/*
 * The session directory in the archive, on the heap: where it is since OProfile 1.2, or under the
 * path that it had, which is @original if that is not NULL.
 */
char *pp_archive_session_dir(struct pp_archive *archive, const char *original,
			     struct op_error *err);
/* The statistics of OProfile's session @name, which 1.2 and later put apart from it; or NULL. */
char *pp_archive_stats(struct pp_archive *archive, const char *name);
