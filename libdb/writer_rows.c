// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Stacks and their values. Nodes and rows are indexed by a hash of the whole path from the root,
 * not of the parent's number, so where each one lies is known before any of them has been read.
 */
#include <assert.h>
#include <sys/mman.h>

#include "libdb/writer_parts.h"
#include "libutil/hash.h"

#define FRAME_SPREAD 0xd6e8feb86659fd93
#define FIRST_PATH_HASHES_BYTES (64 * OP_KIB)
#define MAX_PREFETCHES 1024

static inline bool is_node(const struct odb_node_entry *node, uint32_t parent,
			   const struct odb_frame *frame)
{
	return node->offset == frame->offset && node->parent == parent &&
	       node->image == frame->image && node->detail == frame->detail &&
	       node->flags == frame->flags;
}

static inline uint32_t hash_below(uint32_t path_hash, const struct odb_frame *frame)
{
	uint64_t own = op_hash_mix(frame->offset * FRAME_SPREAD,
				   odb_pair(frame->image, frame->detail * 4 + frame->flags));

	return (own ^ path_hash) * FRAME_SPREAD >> 32;
}

static inline uint32_t hash_row(uint32_t path_hash, const struct odb_sample *sample)
{
	return op_hash_mix(odb_pair(hash_below(path_hash, &sample->frames[0]), sample->metric),
			   sample->context) >>
	       32;
}

static inline uint32_t root_of(const struct odb_sample *sample, uint32_t root)
{
	return !root && sample->truncated ? ODB_NODE_TRUNCATED : root;
}

static bool reserve_path_hash(struct odb_writer *writer)
{
	const size_t old_bytes = writer->path_hashes_bytes;
	const size_t bytes = old_bytes ? 2 * old_bytes : FIRST_PATH_HASHES_BYTES;
	void *grown;

	if (writer->next_node < old_bytes / sizeof(*writer->path_hashes))
		return true;
	grown = old_bytes ? mremap(writer->path_hashes, old_bytes, bytes, MREMAP_MAYMOVE)
			  : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				 -1, 0);
	if (grown == MAP_FAILED)
		return fail(writer, errno);
	writer->path_hashes = grown;
	writer->path_hashes_bytes = bytes;
	return true;
}

/* Returns its position, or 0. */
static uint64_t intern_node(struct odb_writer *writer, uint32_t parent,
			    const struct odb_frame *frame, uint32_t path_hash)
{
	static const struct odb_block like = { .type = ODB_PART_NODES,
					       .entry_bytes = sizeof(struct odb_node_entry) };
	struct odb_node_entry node = { .offset = frame->offset,
				       .parent = parent,
				       .image = frame->image,
				       .detail = frame->detail,
				       .flags = frame->flags };
	uint64_t position = locate(writer, BY_NODE, path_hash, 0, &node,
				   offsetof(struct odb_node_entry, number));

	if (position || !reserve_path_hash(writer))
		return position;
	node.number = writer->next_node;
	node.check = odb_node_check(&node);
	position =
		append(writer, BY_NODE, path_hash, &writer->nodes_tail, &like, &node, sizeof(node));
	if (position)
		writer->path_hashes[writer->next_node++] = path_hash;
	return position;
}

struct path {
	uint32_t node;
	uint32_t hash;
};

static bool intern_callers(struct odb_writer *writer, const struct odb_sample *sample,
			   uint32_t root, struct path *ret)
{
	struct path path = { root, root };
	uint64_t position = 0;

	/* A number that came from a mapping that has since been lost may be anything. */
	if (root >= ODB_FIRST_NODE && root < writer->next_node)
		path.hash = writer->path_hashes[root];
	for (size_t i = sample->n_frames - 1, depth = 0; i > 0; i--, depth++) {
		struct recent_node *recent = &writer->recent[depth % N_RECENT_NODES];
		const struct odb_frame *frame = &sample->frames[i];

		if (!recent->position || !is_node(&recent->entry, path.node, frame)) {
			uint32_t hash = hash_below(path.hash, frame);

			/*
			 * A new stack's nodes are appended together, so a node's first child
			 * follows it, and most nodes have no other.
			 */
			position += position ? sizeof(recent->entry) : 0;
			if (!position ||
			    !is_node(odb_space_at(&writer->space, position), path.node, frame))
				position = intern_node(writer, path.node, frame, hash);
			if (!position)
				return false;
			memcpy(&recent->entry, odb_space_at(&writer->space, position),
			       sizeof(recent->entry));
			recent->position = position;
			recent->path_hash = hash;
		}
		position = recent->position;
		path = (struct path){ recent->entry.number, recent->path_hash };
	}
	*ret = path;
	return true;
}

static uint64_t append_row(struct odb_writer *writer, struct odb_row_entry *key, uint32_t key_hash,
			   const uint64_t *values)
{
	size_t value_bytes = writer->columns[key->metric].count * sizeof(*values);
	struct odb_block like = { .type = ODB_PART_ROWS,
				  .image = key->image,
				  .metric = key->metric,
				  .entry_bytes = sizeof(*key) + value_bytes };
	uint32_t hash = op_hash_mix(0, odb_pair(like.image, like.metric));
	struct odb_index *tables = &writer->indexes[BY_TABLE];
	uint8_t entry[sizeof(*key) + ODB_MAX_COLUMNS * sizeof(*values)];
	struct odb_slot *slot = NULL;
	uint64_t tail = 0, position;

	if (!odb_index_reserve(tables))
		return fail(writer, errno);
	while (!tail && (slot = odb_index_next(tables, hash, slot))) {
		const struct odb_block *block =
			odb_space_at(&writer->space, odb_slot_position(slot));

		if (block->image == like.image && block->metric == like.metric)
			tail = odb_slot_position(slot);
	}
	key->check = odb_row_check(key);
	memcpy(entry, key, sizeof(*key));
	memcpy(entry + sizeof(*key), values, value_bytes);
	position = append(writer, BY_ROW, key_hash, &tail, &like, entry, like.entry_bytes);
	if (slot)
		slot->eighths = (uint32_t)(tail / 8);
	else if (tail)
		odb_index_add(tables, hash, tail);
	return position;
}

