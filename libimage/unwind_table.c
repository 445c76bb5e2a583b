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

/*
 * Any instruction may be interrupted, so an entry stands for a range of them within one block, and
 * is found by that block. A miss enters all of its row that lies in the same span.
 */
#define BLOCK_BYTES 64
#define SPAN_BYTES 512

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
		table->returns.base = binary->loads[0].offset / SPAN_BYTES * SPAN_BYTES;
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
	table->source.file.read = read;
	table->source.file.context = context;
	unwind_source_open(&table->source);
	table->source.file.fd = -1;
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

/* The entry whose range holds @key, or else the empty slot for it. */
static struct unwind_rule *range_slot(const struct unwind_cache *cache, uint32_t key)
{
	for (uint32_t at = unwind_hash(key / BLOCK_BYTES);; at++) {
		struct unwind_rule *slot = &cache->slots[at & cache->mask];

		if (!slot->key || key - slot->key <= slot->extent)
			return slot;
	}
}

static struct unwind_rule *slot_for(const struct unwind_cache *cache, uint32_t key, bool is_return)
{
	return is_return ? unwind_slot(cache, key) : range_slot(cache, key);
}

static bool grow(struct unwind_cache *cache, bool is_return)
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
			*slot_for(cache, old.slots[i].key, is_return) = old.slots[i];
	free(old.slots);
	return true;
}

static bool make_room(struct unwind_cache *cache, bool is_return)
{
	if (cache->count + SPAN_BYTES / BLOCK_BYTES <= cache->mask / 2 || grow(cache, is_return))
		return true;
	if (!cache->mask)
		return false;
	memset(cache->slots, 0, (cache->mask + 1) * sizeof(*cache->slots));
	cache->count = 0;
	return true;
}

/* Gives @rule to the keys from @first to @last. */
static void enter(struct unwind_cache *cache, struct unwind_rule rule, uint32_t first,
		  uint32_t last, bool is_return)
{
	for (rule.key = first; rule.key <= last; rule.key += rule.extent + 1) {
		rule.extent = OP_MIN(last, rule.key | (BLOCK_BYTES - 1)) - rule.key;
		*slot_for(cache, rule.key, is_return) = rule;
		cache->count++;
	}
}

const struct unwind_rule *unwind_table_search(struct unwind_table *table, uint64_t offset,
					      bool is_return, int64_t *budget)
{
	static const struct unwind_rule stop = { .kind = UNWIND_STOP };
	struct unwind_cache *cache = is_return ? &table->returns.cache : &table->interrupted;
	const uint64_t key = offset - table->returns.base;
	uint64_t first = key, last = key;
	const struct unwind_rule *slot;
	struct unwind_answer answer;

	if (!key || key >= MAX_CODE_BYTES)
		return &stop;
	slot = slot_for(cache, key, is_return);
	if (slot->key)
		return slot;
	if (!unwind_pay_for_miss(budget) ||
	    !unwind_source_rule(&table->source, offset, is_return, budget, &answer) ||
	    !make_room(cache, is_return))
		return &stop;
	if (!is_return && answer.bytes_after) {
		first = OP_MAX(key - OP_MIN(answer.bytes_before, key % SPAN_BYTES), 1);
		last = key + OP_MIN(answer.bytes_after - 1, ~key % SPAN_BYTES);
	}
	enter(cache, answer.rule, first, last, is_return);
	slot = slot_for(cache, key, is_return);
	return slot->key ? slot : &stop;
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

	if (kept || !rule->key || !unwind_pay_for_miss(budget))
		return kept;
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
	if (slot->call == UNWIND_CALL_UNKNOWN && unwind_pay_for_miss(budget))
		slot->call = unwind_source_call(&table->source, offset, budget);
	return slot->call;
}

int64_t unwind_table_call_distance(struct unwind_table *table, uint64_t offset)
{
	return unwind_source_call_distance(&table->source, offset);
}
