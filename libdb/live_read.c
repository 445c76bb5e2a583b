// SPDX-License-Identifier: LGPL-2.1-or-later
/* Reads a live segment, perhaps while its writer is adding to it. */
#include "libdb/loader.h"

#include "libutil/array.h"
#include "libutil/hash.h"
#include "libutil/scoped.h"

/* A block, with its length at one instant. */
struct extent {
	struct odb_block block;
	const uint8_t *entries;
};

struct snapshot {
	struct odb_loader *loader;
	const uint8_t *bytes;
	size_t len;
	struct extent *extents;
	size_t count, capacity;
	uint64_t position; /* Of the first block that has not been seen. */
	bool damaged, has_unknown_blocks;
};

static void release_snapshot(struct snapshot *snapshot)
{
	free(snapshot->extents);
}

static void touch(const struct snapshot *snapshot, const uint8_t *at)
{
	odb_loader_touch(snapshot->loader, snapshot->bytes, snapshot->len,
			 (size_t)(at - snapshot->bytes));
}

static bool read_extent(const struct snapshot *snapshot, uint64_t position, uint64_t end,
			struct extent *extent)
{
	const struct odb_block *stored = (const void *)(snapshot->bytes + position);

	touch(snapshot, (const uint8_t *)stored);
	*extent = (struct extent){ .entries = (const uint8_t *)(stored + 1) };
	memcpy(&extent->block, stored, offsetof(struct odb_block, used_bytes));
	extent->block.used_bytes = __atomic_load_n(&stored->used_bytes, __ATOMIC_ACQUIRE);
	return odb_block_is_valid(&extent->block, position, end);
}

/* Nodes and definitions are one chain each, of which only the last block grows. */
static void refresh_last(struct snapshot *snapshot, enum odb_part type)
{
	for (size_t i = snapshot->count; i--;) {
		struct extent *last = &snapshot->extents[i], now;

		if (last->block.type != type)
			continue;
		if (read_extent(snapshot, last->entries - sizeof(last->block) - snapshot->bytes,
				snapshot->len, &now))
			*last = now;
		return;
	}
}

/* Brings the blocks of @type up to date, and takes any new ones of it or of a lower type. */
static bool snapshot_blocks(struct snapshot *snapshot, enum odb_part type)
{
	const struct odb_file_header *header = (const void *)snapshot->bytes;
	const uint64_t claimed = __atomic_load_n(&header->used_bytes, __ATOMIC_ACQUIRE);
	const uint64_t end = OP_MIN(claimed, snapshot->len);
	struct extent extent;

	refresh_last(snapshot, ODB_PART_DEFINITIONS);
	if (type == ODB_PART_NODES)
		refresh_last(snapshot, type);
	while (snapshot->position + sizeof(struct odb_block) <= end &&
	       read_extent(snapshot, snapshot->position, end, &extent)) {
		if (extent.block.type == ODB_PART_TIMELINE)
			odb_loader_pass_timeline(snapshot->loader, snapshot->bytes,
						 snapshot->position, extent.block.bytes);
		else if (extent.block.type > ODB_PART_COUNTERS)
			snapshot->has_unknown_blocks = true;
		snapshot->position += extent.block.bytes;
		if (!extent.block.type || extent.block.type > type)
			continue;
		if (!op_reserve(snapshot->extents, snapshot->capacity, snapshot->count + 1))
			return false;
		snapshot->extents[snapshot->count++] = extent;
	}
	snapshot->damaged |= snapshot->position != claimed;
	return true;
}

/* The order of loading, which also brings the blocks of a table together. */
static int compare_extents(const void *a_extent, const void *b_extent)
{
	const struct extent *a = a_extent, *b = b_extent;

	if (a->block.type != b->block.type)
		return OP_COMPARE(a->block.type, b->block.type);
	if (a->block.image != b->block.image)
		return OP_COMPARE(a->block.image, b->block.image);
	if (a->block.metric != b->block.metric)
		return OP_COMPARE(a->block.metric, b->block.metric);
	return OP_COMPARE(a->entries, b->entries);
}

/* An entry may be longer than this release knows, but not shorter. */
static size_t count_entries(struct odb_loader *loader, const struct extent *extent,
			    size_t min_bytes)
{
	if (extent->block.entry_bytes >= min_bytes)
		return extent->block.used_bytes / extent->block.entry_bytes;
	loader->segment->n_damaged++;
	return 0;
}

static const void *entry_at(const struct extent *extent, size_t index)
{
	return extent->entries + index * extent->block.entry_bytes;
}

static bool load_nodes(const struct snapshot *snapshot, const struct extent *extent)
{
	struct odb_segment *segment = snapshot->loader->segment;
	const size_t count = count_entries(snapshot->loader, extent, sizeof(struct odb_node_entry));
	const size_t first = segment->n_nodes;

	touch(snapshot, extent->entries);
	for (size_t done = 0; done < count && segment->n_nodes == first + done;) {
		struct odb_node nodes[ODB_BATCH_NODES];
		const size_t wanted = OP_MIN(count - done, OP_COUNT(nodes));
		size_t n = 0;

		for (; n < wanted; n++) {
			const struct odb_node_entry *entry = entry_at(extent, done + n);

			if (entry->check != odb_node_check(entry) ||
			    entry->number != first + done + n)
				break;
			nodes[n] = (struct odb_node){ entry->offset, entry->parent, entry->image,
						      entry->detail, entry->flags };
		}
		if (!odb_load_nodes(snapshot->loader, nodes, n))
			return false;
		segment->n_damaged += n < wanted && segment->n_nodes == first + done + n;
		done += wanted;
	}
	return true;
}