static void fold_values(uint64_t *stored, const uint64_t *values, const struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++) {
		uint64_t value = values[i];

		if (columns->merges[i] == ODB_MERGE_SUM)
			value += stored[i];
		else if (columns->merges[i] == ODB_MERGE_MAX)
			value = OP_MAX(value, stored[i]);
		__atomic_store_n(&stored[i], value, __ATOMIC_RELAXED);
	}
}

/* Leaves out the check. */
static inline bool make_key(struct odb_writer *writer, const struct odb_sample *sample,
			    uint32_t root, struct odb_row_entry *key, uint32_t *hash)
{
	const struct odb_frame *leaf = &sample->frames[0];
	struct path callers;

	assert(sample->n_frames && sample->metric &&
	       sample->metric <= writer->n_defined[ODB_DEFINE_METRIC]);
	if (!intern_callers(writer, sample, root_of(sample, root), &callers))
		return false;
	*key = (struct odb_row_entry){
		.offset = leaf->offset,
		.context = sample->context,
		.caller = callers.node,
		.detail = leaf->detail,
		.image = leaf->image,
		.metric = sample->metric,
		.flags = leaf->flags | (sample->truncated ? ODB_ROW_TRUNCATED : 0),
	};
	*hash = hash_row(callers.hash, sample);
	return true;
}

static inline uint64_t *find_values(const struct odb_writer *writer,
				    const struct odb_row_entry *key, uint32_t hash)
{
	struct odb_row_entry *row =
		find(writer, BY_ROW, hash, 0, key, offsetof(struct odb_row_entry, check));

	return row ? (uint64_t *)(row + 1) : NULL;
}

bool odb_writer_add_below(struct odb_writer *writer, const struct odb_sample *sample, uint32_t root)
{
	struct odb_row_entry key;
	uint64_t *values;
	uint32_t hash;

	if (!make_key(writer, sample, root, &key, &hash))
		return false;
	values = find_values(writer, &key, hash);
	if (!values)
		return append_row(writer, &key, hash, sample->values);
	fold_values(values, sample->values, &writer->columns[key.metric]);
	return still_attached(writer);
}

bool odb_writer_add(struct odb_writer *writer, const struct odb_sample *sample)
{
	return odb_writer_add_below(writer, sample, ODB_NODE_ROOT);
}

uint32_t odb_writer_node(struct odb_writer *writer, uint32_t parent, const struct odb_frame *frame)
{
	const struct odb_frame frames[] = { { 0 }, *frame };
	const struct odb_sample sample = { .frames = frames, .n_frames = OP_COUNT(frames) };
	struct path path;

	return intern_callers(writer, &sample, parent, &path) ? path.node : 0;
}

uint64_t *odb_writer_row(struct odb_writer *writer, const struct odb_sample *sample, uint32_t root)
{
	static const uint64_t zeros[ODB_MAX_COLUMNS];
	struct odb_row_entry key;
	uint64_t position, *values;
	uint32_t hash;

	if (!make_key(writer, sample, root, &key, &hash))
		return NULL;
	values = find_values(writer, &key, hash);
	if (values)
		return values;
	position = append_row(writer, &key, hash, zeros);
	return position ? odb_space_at(&writer->space, position + sizeof(key)) : NULL;
}

struct wanted {
	size_t count;
	struct wish {
		uint32_t hash;
		enum lookup lookup;
	} items[MAX_PREFETCHES];
};

static inline void want(const struct odb_writer *writer, struct wanted *wanted, enum lookup lookup,
			uint32_t hash)
{
	const struct odb_index *index = &writer->indexes[lookup];

	if (wanted->count == OP_COUNT(wanted->items))
		return;
	wanted->items[wanted->count++] = (struct wish){ hash, lookup };
	__builtin_prefetch(&index->slots[hash & index->mask]);
}

void odb_writer_prefetch(struct odb_writer *writer, const struct odb_sample *samples, size_t count)
{
	struct wanted wanted;

	wanted.count = 0;
	for (const struct odb_sample *sample = samples; sample < samples + count; sample++) {
		uint32_t hash = root_of(sample, ODB_NODE_ROOT);

		for (size_t i = sample->n_frames - 1, depth = 0; i > 0; i--, depth++) {
			uint32_t *announced = &writer->announced[depth % N_RECENT_NODES];

			hash = hash_below(hash, &sample->frames[i]);
			if (hash != *announced)
				want(writer, &wanted, BY_NODE, hash);
			*announced = hash;
		}
		want(writer, &wanted, BY_ROW, hash_row(hash, sample));
	}
	for (const struct wish *wish = wanted.items; wish < wanted.items + wanted.count; wish++) {
		const struct odb_slot *slot =
			odb_index_next(&writer->indexes[wish->lookup], wish->hash, NULL);
		const char *entry =
			slot ? odb_space_at(&writer->space, odb_slot_position(slot)) : NULL;

		if (!entry)
			continue;
		__builtin_prefetch(entry);
		__builtin_prefetch(entry + sizeof(struct odb_row_entry) + sizeof(uint64_t));
	}
}
