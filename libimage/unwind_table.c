// SPDX-License-Identifier: LGPL-2.1-or-later
/* The caches in front of a binary's unwind rules. Each is emptied when it is full. */
#include "libimage/unwind_table.h"

#include <stdlib.h>

#include "libimage/unwind_source.h"
#include "libutil/arena.h"
#include "libutil/map.h"

#define FIRST_SLOTS 256
#define MAX_SLOTS (1U << 17)
#define MAX_CODE_BYTES (2 * OP_GIB) /* A key has 32 bits. */
#define MAX_ROWS_BYTES (512 * OP_KIB)

/* What a miss costs besides the bytes that it reads, in the same unit. */
#define MISS_COST 128

/* Any instruction may be interrupted, so one entry stands for a block of them where it can. */
#define BLOCK_BYTES 256
#define BLOCK_KEY (1U << 31)

struct unwind_table {
	struct unwind_returns returns;
	struct unwind_cache interrupted;
	struct unwind_rule first_slot; /* Always empty: most mapped files are never sampled. */
	struct op_map rows;
	struct op_arena rows_memory;
	size_t rows_bytes;
	struct unwind_source source;
};

bool unwind_table_create(int fd, const struct op_binary *binary, struct unwind_table **ret,
			 struct op_error *err)
{
	struct unwind_table *table = calloc(1, sizeof(*table));

	if (!table)
		return op_fail_memory(err);
	table->returns.cache.slots = table->interrupted.slots = &table->first_slot;
	if (binary->file_bytes >= MAX_CODE_BYTES)
		table->returns.base = binary->loads[0].offset / BLOCK_BYTES * BLOCK_BYTES;
	table->source.file.fd = fd;
	table->source.binary = *binary;
	*ret = table;
	return true;
}

void unwind_table_use_inflater(struct unwind_table *table, const struct unwind_inflater *inflater)
{
	table->source.inflater = inflater;
}

void unwind_table_use_reader(struct unwind_table *table,
			     size_t (*read)(void *context, uint64_t offset, void *out, size_t len),
			     void *context)
{
	unwind_source_open(&table->source);
	table->source.file.fd = -1;
	table->source.file.read = read;
	table->source.file.context = context;
}

static void drop_rows(struct unwind_table *table)
{
	op_map_release(&table->rows);
	op_arena_release(&table->rows_memory);
	table->rows_bytes = 0;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	if (table->returns.cache.mask)
		free(table->returns.cache.slots);
	if (table->interrupted.mask)
		free(table->interrupted.slots);
	drop_rows(table);
	unwind_source_release(&table->source);
	free(table);
}

bool unwind_table_function(struct unwind_table *table, uint64_t address, uint64_t *start,
			   uint64_t *size)
{
	return unwind_source_function(&table->source, address, start, size);
}

uint64_t unwind_table_name_offset(struct unwind_table *table, uint64_t address)
{
	return unwind_source_name_offset(&table->source, address);
}

