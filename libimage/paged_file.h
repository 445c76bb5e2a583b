// SPDX-License-Identifier: LGPL-2.1-or-later
/* Small scattered reads from a file that must not be mapped, through a cache of fixed size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/compiler.h"

/* Set @fd, which is borrowed, and zero the rest. */
struct paged_file {
	int fd;
	/* If it is set, this takes the place of @fd. It returns how much it has read. */
	size_t (*read)(void *context, uint64_t offset, void *out, size_t len);
	void *context;
	struct paged_cache *cache;
};

void paged_file_release(struct paged_file *file);

/* Returns how many bytes it read: fewer than @len at the end of the file or on an error. */
size_t paged_file_read_some(struct paged_file *file, uint64_t offset, void *out, size_t len);

static inline OP_MUST_USE bool paged_file_read(struct paged_file *file, uint64_t offset, void *out,
					       size_t len)
{
	return paged_file_read_some(file, offset, out, len) == len;
}
