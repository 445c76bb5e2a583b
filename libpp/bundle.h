// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A new tree of files, or a tar file of one, that appears only when it is whole. It replaces
 * nothing but the sessions and files of the same names in an earlier archive. No file in it is
 * readable by anyone who cannot read its original. For one thread at a time.
 */
#pragma once

#include <sys/stat.h>

#include "libutil/scratch.h"

/* A zeroed one may be closed. All members are private. */
struct pp_bundle {
	const char *name;
	char *target;
	bool is_tar;
	bool fills_dir; /* The target is a directory already, whose owner and mode must stay. */
	bool updates;	/* It is an earlier archive. */
	char *secret;	/* The first original that not everyone may read. */
	struct op_scratch scratch;
	char tree[PATH_MAX + sizeof("/tree")];
};

/*
 * Borrows @path, which must not exist, or be an empty directory or, if the bundle @is_archive, the
 * directory of an earlier one.
 */
OP_MUST_USE bool pp_bundle_open(struct pp_bundle *bundle, const char *path, bool is_archive,
				struct op_error *err);

/*
 * Whether the earlier archive has a file at @place that differs from @original, and a session that
 * stays and may need it. Ask when all sessions are in the bundle.
 */
bool pp_bundle_must_spare(const struct pp_bundle *bundle, const char *place, const char *original);

/* Whether a file can be put at @place, a path from the top of the tree without "..". */
bool pp_bundle_is_free(const struct pp_bundle *bundle, const char *place);

/*
 * Creates a file at a free @place, for what comes from @original: a file, or a tree of them.
 * Returns a descriptor to pass to pp_bundle_finish_file() and then to close, or -1.
 */
int pp_bundle_create_file(struct pp_bundle *bundle, const char *place, const char *original,
			  struct op_error *err);
OP_MUST_USE bool pp_bundle_finish_file(const struct pp_bundle *bundle, int fd,
				       struct op_error *err);

/* Copies a regular file, with its time. Fails with OP_ERR_NOT_FOUND if it cannot be opened. */
OP_MUST_USE bool pp_bundle_copy(struct pp_bundle *bundle, const char *place, const char *original,
				struct op_error *err);

/* Says so if not everyone can read the result. */
OP_MUST_USE bool pp_bundle_commit(struct pp_bundle *bundle, const struct op_notices *notices,
				  struct op_error *err);
void pp_bundle_close(struct pp_bundle *bundle); /* Suits OP_SCOPED. */
