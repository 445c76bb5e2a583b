// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The mapped file behind a writer: grows it, and hands out room in chains of blocks. Growing may
 * move the mapping, so things in it are held by position. Position 0 means none.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#include "libdb/format.h"
#include "libutil/compiler.h"

struct odb_space {
	int fd;
	uint8_t *base;
	size_t mapped_bytes;
	size_t used_bytes;
	uint64_t retry_ns; /* After a failure to grow, the time before which it is not tried again.
			    */
	int retry_errno;
	volatile sig_atomic_t detached;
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

void odb_space_close(struct odb_space *space);
bool odb_space_rescue(struct odb_space *space, const void *address);

static inline void *odb_space_at(const struct odb_space *space, uint64_t position)
{
	return space->base + position;
}
