// SPDX-License-Identifier: LGPL-2.1-or-later
/* Files and directories. A @dir is a descriptor or AT_FDCWD. Descriptors are close-on-exec. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "libutil/buffer.h"
#include "libutil/error.h"
#include "libutil/strings.h"

/*
 * Opens a regular file for reading, and fills @st unless it is NULL. A FIFO or device is never
 * opened: it gives EINVAL. @flags is 0 or O_NOFOLLOW. Returns -1 with errno set on failure.
 */
int op_open_regular(int dir, const char *path, int flags, struct stat *st);

/*
 * openat() for reading. In a process that has given up its rights, what it may not open is passed
 * to the function that was given to op_open_readable_through(). The calls below use this too.
 */
int op_open_readable(int dir, const char *path, int flags);
/* For the whole process, while it has one thread. NULL ends it. */
void op_open_readable_through(int (*deputy)(int dir, const char *path));

static inline bool op_is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#define OP_FD_LINK_BYTES 32
/* Writes and returns the link in /proc that leads to what is open as @fd. */
const char *op_fd_link(int fd, char link[static OP_FD_LINK_BYTES]);
/* Where the file that is open as @fd is, or was. False if /proc does not tell. */
OP_MUST_USE bool op_path_of(int fd, char path[static PATH_MAX]);
bool op_is_link(const char *path); /* A symbolic one, whether or not it leads anywhere. */
/*
 * Whether anyone may read that file: it, and each directory above it, lets all in and has no ACL.
 */
bool op_is_public(int fd);
/* The same for the one entry @path, which must give @bits to its group and to others. */
bool op_allows_all(const char *path, mode_t bits, struct stat *st);

/* Replaces the contents of @out with the file's and an uncounted NUL. Suits /proc and /sys too. */
OP_MUST_USE bool op_read_file(int dir, const char *path, size_t max_bytes, struct op_buffer *out,
			      struct op_error *err);
/* The same, from the position of @fd. Errors speak of @path; -1 gives that of errno. */
OP_MUST_USE bool op_read_rest(int fd, const char *path, size_t max_bytes, struct op_buffer *out,
			      struct op_error *err);
/* op_read_file() for a file that people edit: UTF-16 becomes UTF-8, and binary data is refused. */
OP_MUST_USE bool op_read_typed_file(const char *path, size_t max_bytes, struct op_buffer *out,
				    struct op_error *err);
OP_MUST_USE bool op_read_typed_rest(int fd, const char *path, size_t max_bytes,
				    struct op_buffer *out, struct op_error *err);
/* The start of a small /proc or /sys file, without its last newline. False with errno set. */
OP_MUST_USE bool op_read_line(int dir, const char *path, char *out, size_t capacity);
/* The number in a /proc or /sys file, or @fallback. */
int64_t op_read_number(const char *path, int64_t fallback);

/* These retry short transfers, and return false with errno set; ENODATA if the file ends. */
OP_MUST_USE bool op_read_at(int fd, void *bytes, size_t len, uint64_t offset);
OP_MUST_USE bool op_write_all(int fd, const void *bytes, size_t len);
OP_MUST_USE bool op_copy_contents(int from, int to); /* From their positions to the end. */

/* Creates @path and its missing parents. */
OP_MUST_USE bool op_make_dirs(const char *path, mode_t mode, struct op_error *err);
/* Adds the names in a directory, sorted, without "." and "..". */
OP_MUST_USE bool op_list_dir(int dir, const char *path, struct op_strings *names,
			     struct op_error *err);
/* Removes a file or tree without following links. It is no error if there is none. */
OP_MUST_USE bool op_remove_tree(int dir, const char *name, struct op_error *err);
/* The disk space that a file or tree takes. */
uint64_t op_tree_bytes(int dir, const char *name);
