// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/table.h"

#include <stdlib.h>

#include "agents/common/agent.h"
#include "agents/common/clock.h"
#include "agents/mem/spin.h"

#define REGION_SHIFT 16
#define MIN_SLOTS 64

static AGENT_THREAD_LOCAL struct shard *last_locked;

static struct shard *shard_of(struct table *table, uint64_t address)
{
	return &table->shards[((address >> REGION_SHIFT) + (address >> 30) * 5237) % TABLE_SHARDS];
}

static uint32_t home_among(uint32_t n_slots, uint64_t address)
{
	return (address * 0x9e3779b97f4a7c15 >> 32) * n_slots >> 32;
}

static uint32_t home_of(const struct shard *shard, uint64_t address)
{
	return home_among(shard->n_slots, address);
}

void table_prefetch(struct table *table, uint64_t address)
{
	const struct shard *shard = shard_of(table, address);
	uintptr_t slots = (uintptr_t)__atomic_load_n(&shard->slots, __ATOMIC_RELAXED);
	uint32_t home = home_among(__atomic_load_n(&shard->n_slots, __ATOMIC_RELAXED), address);

	__builtin_prefetch((const void *)(slots + home * sizeof(struct block)), 1);
	__builtin_prefetch((const void *)(slots + (home + 2) * sizeof(struct block)), 1);
}

static struct block *slot_of(const struct shard *shard, uint64_t address)
{
	for (uint32_t at = home_of(shard, address);; at = (at + 1) & (shard->n_slots - 1))
		if (shard->slots[at].address == address || !shard->slots[at].address)
			return &shard->slots[at];
}

static __attribute__((noinline)) void wait_for_reader(struct table *table, struct shard *shard)
{
	while (agent_kernel_ns() < __atomic_load_n(&table->frozen_until_ns, __ATOMIC_SEQ_CST)) {
		spin_unlock(&shard->lock);
		spin_nap();
		spin_lock(&shard->lock);
	}
}

static void lock_shard(struct table *table, struct shard *shard)
{
	last_locked = shard;
	op_signal_fence();
	spin_lock(&shard->lock);
	if (op_unlikely(__atomic_load_n(&table->frozen_until_ns, __ATOMIC_SEQ_CST)))
		wait_for_reader(table, shard);
}

/* The lock keeps signals off throughout. */
static __attribute__((noinline)) void resize(struct shard *shard, uint32_t n_slots)
{
	struct block *old = shard->slots, *slots;
	uint32_t n_old = shard->n_slots;

	if (!agent_lock())
		return;
	slots = calloc(n_slots, sizeof(*slots));
	if (slots) {
		shard->slots = slots;
		shard->n_slots = n_slots;
		for (uint32_t i = 0; i < n_old; i++)
			if (old[i].address)
				*slot_of(shard, old[i].address) = old[i];
		free(old);
	}
	agent_unlock();
}

static inline void copy_details(struct block *to, const struct block *from)
{
	op_signal_fence();
	to->bytes = from->bytes;
	to->start_ns = from->start_ns;
	to->row = from->row;
	op_signal_fence();
}

bool table_put(struct table *table, const struct block *block, struct block *displaced)
{
	struct shard *shard = shard_of(table, block->address);
	bool has_room;

	lock_shard(table, shard);
	if (op_unlikely(shard->count >= shard->n_slots / 2))
		resize(shard, shard->n_slots ? 2 * shard->n_slots : MIN_SLOTS);
	has_room = shard->count + 1 < shard->n_slots;
	if (op_likely(has_room)) {
		struct block *slot = slot_of(shard, block->address);

		if (op_unlikely(slot->address))
			*displaced = *slot;
		else
			shard->count++;
		copy_details(slot, block);
		slot->address = block->address;
	}
	spin_unlock(&shard->lock);
	return has_room;
}

/*
 * Moves later blocks back, so that no search ends early at the gap. If it is cut short, one block
 * is there twice, and the second is whole.
 */
static inline void vacate(struct shard *shard, uint32_t gap)
{
	uint32_t mask = shard->n_slots - 1;
	struct block *slots = shard->slots;

	for (uint32_t at = (gap + 1) & mask; slots[at].address; at = (at + 1) & mask) {
		if (((at - home_of(shard, slots[at].address)) & mask) >= ((at - gap) & mask)) {
			slots[gap].address = slots[at].address;
			copy_details(&slots[gap], &slots[at]);
			gap = at;
		}
	}
	slots[gap].address = 0;
	shard->count--;
}

/* Late enough that a region which fills and empties in turn is seldom resized. */
static void shrink(struct shard *shard)
{
	if (op_unlikely(shard->count < shard->n_slots / 256))
		resize(shard, OP_MAX(shard->n_slots / 8, MIN_SLOTS));
}

bool table_take(struct table *table, uint64_t address, uint64_t latest_ns, struct block *ret)
{
	struct shard *shard = shard_of(table, address);
	struct block *slot;
	bool found;

	lock_shard(table, shard);
	slot = shard->count ? slot_of(shard, address) : NULL;
	found = slot && slot->address && slot->start_ns <= latest_ns;
	if (found) {
		*ret = *slot;
		vacate(shard, slot - shard->slots);
		shrink(shard);
	}
	spin_unlock(&shard->lock);
	return found;
}

void table_take_range(struct table *table, uint64_t start, uint64_t end,
		      void (*taken)(void *context, const struct block *block), void *context)
{
	uint64_t first = start >> REGION_SHIFT, n_regions = ((end - 1) >> REGION_SHIFT) - first + 1;

	for (uint64_t i = 0; start < end && i < OP_MIN(n_regions, TABLE_SHARDS); i++) {
		struct shard *shard = n_regions < TABLE_SHARDS
					      ? shard_of(table, (first + i) << REGION_SHIFT)
					      : &table->shards[i];

		lock_shard(table, shard);
		for (uint32_t at = 0; shard->count && at < shard->n_slots; at++) {
			struct block *slot = &shard->slots[at];

			while (slot->address && slot->address >= start && slot->address < end) {
				struct block block = *slot;

				vacate(shard, at);
				taken(context, &block);
			}
		}
		shrink(shard);
		spin_unlock(&shard->lock);
	}
}

void table_recover(void)
{
	struct shard *shard = last_locked;

	if (!shard || !spin_is_held(&shard->lock))
		return;
	shard->count = 0;
	for (uint32_t at = 0; at < shard->n_slots; at++)
		shard->count += !!shard->slots[at].address;
	for (uint32_t at = 0; at < shard->n_slots; at++) {
		struct block *slot = &shard->slots[at];

		if (slot->address && slot_of(shard, slot->address) != slot) {
			*slot_of(shard, slot->address) = *slot;
			vacate(shard, at);
		}
	}
	spin_unlock(&shard->lock);
}
