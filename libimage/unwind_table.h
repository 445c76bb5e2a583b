// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The walk's view of a table. Each call may move the rules and rows that earlier ones returned. On
 * a miss it takes the bytes that it works through off @budget, and once that is spent it gives up.
 */
#pragma once

#include "libimage/unwind.h"
#include "libimage/unwind_arch.h"

/* The start of every table: open addressing, at most half full, with at least one slot. */
struct unwind_cache {
	struct unwind_rule *slots;
	uint32_t mask;
	uint32_t count;
	uint64_t base; /* The file offset where code starts. */
};

/* Keys are 32 bits, and one of those tells the kind of address. */
#define UNWIND_MAX_CODE_BYTES (INT32_MAX - 1)

static inline uint32_t unwind_key(const struct unwind_cache *cache, uint64_t offset, bool is_return)
{
	return (uint32_t)(offset - cache->base + 1) << 1 | is_return;
}

static inline struct unwind_rule *unwind_slot(const struct unwind_cache *cache, uint32_t key)
{
	for (uint32_t at = key * 0x9e3779b1 >> 15;; at++) {
		struct unwind_rule *slot = &cache->slots[at & cache->mask];

		if (op_likely(slot->key == key) || !slot->key)
			return slot;
	}
}

const struct unwind_rule *unwind_table_miss(struct unwind_table *table, uint64_t offset,
					    bool is_return, int64_t *budget);

/* Never NULL. */
static inline const struct unwind_rule *
unwind_table_rule(struct unwind_table *table, uint64_t offset, bool is_return, int64_t *budget)
{
	const struct unwind_cache *cache = (const struct unwind_cache *)table;
	const struct unwind_rule *slot = unwind_slot(cache, unwind_key(cache, offset, is_return));

	if (op_likely(slot->key && offset - cache->base < UNWIND_MAX_CODE_BYTES))
		return slot;
	return unwind_table_miss(table, offset, is_return, budget);
}

/* The rules for all registers, or NULL. */
const struct cfi_row *unwind_table_row(struct unwind_table *table, uint64_t offset, bool is_return,
				       int64_t *budget);

/* What comes before the return address at @offset. */
enum unwind_call unwind_table_call(struct unwind_table *table, uint64_t offset, int64_t *budget);
