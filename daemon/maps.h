// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Address ranges of code that do not overlap: a process's, or the kernel's. A zeroed set is empty.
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
	size_t count;
	/* Programs map code from the top down or from the bottom up, so both ends have room. */
	struct mapping *storage;
	size_t capacity;
};

void maps_release(struct maps *maps); /* Leaves it empty and usable. */

/*
 * Puts @code, of which it takes a reference of its own, at a range, in place of what was there. If
 * @code is NULL, only removes. For want of memory, forgets all that it had rather than be wrong.
 */
bool maps_set(struct maps *maps, uint64_t start, uint64_t end, uint64_t offset, struct code *code);
/* Replaces the contents of @to; leaves it empty for want of memory. */
bool maps_copy(struct maps *to, const struct maps *from);

/* The mapping that holds @address, valid until the set changes, or NULL. */
static inline struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
	struct mapping *found = maps->items;

	if (!maps->count)
		return NULL;
	/* Without branches, which would be mispredicted. */
	for (size_t left = maps->count; left > 1; left -= left / 2)
		found += found[left / 2].range.start <= address ? left / 2 : 0;
	return address >= found->range.start && address < found->range.end ? found : NULL;
}
