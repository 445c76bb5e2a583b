// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A hash table from a 64-bit key to one or more non-zero values: pointers, or indexes plus one. For
 * a key that does not fit, use its hash and compare the candidates:
 *
 *	struct op_map_probe probe = op_map_probe(&map, op_hash_text(0, name));
 *
 *	while ((item = op_map_next_pointer(&probe)))
 *		if (!strcmp(item->name, name))
 *			return item;
 *
 * A zeroed map is empty. Adding or removing ends every probe and walk.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/compiler.h"
#include "libutil/hash.h"

struct op_map_slot {
	uint64_t key;
	uintptr_t value; /* 0 in an empty slot. */
};

struct op_map {
	struct op_map_slot *slots;
	size_t capacity; /* 0 or a power of two. */
	size_t count;
};

struct op_map_probe {
	const struct op_map *map;
	uint64_t key;
	size_t at;
};

/* Leaves the map empty and usable. Suits OP_SCOPED. */
void op_map_release(struct op_map *map);

/* Adds a pair beside any with the same key. Fails only for want of memory. */
OP_MUST_USE bool op_map_add(struct op_map *map, uint64_t key, uintptr_t value);
/* Removes the pair, if it is there. */
void op_map_remove(struct op_map *map, uint64_t key, uintptr_t value);
/* Removes every pair for which @expired, which may free the value, is true. */
void op_map_sweep(struct op_map *map, bool (*expired)(uintptr_t value, void *context),
		  void *context);

static inline struct op_map_probe op_map_probe(const struct op_map *map, uint64_t key)
{
	return (struct op_map_probe){ .map = map, .key = key, .at = op_hash_mix(0, key) };
}

/* Starts to fetch what a look-up of @key will read, so that several cache misses overlap. */
static inline void op_map_prefetch(const struct op_map *map, uint64_t key)
{
	if (map->capacity)
		__builtin_prefetch(&map->slots[op_hash_mix(0, key) & (map->capacity - 1)]);
	/* GCC would otherwise find that the function has no effect, and drop its calls. */
	__asm__ volatile("");
}

/* The next value under the probe's key, or 0. */
static inline uintptr_t op_map_next(struct op_map_probe *probe)
{
	const struct op_map *map = probe->map;

	while (map->capacity) {
		const struct op_map_slot *slot = &map->slots[probe->at++ & (map->capacity - 1)];

		if (!slot->value || slot->key == probe->key)
			return slot->value;
	}
	return 0;
}

static inline void *op_map_next_pointer(struct op_map_probe *probe)
{
	return (void *)op_map_next(probe);
}

/* The first value under @key, or 0. */
static inline uintptr_t op_map_get(const struct op_map *map, uint64_t key)
{
	struct op_map_probe probe = op_map_probe(map, key);

	return op_map_next(&probe);
}

static inline void *op_map_get_pointer(const struct op_map *map, uint64_t key)
{
	return (void *)op_map_get(map, key);
}

/* The first used slot after @slot, or the first of all if that is NULL; NULL at the end. */
struct op_map_slot *op_map_walk(const struct op_map *map, const struct op_map_slot *slot);

/* NOLINTBEGIN(bugprone-macro-parentheses): @slot is declared here. */
#define op_map_for_each(slot, map)                                                                 \
	for (struct op_map_slot *slot = op_map_walk(map, NULL); slot; slot = op_map_walk(map, slot))
/* NOLINTEND(bugprone-macro-parentheses) */
