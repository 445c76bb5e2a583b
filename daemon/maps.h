// SPDX-License-Identifier: GPL-2.0-or-later
/* Address ranges of code that do not overlap: a process's, or the kernel's. A zeroed set is empty.
 */
#pragma once

#include "daemon/code.h"

struct mapping {
	struct unwind_mapping range; /* First, so that the unwinder's pointers are ours. */
	struct code *code;
	struct stored_number number; /* Of the code as mapped here. */
};

struct maps {
	struct mapping *items; /* By address. */
	size_t count, capacity;
	size_t last_found;
};

void maps_release(struct maps *maps); /* Leaves it empty and usable. */

/*
 * Puts @code, of which it takes a reference of its own, at a range, in place of what was there. If
 * @code is NULL, only removes. For want of memory, forgets all that it had rather than be wrong.
 */
bool maps_set(struct maps *maps, uint64_t start, uint64_t end, uint64_t offset, struct code *code);
/* Replaces the contents of @to; leaves it empty for want of memory. */
bool maps_copy(struct maps *to, const struct maps *from);

struct mapping *maps_search(struct maps *maps, uint64_t address);

/* The mapping that holds @address, valid until the set changes, or NULL. */
static inline struct mapping *maps_find(struct maps *maps, uint64_t address)
{
	struct mapping *last =
		maps->last_found < maps->count ? &maps->items[maps->last_found] : NULL;

	if (last && address >= last->range.start && address < last->range.end)
		return last;
	return maps_search(maps, address);
}
