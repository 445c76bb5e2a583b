// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/maps.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define MIN_MARGIN 2

void maps_release(struct maps *maps)
{
	for (size_t i = 0; i < maps->count; i++)
		code_drop(maps->items[i].code);
	free(maps->storage);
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

/* Makes room for @more at either end. */
static bool make_room(struct maps *maps, size_t more)
{
	const size_t before = maps->count ? (size_t)(maps->items - maps->storage) : 0;
	const size_t margin = more + maps->count / 4 + MIN_MARGIN;
	struct mapping *storage;

	if (before >= more && maps->capacity - before - maps->count >= more)
		return true;
	storage = reallocarray(NULL, maps->count + 2 * margin, sizeof(*storage));
	if (!storage)
		return false;
	if (maps->count)
		memcpy(storage + margin, maps->items, maps->count * sizeof(*storage));
	free(maps->storage);
	maps->storage = storage;
	maps->items = storage + margin;
	maps->capacity = maps->count + 2 * margin;
	return true;
}

/* Puts @n_parts in place of the mappings from @first up to @stop, and moves the shorter side. */
static void splice_in(struct maps *maps, size_t first, size_t stop, const struct mapping *parts,
		      size_t n_parts)
{
	const ptrdiff_t growth = (ptrdiff_t)n_parts - (ptrdiff_t)(stop - first);

	if (growth && first < maps->count - stop) {
		memmove(maps->items - growth, maps->items, first * sizeof(*parts));
		maps->items -= growth;
	} else if (growth) {
		memmove(maps->items + stop + growth, maps->items + stop,
			(maps->count - stop) * sizeof(*parts));
	}
	memcpy(maps->items + first, parts, n_parts * sizeof(*parts));
	maps->count += growth;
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

	if (!make_room(maps, OP_COUNT(parts) - 1)) {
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
	splice_in(maps, first, stop, parts, n_parts);
	return true;
}

bool maps_copy(struct maps *to, const struct maps *from)
{
	maps_release(to);
	if (!from->count)
		return true;
	to->items = to->storage = reallocarray(NULL, from->count, sizeof(*to->items));
	if (!to->items)
		return false;
	to->capacity = from->count;
	for (; to->count < from->count; to->count++) {
		const struct mapping *mapping = &from->items[to->count];

		to->items[to->count] = part_of(mapping, mapping->range.start, mapping->range.end);
	}
	return true;
}