/* In one piece, so that millions of them are never moved. */
static bool reserve_nodes(const struct snapshot *snapshot)
{
	size_t count = 0;

	for (size_t i = 0; snapshot->loader->with_callers && i < snapshot->count; i++)
		if (snapshot->extents[i].block.type == ODB_PART_NODES)
			count += snapshot->extents[i].block.used_bytes /
				 sizeof(struct odb_node_entry);
	return odb_reserve_nodes(snapshot->loader, count);
}

static bool load_rows(struct odb_loader *loader, struct odb_table *table,
		      const struct extent *extent, size_t n_columns)
{
	size_t count = extent->block.used_bytes / extent->block.entry_bytes;

	for (size_t i = 0; i < count; i++) {
		const struct odb_row_entry *entry = entry_at(extent, i);
		const uint64_t *stored = (const void *)(entry + 1);
		struct odb_row row = { .offset = entry->offset,
				       .context = entry->context,
				       .caller = entry->caller,
				       .detail = entry->detail,
				       .flags = entry->flags };
		uint64_t *values;

		if (entry->check != odb_row_check(entry) || entry->image != table->image) {
			loader->segment->n_damaged++;
			continue;
		}
		values = odb_load_row(loader, table, row);
		for (size_t column = 0; column < n_columns; column++)
			values[column] = __atomic_load_n(&stored[column], __ATOMIC_RELAXED);
		if (i % ODB_BATCH_ROWS == 0 && !odb_sum_rows(loader, table))
			return false;
	}
	return true;
}

static bool is_same_table(const struct odb_block *a, const struct odb_block *b)
{
	return a->type == b->type && a->image == b->image && a->metric == b->metric &&
	       a->entry_bytes == b->entry_bytes;
}

/* Loads the run of blocks that starts at *@first, and moves *@first to the last of them. */
static bool load_table(const struct snapshot *snapshot, const struct extent **first)
{
	struct odb_loader *loader = snapshot->loader;
	const struct extent *end = snapshot->extents + snapshot->count;
	const struct extent *start = *first, *stop = start;
	size_t n_columns = (start->block.entry_bytes - sizeof(struct odb_row_entry)) / 8,
	       n_rows = 0;
	struct odb_table *table = NULL;

	for (; stop < end && is_same_table(&stop->block, &start->block); stop++)
		n_rows += count_entries(loader, stop, sizeof(struct odb_row_entry));
	*first = stop - 1;
	if (n_rows && !odb_load_table(loader, start->block.image, start->block.metric, n_columns,
				      n_rows, &table))
		return false;
	for (; table && start < stop; start++) {
		touch(snapshot, start->entries);
		if (!load_rows(loader, table, start, n_columns))
			return false;
	}
	return true;
}

static bool load_counters(struct odb_loader *loader, const struct extent *extent)
{
	size_t count = count_entries(loader, extent, sizeof(struct odb_counter_entry));

	for (size_t i = 0; i < count; i++) {
		const struct odb_counter_entry *entry = entry_at(extent, i);

		if (entry->crc != op_crc32(0, entry, offsetof(struct odb_counter_entry, crc)) ||
		    entry->name[sizeof(entry->name) - 1])
			loader->segment->n_damaged++;
		else if (!odb_load_counter(loader, entry->metric, entry->name,
					   __atomic_load_n(&entry->value, __ATOMIC_RELAXED)))
			return false;
	}
	return true;
}

static bool load_snapshot(struct odb_loader *loader, const struct snapshot *snapshot)
{
	const struct extent *end = snapshot->extents + snapshot->count;
	bool ok = reserve_nodes(snapshot);

	for (const struct extent *extent = snapshot->extents; ok && extent < end; extent++) {
		if (extent->block.type == ODB_PART_DEFINITIONS)
			ok = odb_load_definitions(
				loader, op_cursor_over(extent->entries, extent->block.used_bytes));
		else if (extent->block.type == ODB_PART_NODES)
			ok = !loader->with_callers || load_nodes(snapshot, extent);
		else if (extent->block.type == ODB_PART_ROWS)
			ok = !loader->with_samples || load_table(snapshot, &extent);
		else
			ok = load_counters(loader, extent);
	}
	return ok;
}

bool odb_load_live(struct odb_loader *loader, const uint8_t *bytes, size_t len,
		   struct op_error *err)
{
	OP_SCOPED(release_snapshot)
	struct snapshot snapshot = { loader, bytes, len,
				     .position = sizeof(struct odb_file_header) };
	const struct odb_file_header *header = (const void *)bytes;

	/*
	 * The writer publishes a thing before any that refers to it, so look in the reverse order.
	 */
	if (!snapshot_blocks(&snapshot, ODB_PART_COUNTERS) ||
	    !snapshot_blocks(&snapshot, ODB_PART_NODES) ||
	    !snapshot_blocks(&snapshot, ODB_PART_DEFINITIONS))
		return op_fail_memory(err);
	if (!snapshot.count)
		return op_fail(err, OP_ERR_CORRUPT, "the sample file's first block is damaged");
	op_sort(snapshot.extents, snapshot.count, sizeof(*snapshot.extents), compare_extents);
	loader->segment->end_ns = __atomic_load_n(&header->end_ns, __ATOMIC_RELAXED);
	loader->segment->n_damaged = snapshot.damaged;
	loader->segment->has_unknown_blocks = snapshot.has_unknown_blocks;
	return load_snapshot(loader, &snapshot) || op_fail_memory(err);
}
