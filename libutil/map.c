// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/map.h"

#include <stdlib.h>

void op_map_release(struct op_map *map)
{
	free(map->slots);
	*map = (struct op_map){ 0 };
}

static void place(struct op_map *map, struct op_map_slot pair)
{
	size_t mask = map->capacity - 1;
	size_t at = op_hash_mix(0, pair.key) & mask;

	while (map->slots[at].value)
		at = (at + 1) & mask;
	map->slots[at] = pair;
	map->count++;
}

static bool grow(struct op_map *map)
{
	struct op_map grown = { .capacity = map->capacity ? map->capacity * 2 : 16 };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	op_map_for_each(slot, map)
		place(&grown, *slot);
	free(map->slots);
	*map = grown;
	return true;
}

bool op_map_add(struct op_map *map, uint64_t key, uintptr_t value)
{
	if (map->count >= map->capacity / 8 * 5 && !grow(map))
		return false;
	place(map, (struct op_map_slot){ key, value });
	return true;
}

/* Closes the hole by moving later pairs back, so that no tombstones build up. */
static void vacate(struct op_map *map, size_t hole)
{
	size_t mask = map->capacity - 1;

	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		size_t home = op_hash_mix(0, map->slots[at].key) & mask;

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = 0;
	map->count--;
}

void op_map_remove(struct op_map *map, uint64_t key, uintptr_t value)
{
	struct op_map_probe probe = op_map_probe(map, key);

	for (uintptr_t found; (found = op_map_next(&probe));) {
		if (found == value) {
			vacate(map, (probe.at - 1) & (map->capacity - 1));
			return;
		}
	}
}

void op_map_sweep(struct op_map *map, bool (*expired)(uintptr_t value, void *context),
		  void *context)
{
	size_t start = 0;

	if (!map->count)
		return;
	/* From an empty slot on, no pair moves back past the start, so each is seen once. */
	while (map->slots[start].value)
		start++;
	for (size_t step = 1; step < map->capacity; step++) {
		size_t at = (start + step) & (map->capacity - 1);

		while (map->slots[at].value && expired(map->slots[at].value, context))
			vacate(map, at);
	}
}

struct op_map_slot *op_map_walk(const struct op_map *map, const struct op_map_slot *slot)
{
	for (size_t at = slot ? (size_t)(slot - map->slots) + 1 : 0; at < map->capacity; at++)
		if (map->slots[at].value)
			return &map->slots[at];
	return NULL;
}
