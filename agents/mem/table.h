// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The live blocks, by address. Each 64 KB of addresses belongs to one shard, with a lock of its
 * own: allocators give threads their own regions, and blocks that are neighbours in time are mostly
 * neighbours in space. "opmem --snapshot" reads these structures from outside.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libutil/compiler.h"

#define TABLE_SHARDS 16384

/* Counters of the segment, which tell where the tables are. */
#define TABLES_ADDRESS_COUNTER "opmem.tables"
#define TABLES_MARK_COUNTER "opmem.mark"

struct block {
	uint64_t address; /* 0 in an empty slot. */
	uint64_t bytes;
	uint64_t start_ns;
	uint64_t *row; /* Of the stack and lane that allocated it. */
};

struct shard {
	_Alignas(64) uint32_t lock;
	uint32_t count;
	uint32_t n_slots; /* 0 or a power of two. */
	struct block *slots;
};

/* A zeroed one is empty. */
struct table {
	uint64_t mark;		  /* By which a reader knows that it has the right process. */
	uint64_t frozen_until_ns; /* A reader sets this; if it dies, the program goes on. */
	struct shard shards[TABLE_SHARDS];
};

/* Any thread may call these, but none while it is within one already. */

/* Starts to fetch what the next call for @address will need. */
void table_prefetch(struct table *table, uint64_t address);
/* If the address was taken, that block goes to @displaced. False for want of memory. */
OP_MUST_USE bool table_put(struct table *table, const struct block *block, struct block *displaced);
/* Removes the block at @address, if there is one that began no later than @latest_ns. */
bool table_take(struct table *table, uint64_t address, uint64_t latest_ns, struct block *ret);
/* Removes each block that starts from @start to before @end, and hands it to @taken. */
void table_take_range(struct table *table, uint64_t start, uint64_t end,
		      void (*taken)(void *context, const struct block *block), void *context);
/* Mends and unlocks what this thread was changing when it was taken out of one of those. */
void table_recover(void);
