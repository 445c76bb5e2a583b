// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A writer's hash index, from a 32-bit hash to positions in its file. Readers scan and so never
 * need it: it stays in anonymous memory, where growing it cannot disturb them. A zeroed index must
 * have odb_index_reserve() called on it before any other use.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/compiler.h"

#define ODB_INDEX_MAX_POSITION (8ULL * UINT32_MAX)

struct odb_slot {
	uint32_t hash;
	uint32_t eighths; /* The position over 8; 0 in an empty slot. */
};

struct odb_index {
	struct odb_slot *slots;
	size_t mask;
	size_t count;
};

void odb_index_release(struct odb_index *index);

/* Makes room for one more; false with errno set. */
OP_MUST_USE bool odb_index_reserve(struct odb_index *index);
/* Uses the room that was reserved. */
void odb_index_add(struct odb_index *index, uint32_t hash, uint64_t position);

/* The next slot with @hash after @previous, or the first if that is NULL; NULL at the end. */
static inline struct odb_slot *odb_index_next(const struct odb_index *index, uint32_t hash,
					      const struct odb_slot *previous)
{
	for (size_t at = previous ? (size_t)(previous - index->slots) + 1 : hash;; at++) {
		struct odb_slot *slot = &index->slots[at & index->mask];

		if (!slot->eighths)
			return NULL;
		if (slot->hash == hash)
			return slot;
	}
}

static inline uint64_t odb_slot_position(const struct odb_slot *slot)
{
	return (uint64_t)slot->eighths * 8;
}
