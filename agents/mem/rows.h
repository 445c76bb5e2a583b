// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A lane's rows of running totals. Each function returns a row's values in the file, or NULL after
 * counting a loss, and keeps errno.
 */
#pragma once

#include "agents/mem/lane.h"
#include "libdb/format.h"

/* What tells rows apart, besides their stacks. */
struct row_kind {
	enum odb_resource resource;
	enum odb_role role;
	const char *path; /* Of a descriptor: a frame below the leaf. */
};

static inline const struct odb_row_entry *row_key(const uint64_t *row)
{
	return (const struct odb_row_entry *)row - 1;
}

/* Readers see each value whole. */
static inline void row_add(uint64_t *row, unsigned column, uint64_t amount)
{
	__atomic_store_n(&row[column], row[column] + amount, __ATOMIC_RELAXED);
}

uint64_t *row_create(struct lane *lane, uint64_t hash, const struct row_kind *kind);
uint64_t *row_create_twin(struct lane *lane, const uint64_t *other);
uint64_t *row_create_for_size(struct lane *lane, enum odb_resource resource, unsigned bin);

static inline uint64_t *row_for_stack(struct lane *lane, const struct caller *caller,
				      const struct row_kind *kind)
{
	uint64_t hash = walk(lane->walker, caller) + ODB_N_ROLES * kind->resource + kind->role;

	if (op_unlikely(kind->path))
		hash = op_hash_text(hash, kind->path);
	return op_map_get_pointer(&lane->rows, hash) ?: row_create(lane, hash, kind);
}

/* The same without any of the lane's caches, which a signal has interrupted the use of. */
uint64_t *row_for_handler(struct lane *lane, const struct caller *caller,
			  const struct row_kind *kind);

/* The lane's row for the stack that @row has. */
static inline uint64_t *row_of_lane(struct lane *lane, uint64_t *row)
{
	if (op_likely(row_key(row)->detail / ODB_N_ROLES == lane->number))
		return row;
	return op_map_get_pointer(&lane->twins, (uintptr_t)row) ?: row_create_twin(lane, row);
}

static inline uint64_t *row_for_size(struct lane *lane, enum odb_resource resource, uint64_t bytes)
{
	unsigned bin = odb_size_bin(bytes);

	return lane->size_rows[resource][bin] ?: row_create_for_size(lane, resource, bin);
}

/* The node for all of a row's stack, or 0. */
uint32_t row_node(struct lane *lane, const uint64_t *row);
