// SPDX-License-Identifier: LGPL-2.1-or-later
/* Growable arrays, kept as a pointer, a count and a capacity. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "libutil/compiler.h"

/* The untyped form of op_reserve(). */
OP_MUST_USE bool op_array_grow(void *items_pointer, size_t *capacity, size_t needed,
			       size_t item_bytes);

/* Makes room for @needed items. New room is not cleared. On failure nothing changes. */
#define op_reserve(items, capacity, needed)                                                        \
	((needed) <= (capacity) || op_array_grow(&(items), &(capacity), needed, sizeof(*(items))))

/* qsort() that accepts an empty array at NULL. */
void op_sort(void *items, size_t count, size_t item_bytes,
	     int (*compare)(const void *, const void *));
