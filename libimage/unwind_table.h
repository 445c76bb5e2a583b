// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The walk's view of a table. Each call may move the rules and rows that earlier ones returned. On
 * a miss it takes the bytes that it works through off @budget, and once that is spent it gives up.
 * With a budget of 0, nothing in the table changes, and a miss leaves the budget below 0.
 */
#pragma once

#include "libimage/unwind.h"
#include "libimage/unwind_arch.h"

/* Open addressing, at most half full, with at least one slot. */
struct unwind_cache {
	struct unwind_rule *slots;
	uint32_t mask;
	uint32_t count;
};

/*
 * The start of every table. Return addresses are few and are met again and again, so they have a
 * cache to themselves, which stays small enough for the processor's.
 */
struct unwind_returns {
	struct unwind_cache cache;
	uint64_t base; /* The file offset whose key would be 0. */
};

/* What a miss costs besides the bytes that it reads, in the same unit. */
#define UNWIND_MISS_COST 128

/* False if @budget had been spent. */
static inline bool unwind_pay_for_miss(int64_t *budget)
{
	*budget -= UNWIND_MISS_COST;
	return *budget > -UNWIND_MISS_COST;
}

static inline uint32_t unwind_hash(uint32_t key)
{
	return key * 0x9e3779b1 >> 15;
}

static inline struct unwind_rule *unwind_slot(const struct unwind_cache *cache, uint64_t key)
{
	for (uint32_t at = unwind_hash(key);; at++) {
		struct unwind_rule *slot = &cache->slots[at & cache->mask];

		if (op_likely(slot->key == key) || !slot->key)
			return slot;
	}
}

const struct unwind_rule *unwind_table_search(struct unwind_table *table, uint64_t offset,
					      bool is_return, int64_t *budget);

/* Never NULL. */
static inline const struct unwind_rule *
unwind_table_rule(struct unwind_table *table, uint64_t offset, bool is_return, int64_t *budget)
{
	if (op_likely(is_return)) {
		const struct unwind_returns *returns = (const struct unwind_returns *)table;
		const struct unwind_rule *slot =
			unwind_slot(&returns->cache, offset - returns->base);

		if (op_likely(slot->key))
			return slot;
	}
	return unwind_table_search(table, offset, is_return, budget);
}

/* The rules for all registers, or NULL. */
const struct cfi_row *unwind_table_row(struct unwind_table *table, uint64_t offset, bool is_return,
				       int64_t *budget);

/* What comes before the return address at @offset. */
enum unwind_call unwind_table_call(struct unwind_table *table, uint64_t offset, int64_t *budget);
/* Where a direct call went, from its return address. This is always a miss. */
int64_t unwind_table_call_distance(struct unwind_table *table, uint64_t offset);
