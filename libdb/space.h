// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The mapped file behind a writer: grows it, and hands out room in chains of blocks. Growing may
 * move the mapping, so things in it are held by position. Position 0 means none.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

#include "libdb/format.h"
#include "libutil/compiler.h"

/* Each view of a pinned space is twice as long as the one before. */
#define ODB_MAX_VIEWS 24

struct odb_space {
	int fd;
	uint8_t *base;
	size_t mapped_bytes;
	size_t used_bytes;
	uint64_t retry_ns; /* After a failure to grow, the time before which it is not tried again.
			    */
	int retry_errno;
	volatile sig_atomic_t detached;
	/* Once pinned: every mapping there has been, of which the last may reach past the file. */
	int (*get_fd)(uint64_t file_bytes);
	struct iovec views[ODB_MAX_VIEWS];
	size_t n_views;
};

/* Both of these fail with errno set. */
OP_MUST_USE bool odb_space_open(struct odb_space *space, int fd);

/*
 * Returns the position of @len free bytes in the block at *@tail. If they do not fit, or there is
 * no block yet, it first adds one that is like @like and points *@tail at it. A zeroed entry always
 * follows the room within the same block.
 */
uint64_t odb_space_reserve(struct odb_space *space, uint64_t *tail, const struct odb_block *like,
			   size_t len);

/* Shows readers the @len bytes that were reserved in the block at @tail and have been filled. */
void odb_space_publish(struct odb_space *space, uint64_t tail, size_t len);

/* Adds a block that is like @like and has @bytes in all, and returns its position. */
uint64_t odb_space_add_block(struct odb_space *space, const struct odb_block *like, size_t bytes);

/* See odb_writer_pin(). Closing a pinned space leaves anonymous memory in its place. */
void odb_space_pin(struct odb_space *space, int (*get_fd)(uint64_t file_bytes));

/* Takes part of a pinned space out of memory. The pages are shared, so nothing is lost. */
void odb_space_unload(const struct odb_space *space, const void *start, size_t bytes);

void odb_space_close(struct odb_space *space);
bool odb_space_rescue(struct odb_space *space, const void *address);

static inline void *odb_space_at(const struct odb_space *space, uint64_t position)
{
	return space->base + position;
}
