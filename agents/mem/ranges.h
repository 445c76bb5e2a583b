// SPDX-License-Identifier: LGPL-2.1-or-later
/* The anonymous mappings, which unlike blocks can be released in part. A zeroed set is empty. */
#pragma once

#include <stddef.h>

#include "agents/mem/table.h"

struct range {
	struct block block;
	bool is_offcut; /* A hole was made in its mapping, and this is what lies above it. */
};

/* Hold @lock around every call. */
struct ranges {
	uint32_t lock;
	struct range *items; /* From the highest address down, as the kernel hands them out. */
	size_t count, capacity;
};

/* It must overlap none. False for want of memory. */
OP_MUST_USE bool ranges_put(struct ranges *ranges, const struct range *range);
/* Removes one that overlaps from @start to before @end, and began no later than @latest_ns. */
bool ranges_take(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t latest_ns,
		 struct range *ret);
