// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/maps.h"

#include <stdlib.h>
#include <string.h>

#include "libutil/array.h"

void maps_release(struct maps *maps)
{
	for (size_t i = 0; i < maps->count; i++)
		code_drop(maps->items[i].code);
	free(maps->items);
	*maps = (struct maps){ 0 };
}

/* The index of the first mapping that ends after @address. */
static size_t first_after(const struct maps *maps, uint64_t address)
{
	size_t low = 0, high = maps->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (maps->items[middle].range.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct mapping *maps_search(struct maps *maps, uint64_t address)
{
	size_t at = first_after(maps, address);

	if (at == maps->count || address < maps->items[at].range.start)
		return NULL;
	maps->last_found = at;
	return &maps->items[at];
}

static struct mapping part_of(const struct mapping *whole, uint64_t start, uint64_t end)
{
	struct unwind_mapping range = { .start = start,
					.end = end,
					.offset = whole->range.offset +
						  (start - whole->range.start) };

	return (struct mapping){ .range = range, .code = code_hold(whole->code) };
}

bool maps_set(struct maps *maps, uint64_t start, uint64_t end, uint64_t offset, struct code *code)
{
	size_t first = first_after(maps, start), stop = first, n_parts = 0;
	struct mapping parts[3];

	if (!op_reserve(maps->items, maps->capacity, maps->count + 2)) {
		maps_release(maps);
		return false;
	}
	while (stop < maps->count && maps->items[stop].range.start < end)
		stop++;
	if (first < stop && maps->items[first].range.start < start)
		parts[n_parts++] =
			part_of(&maps->items[first], maps->items[first].range.start, start);
	if (code)
		parts[n_parts++] = (struct mapping){
			.range = { .start = start, .end = end, .offset = offset },
			.code = code_hold(code),
		};
	if (first < stop && maps->items[stop - 1].range.end > end)
		parts[n_parts++] =
			part_of(&maps->items[stop - 1], end, maps->items[stop - 1].range.end);
	for (size_t i = first; i < stop; i++)
		code_drop(maps->items[i].code);
	memmove(&maps->items[first + n_parts], &maps->items[stop],
		(maps->count - stop) * sizeof(*parts));
	memcpy(&maps->items[first], parts, n_parts * sizeof(*parts));
	maps->count = maps->count - (stop - first) + n_parts;
	return true;
}

bool maps_copy(struct maps *to, const struct maps *from)
{
	maps_release(to);
	if (!op_reserve(to->items, to->capacity, from->count))
		return false;
	for (; to->count < from->count; to->count++) {
		const struct mapping *mapping = &from->items[to->count];

		to->items[to->count] = part_of(mapping, mapping->range.start, mapping->range.end);
	}
	return true;
}
