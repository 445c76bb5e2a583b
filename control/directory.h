// SPDX-License-Identifier: GPL-2.0-or-later
/* A session directory, held for writing: only one daemon or operf has it at a time. */
#pragma once

#include <sys/types.h>

#include "libutil/error.h"

#define DIRECTORY_LOCK "lock"
#define DIRECTORY_DISCARDED_PREFIX ".discarded-"

struct directory {
	char *path; /* NULL while closed. */
	int fd;
	int samples;
	int images;
	int lock;
	bool is_shifted;
	/* Set it to close "current" and logs to all others, whatever they or an ACL allowed. */
	bool is_private;
};

/*
 * Unless @mode is 0, @path and its parents are created with that. Fails with OP_ERR_BUSY if another
 * process holds it; a dead one's lock is gone with it. What is created in it follows the umask.
 */
OP_MUST_USE bool directory_open(struct directory *directory, const char *path, mode_t mode,
				struct op_error *err);
/* The same, but creates only @path itself. */
OP_MUST_USE bool directory_create(struct directory *directory, const char *path,
				  struct op_error *err);
void directory_close(struct directory *directory); /* Accepts a zeroed one. Suits OP_SCOPED. */

/* Opens or creates a regular file that has no other name, and is no link. -1 with errno set. */
int directory_open_own(int dir, const char *name, int flags, mode_t mode);
/* The same for a file to lock, in the session directory @dir at @path. -1 with @err set. */
int directory_open_lock(int dir, const char *path, const char *name, struct op_error *err);

/* Whether someone has removed it since. */
bool directory_is_deleted(const struct directory *directory);

/* Makes the names of the sessions, and of their directories, survive a power loss. */
OP_MUST_USE bool directory_sync(const struct directory *directory, struct op_error *err);

/* Returns a descriptor for the session "current", which is created if need be, or -1. */
int directory_open_current(const struct directory *directory, struct op_error *err);

/* Renames "current" to @name. It is no error if there is none. */
OP_MUST_USE bool directory_save(const struct directory *directory, const char *name,
				struct op_error *err);

/* Takes the session @name, if there is one, out of sight in one quick step. */
OP_MUST_USE bool directory_discard(const struct directory *directory, const char *name,
				   struct op_error *err);
/* Removes what was discarded, and the kept files that no session needs. This may take long. */
OP_MUST_USE bool directory_clean(const struct directory *directory, struct op_error *err);

/* Makes "current" the session "previous", and discards that. Until cleaning, it can be undone. */
OP_MUST_USE bool directory_shift(struct directory *directory, struct op_error *err);
void directory_unshift(const struct directory *directory);