static bool grow(struct unwind_cache *cache)
{
	struct unwind_cache old = *cache;
	uint32_t n_slots = old.mask ? 2 * (old.mask + 1) : FIRST_SLOTS;
	struct unwind_rule *slots = n_slots <= MAX_SLOTS ? calloc(n_slots, sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	cache->slots = slots;
	cache->mask = n_slots - 1;
	if (!old.mask)
		return true;
	for (uint32_t i = 0; i <= old.mask; i++)
		if (old.slots[i].key)
			*unwind_slot(cache, old.slots[i].key) = old.slots[i];
	free(old.slots);
	return true;
}

static bool make_room(struct unwind_cache *cache)
{
	if (cache->count < cache->mask / 2 || grow(cache))
		return true;
	memset(cache->slots, 0, (cache->mask + 1) * sizeof(*cache->slots));
	cache->count = 0;
	return cache->mask != 0;
}

const struct unwind_rule *unwind_table_search(struct unwind_table *table, uint64_t offset,
					      bool is_return, int64_t *budget)
{
	static const struct unwind_rule stop = { .kind = UNWIND_STOP };
	struct unwind_cache *cache = is_return ? &table->returns.cache : &table->interrupted;
	uint64_t key = offset - table->returns.base, block_key = BLOCK_KEY | key / BLOCK_BYTES;
	struct unwind_answer answer;
	struct unwind_rule *slot;

	if (key >= MAX_CODE_BYTES)
		return &stop;
	if (!is_return &&
	    ((slot = unwind_slot(cache, block_key))->key || (slot = unwind_slot(cache, key))->key))
		return slot;

	if (*budget <= 0)
		return &stop;
	*budget -= MISS_COST;
	if (!unwind_source_rule(&table->source, offset, is_return, budget, &answer) ||
	    !make_room(cache))
		return &stop;
	if (!is_return && answer.bytes_before >= key % BLOCK_BYTES &&
	    answer.bytes_after >= BLOCK_BYTES - key % BLOCK_BYTES)
		key = block_key;
	slot = unwind_slot(cache, key);
	*slot = answer.rule;
	slot->key = (uint32_t)key;
	cache->count++;
	return slot;
}

static bool keep_expression(struct unwind_table *table, struct cfi_rule *rule)
{
	if (rule->kind != CFI_AT_EXPRESSION && rule->kind != CFI_IS_EXPRESSION)
		return true;
	table->rows_bytes += rule->expression_bytes;
	rule->expression = (const uint8_t *)op_arena_copy(&table->rows_memory, rule->expression,
							  rule->expression_bytes);
	return rule->expression != NULL;
}

static const struct cfi_row *keep_row(struct unwind_table *table, uint64_t key,
				      const struct cfi_row *row)
{
	struct cfi_row *kept;

	if (table->rows_bytes > MAX_ROWS_BYTES)
		drop_rows(table);
	table->rows_bytes += sizeof(*kept);
	kept = op_arena_array(&table->rows_memory, 1, sizeof(*kept));
	if (!kept)
		return NULL;
	*kept = *row;
	for (size_t i = 0; i < CFI_REGISTERS; i++)
		if (!keep_expression(table, &kept->registers[i]))
			return NULL;
	if (!keep_expression(table, &kept->cfa) || !op_map_add(&table->rows, key, (uintptr_t)kept))
		return NULL;
	return kept;
}

const struct cfi_row *unwind_table_row(struct unwind_table *table, uint64_t offset, bool is_return,
				       int64_t *budget)
{
	const struct unwind_rule *rule = unwind_table_rule(table, offset, is_return, budget);
	/* All the addresses of a long loop in assembly share one row. */
	uint64_t key = rule->kind == UNWIND_ROW ? 2ULL << 32 | (uint32_t)rule->cfa_offset
						: (uint64_t)is_return << 32 | rule->key;
	const struct cfi_row *kept = op_map_get_pointer(&table->rows, key);
	struct cfi_row row;

	if (kept || !rule->key || *budget <= 0)
		return kept;
	*budget -= MISS_COST;
	if (!unwind_source_row(&table->source, offset, is_return, budget, &row))
		return NULL;
	return keep_row(table, key, &row);
}

enum unwind_call unwind_table_call(struct unwind_table *table, uint64_t offset, int64_t *budget)
{
	uint32_t key = unwind_table_rule(table, offset, true, budget)->key;
	struct unwind_rule *slot = unwind_slot(&table->returns.cache, key);

	if (!key)
		return UNWIND_CALL_UNKNOWN;
	if (slot->call == UNWIND_CALL_UNKNOWN && *budget > 0) {
		*budget -= MISS_COST;
		slot->call = unwind_source_call(&table->source, offset, budget);
	}
	return slot->call;
}

int64_t unwind_table_call_distance(struct unwind_table *table, uint64_t offset)
{
	return unwind_source_call_distance(&table->source, offset);
}
