// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/rows.h"

#include <inttypes.h>
#include <stdio.h>

#define FILES "[files]"
#define SIZES "[sizes]"

static uint64_t *store_row(struct lane *lane, uint32_t metric, enum odb_role role,
			   const struct stored_stack *stack, uint32_t context)
{
	struct odb_frame leaf = stack->leaf;
	const struct odb_sample sample = { metric, context, &leaf, 1, stack->is_truncated, NULL };

	leaf.detail = lane->number * ODB_N_ROLES + role;
	return metric ? odb_writer_row(agent_writer(), &sample, stack->caller) : NULL;
}

/* A resource gets its metric, and the row for its peak, with its first block. */
static uint32_t metric_of(struct lane *lane, enum odb_resource resource)
{
	struct recording *recording = lane->recording;
	struct stored_stack nowhere = { 0 };
	struct odb_metric metric;
	uint32_t number;

	if (recording->metrics[resource])
		return recording->metrics[resource];
	metric = odb_running_metric(resource,
				    resource <= ODB_RESOURCE_POOL ? settings.sample_bytes : 0);
	number = odb_writer_metric(agent_writer(), &metric);
	if (!agent_named_frame(SIZES, &(struct odb_name){ .name = "peak" }, &nowhere.leaf))
		return 0;
	recording->gauges[resource].published =
		store_row(lane, number, ODB_ROLE_PEAK, &nowhere, lane->context);
	return recording->metrics[resource] = recording->gauges[resource].published ? number : 0;
}

static uint64_t *store_stack(struct lane *lane, struct stored_stack *stack,
			     const struct row_kind *kind)
{
	if (kind->path) {
		stack->caller = odb_writer_node(agent_writer(), stack->caller, &stack->leaf);
		if (!stack->caller ||
		    !agent_named_frame(FILES, &(struct odb_name){ .name = kind->path },
				       &stack->leaf))
			return NULL;
	}
	return store_row(lane, metric_of(lane, kind->resource), kind->role, stack, lane->context);
}

/* If @cache cannot take the row, it is only found more slowly. */
static uint64_t *unlock_with(uint64_t *row, struct op_map *cache, uint64_t key)
{
	if (!row)
		agent_count(ODB_COUNT_STORE_FULL, 1);
	else if (cache && !op_map_add(cache, key, (uintptr_t)row))
		op_map_release(cache);
	agent_unlock();
	return row;
}

uint64_t *row_create(struct lane *lane, uint64_t hash, const struct row_kind *kind)
{
	struct stored_stack stack;

	if (!agent_lock())
		return NULL;
	return unlock_with(walker_store(lane->walker, &stack) ? store_stack(lane, &stack, kind)
							      : NULL,
			   &lane->rows, hash);
}

uint64_t *row_for_handler(struct lane *lane, const struct caller *caller,
			  const struct row_kind *kind)
{
	struct stored_stack stack;

	if (!agent_lock())
		return NULL;
	return unlock_with(walk_and_store(caller, &stack) ? store_stack(lane, &stack, kind) : NULL,
			   NULL, 0);
}

static struct stored_stack stack_of(const uint64_t *row)
{
	const struct odb_row_entry *key = row_key(row);

	return (struct stored_stack){ { .offset = key->offset,
					.image = key->image,
					.flags = key->flags & ~ODB_ROW_TRUNCATED },
				      key->caller,
				      key->flags & ODB_ROW_TRUNCATED };
}

uint64_t *row_create_twin(struct lane *lane, const uint64_t *other)
{
	const struct odb_row_entry *key = row_key(other);
	const struct stored_stack stack = stack_of(other);

	if (!agent_lock())
		return NULL;
	return unlock_with(
		store_row(lane, key->metric, key->detail % ODB_N_ROLES, &stack, key->context),
		&lane->twins, (uintptr_t)other);
}

struct bin_naming {
	unsigned bin;
	struct stored_stack stack;
	bool ok;
};

static void name_bin(void *context)
{
	struct bin_naming *naming = context;
	uint64_t least = odb_size_bin_start(naming->bin);
	char text[64];

	if (naming->bin <= ODB_EXACT_SIZES)
		snprintf(text, sizeof(text), "%" PRIu64 " bytes", least);
	else
		snprintf(text, sizeof(text), "%" PRIu64 " to %" PRIu64 " bytes", least,
			 odb_size_bin_start(naming->bin + 1) - 1);
	naming->ok = agent_named_frame(SIZES, &(struct odb_name){ text, .line = naming->bin },
				       &naming->stack.leaf);
}

uint64_t *row_create_for_size(struct lane *lane, enum odb_resource resource, unsigned bin)
{
	struct bin_naming naming = { .bin = bin };

	if (!agent_lock())
		return NULL;
	agent_run_roomy(name_bin, &naming);
	if (naming.ok)
		lane->size_rows[resource][bin] =
			store_row(lane, metric_of(lane, resource), ODB_ROLE_SIZE, &naming.stack,
				  lane->context);
	return unlock_with(lane->size_rows[resource][bin], NULL, 0);
}

uint32_t row_node(struct lane *lane, const uint64_t *row)
{
	uintptr_t node = op_map_get(&lane->nodes, (uintptr_t)row);
	struct stored_stack stack;

	if (op_likely(node) || !agent_lock())
		return node;
	stack = stack_of(row);
	node = odb_writer_node(agent_writer(), stack.caller, &stack.leaf);
	return (uintptr_t)unlock_with((uint64_t *)node, &lane->nodes, (uintptr_t)row);
}
