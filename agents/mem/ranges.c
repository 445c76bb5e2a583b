// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/ranges.h"

#include <string.h>

#include "agents/common/agent.h"
#include "libutil/array.h"

/* The index of the first range that starts below @address. */
static size_t first_below(const struct ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ranges->items[middle].block.address < address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool make_room(struct ranges *ranges)
{
	bool ok = ranges->count < ranges->capacity;

	if (!ok && agent_lock()) {
		ok = op_reserve(ranges->items, ranges->capacity, ranges->count + 1);
		agent_unlock();
	}
	return ok;
}

bool ranges_put(struct ranges *ranges, const struct range *range)
{
	size_t at = first_below(ranges, range->block.address);

	if (!make_room(ranges))
		return false;
	memmove(&ranges->items[at + 1], &ranges->items[at],
		(ranges->count++ - at) * sizeof(*range));
	ranges->items[at] = *range;
	return true;
}

bool ranges_take(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t latest_ns,
		 struct range *ret)
{
	for (size_t at = first_below(ranges, end); at < ranges->count; at++) {
		struct range *range = &ranges->items[at];

		if (range->block.address + range->block.bytes <= start)
			break;
		if (range->block.start_ns > latest_ns)
			continue;
		*ret = *range;
		memmove(range, range + 1, (--ranges->count - at) * sizeof(*range));
		return true;
	}
	return false;
}
