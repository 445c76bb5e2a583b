// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/writer.h"

#include <assert.h>
#include <errno.h>
#include <sys/mman.h>

#include "libdb/definition.h"
#include "libdb/index.h"
#include "libdb/space.h"
#include "libutil/hash.h"

#define MAX_METRICS 256
#define N_RECENT_NODES 256

/* Each of these has an index of its own. */
enum lookup {
	BY_DEFINITION,
	BY_NODE,
	BY_ROW,
	BY_TABLE,
	BY_COUNTER,
	N_LOOKUPS
};

struct columns {
	uint8_t count;
	uint8_t merges[ODB_MAX_COLUMNS];
};

struct recent_node {
	struct odb_node_entry entry;
	uint64_t position; /* 0 while there is none. */
};

struct odb_writer {
	struct odb_space space;
	struct odb_index indexes[N_LOOKUPS];
	/* The blocks that are being filled. Those of the tables are found through BY_TABLE. */
	uint64_t definitions_tail, nodes_tail, counters_tail;
	uint32_t n_defined[ODB_DEFINE_LIMIT];
	uint32_t next_node;
	int error;
	/* By depth. Stacks mostly start as the one before did, and the file is far from the cache.
	 */
	struct recent_node recent[N_RECENT_NODES];
	struct columns columns[MAX_METRICS + 1];
	uint8_t scratch[ODB_MAX_DEFINITION_BYTES];
};

static bool fail(struct odb_writer *writer, int error)
{
	writer->error = error;
	return false;
}

/* A call that a SIGBUS interrupted has written to memory that is no longer the file. */
static bool still_attached(struct odb_writer *writer)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return op_likely(!writer->space.detached) || fail(writer, EIO);
}

/* Adds an entry to the file and to an index, and returns its position or 0. */
static uint64_t append(struct odb_writer *writer, enum lookup lookup, uint32_t hash, uint64_t *tail,
		       const struct odb_block *like, const void *entry, size_t len)
{
	struct odb_index *index = &writer->indexes[lookup];
	uint64_t position = 0;

	if (odb_index_reserve(index))
		position = odb_space_reserve(&writer->space, tail, like, len);
	if (!position)
		return fail(writer, errno);
	memcpy(odb_space_at(&writer->space, position), entry, len);
	odb_space_publish(&writer->space, *tail, len);
	odb_index_add(index, hash, position);
	return still_attached(writer) ? position : 0;
}

/* The position of the entry under @hash that has the @len bytes of @key at @key_offset, or 0. */
static inline uint64_t locate(const struct odb_writer *writer, enum lookup lookup, uint32_t hash,
			      size_t key_offset, const void *key, size_t len)
{
	const struct odb_slot *slot = NULL;

	while ((slot = odb_index_next(&writer->indexes[lookup], hash, slot))) {
		uint64_t position = odb_slot_position(slot);

		if (position + key_offset + len <= writer->space.used_bytes &&
		    !memcmp(odb_space_at(&writer->space, position + key_offset), key, len))
			return position;
	}
	return 0;
}

/* The same entry, or NULL. */
static inline void *find(const struct odb_writer *writer, enum lookup lookup, uint32_t hash,
			 size_t key_offset, const void *key, size_t len)
{
	uint64_t position = locate(writer, lookup, hash, key_offset, key, len);

	return position ? odb_space_at(&writer->space, position) : NULL;
}

static uint32_t define(struct odb_writer *writer, enum odb_definition_type type, const void *item,
		       uint32_t max_number)
{
	static const struct odb_block like = { .type = ODB_PART_DEFINITIONS };
	struct op_buffer record = op_buffer_over(writer->scratch, sizeof(writer->scratch));
	const uint8_t *fields = writer->scratch + sizeof(struct odb_definition);
	uint32_t number = writer->n_defined[type] + 1, hash;
	const struct odb_definition *known;
	struct odb_definition header;

	odb_definition_write(&record, type, number, item);
	assert(!record.failed);
	memcpy(&header, record.bytes, sizeof(header));
	hash = op_hash_bytes(type, fields, header.field_bytes);
	known = find(writer, BY_DEFINITION, hash, sizeof(header), fields, header.field_bytes);
	if (known && known->type == type && known->field_bytes == header.field_bytes) {
		number = known->number;
		return still_attached(writer) ? number : 0;
	}
	if (number > max_number)
		return fail(writer, EOVERFLOW);
	if (!append(writer, BY_DEFINITION, hash, &writer->definitions_tail, &like, record.bytes,
		    record.len))
		return 0;
	return writer->n_defined[type] = number;
}

bool odb_writer_create(int fd, const struct odb_origin *origin, struct odb_writer **ret,
		       struct op_error *err)
{
	struct odb_writer *writer = mmap(NULL, sizeof(*writer), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool ok;

	if (writer == MAP_FAILED)
		return op_fail_memory(err);
	writer->next_node = ODB_FIRST_NODE;
	ok = odb_space_open(&writer->space, fd);
	for (size_t i = 0; ok && i < N_LOOKUPS; i++)
		ok = odb_index_reserve(&writer->indexes[i]);
	if (!ok || !define(writer, ODB_DEFINE_ORIGIN, origin, 1)) {
		op_error_set_os(err, "cannot start a sample file");
		odb_writer_destroy(writer);
		return false;
	}
	odb_writer_set_end(writer, origin->start_ns);
	*ret = writer;
	return true;
}

void odb_writer_destroy(struct odb_writer *writer)
{
	if (!writer)
		return;
	for (size_t i = 0; i < N_LOOKUPS; i++)
		odb_index_release(&writer->indexes[i]);
	odb_space_close(&writer->space);
	munmap(writer, sizeof(*writer));
}

int odb_writer_error(const struct odb_writer *writer)
{
	return writer->error;
}

uint32_t odb_writer_metric(struct odb_writer *writer, const struct odb_metric *metric)
{
	uint32_t number;

	assert(metric->n_columns >= 1 && metric->n_columns <= ODB_MAX_COLUMNS);
	number = define(writer, ODB_DEFINE_METRIC, metric, MAX_METRICS);
	if (!number || number > MAX_METRICS)
		return 0;
	writer->columns[number].count = metric->n_columns;
	for (size_t i = 0; i < metric->n_columns; i++)
		writer->columns[number].merges[i] = metric->columns[i].merge;
	return number;
}

uint32_t odb_writer_image(struct odb_writer *writer, const struct odb_image *image)
{
	return define(writer, ODB_DEFINE_IMAGE, image, INT32_MAX);
}

uint32_t odb_writer_context(struct odb_writer *writer, const struct odb_context *context)
{
	return define(writer, ODB_DEFINE_CONTEXT, context, INT32_MAX);
}

uint32_t odb_writer_name(struct odb_writer *writer, const struct odb_name *name)
{
	return define(writer, ODB_DEFINE_NAME, name, INT32_MAX);
}

uint32_t odb_writer_ratio(struct odb_writer *writer, const struct odb_ratio *ratio)
{
	return define(writer, ODB_DEFINE_RATIO, ratio, INT32_MAX);
}

static inline bool is_node(const struct odb_node_entry *node, uint32_t parent,
			   const struct odb_frame *frame)
{
	return node->offset == frame->offset && node->parent == parent &&
	       node->image == frame->image && node->detail == frame->detail &&
	       node->flags == frame->flags;
}

/* Returns its position, or 0. */
static uint64_t intern_node(struct odb_writer *writer, uint32_t parent,
			    const struct odb_frame *frame)
{
	static const struct odb_block like = { .type = ODB_PART_NODES,
					       .entry_bytes = sizeof(struct odb_node_entry) };
	struct odb_node_entry node = { .offset = frame->offset,
				       .parent = parent,
				       .image = frame->image,
				       .detail = frame->detail,
				       .flags = frame->flags };
	uint32_t hash = odb_node_check(&node);
	uint64_t position =
		locate(writer, BY_NODE, hash, 0, &node, offsetof(struct odb_node_entry, number));

	if (position)
		return position;
	node.number = writer->next_node;
	node.check = odb_node_check(&node);
	position = append(writer, BY_NODE, hash, &writer->nodes_tail, &like, &node, sizeof(node));
	writer->next_node += position != 0;
	return position;
}

static bool intern_callers(struct odb_writer *writer, const struct odb_sample *sample,
			   uint32_t parent, uint32_t *ret)
{
	uint64_t position = 0;

	for (size_t i = sample->n_frames - 1, depth = 0; i > 0; i--, depth++) {
		struct recent_node *recent = &writer->recent[depth % N_RECENT_NODES];
		const struct odb_frame *frame = &sample->frames[i];

		if (!recent->position || !is_node(&recent->entry, parent, frame)) {
			/*
			 * A new stack's nodes are appended together, so a node's first child
			 * follows it, and most nodes have no other. Looking there saves a hash and
			 * two cache misses.
			 */
			position += position ? sizeof(recent->entry) : 0;
			if (!position ||
			    !is_node(odb_space_at(&writer->space, position), parent, frame))
				position = intern_node(writer, parent, frame);
			if (!position)
				return false;
			memcpy(&recent->entry, odb_space_at(&writer->space, position),
			       sizeof(recent->entry));
			recent->position = position;
		}
		position = recent->position;
		parent = recent->entry.number;
	}
	*ret = parent;
	return true;
}

static uint64_t append_row(struct odb_writer *writer, const struct odb_row_entry *key,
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
	memcpy(entry, key, sizeof(*key));
	memcpy(entry + sizeof(*key), values, value_bytes);
	position = append(writer, BY_ROW, key->check, &tail, &like, entry, like.entry_bytes);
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

static inline bool make_key(struct odb_writer *writer, const struct odb_sample *sample,
			    uint32_t root, struct odb_row_entry *key)
{
	const struct odb_frame *leaf = &sample->frames[0];

	assert(sample->n_frames && sample->metric &&
	       sample->metric <= writer->n_defined[ODB_DEFINE_METRIC]);
	*key = (struct odb_row_entry){
		.offset = leaf->offset,
		.context = sample->context,
		.detail = leaf->detail,
		.image = leaf->image,
		.metric = sample->metric,
		.flags = leaf->flags | (sample->truncated ? ODB_ROW_TRUNCATED : 0),
	};
	if (!root && sample->truncated)
		root = ODB_NODE_TRUNCATED;
	if (!intern_callers(writer, sample, root, &key->caller))
		return false;
	key->check = odb_row_check(key);
	return true;
}

bool odb_writer_add_below(struct odb_writer *writer, const struct odb_sample *sample, uint32_t root)
{
	struct odb_row_entry *row, key;

	if (!make_key(writer, sample, root, &key))
		return false;
	row = find(writer, BY_ROW, key.check, 0, &key, sizeof(key));
	if (!row)
		return append_row(writer, &key, sample->values);
	fold_values((uint64_t *)(row + 1), sample->values, &writer->columns[key.metric]);
	return still_attached(writer);
}

bool odb_writer_add(struct odb_writer *writer, const struct odb_sample *sample)
{
	return odb_writer_add_below(writer, sample, ODB_NODE_ROOT);
}

void odb_writer_pin(struct odb_writer *writer, int (*get_fd)(uint64_t file_bytes))
{
	odb_space_pin(&writer->space, get_fd);
}

uint32_t odb_writer_node(struct odb_writer *writer, uint32_t parent, const struct odb_frame *frame)
{
	const struct odb_frame frames[] = { { 0 }, *frame };
	const struct odb_sample sample = { .frames = frames, .n_frames = OP_COUNT(frames) };
	uint32_t number;

	return intern_callers(writer, &sample, parent, &number) ? number : 0;
}

uint64_t *odb_writer_row(struct odb_writer *writer, const struct odb_sample *sample, uint32_t root)
{
	static const uint64_t zeros[ODB_MAX_COLUMNS];
	struct odb_row_entry *row, key;
	uint64_t position;

	if (!make_key(writer, sample, root, &key))
		return NULL;
	row = find(writer, BY_ROW, key.check, 0, &key, sizeof(key));
	if (row)
		return (uint64_t *)(row + 1);
	position = append_row(writer, &key, zeros);
	return position ? odb_space_at(&writer->space, position + sizeof(key)) : NULL;
}

bool odb_writer_chunk(struct odb_writer *writer, enum odb_timeline_kind kind, uint32_t stream,
		      size_t bytes, struct odb_chunk *chunk)
{
	const struct odb_block like = { .type = ODB_PART_TIMELINE,
					.image = stream,
					.metric = kind };
	uint64_t position = odb_space_add_block(&writer->space, &like, sizeof(like) + bytes);
	struct odb_block *block;

	assert(writer->space.n_views && bytes <= ODB_MAX_CHUNK_BYTES);
	if (!position)
		return fail(writer, errno);
	odb_space_unload(&writer->space, chunk->bytes, chunk->capacity);
	block = odb_space_at(&writer->space, position);
	*chunk = (struct odb_chunk){ .bytes = (uint8_t *)(block + 1),
				     .used_bytes = &block->used_bytes,
				     .capacity = block->bytes - sizeof(*block) };
	return true;
}

/* Fills in the key of @entry. */
static struct odb_counter_entry *find_counter(const struct odb_writer *writer,
					      struct odb_counter_entry *entry, const char *name)
{
	assert(strlen(name) <= ODB_MAX_COUNTER_NAME_BYTES);
	memcpy(entry->name, name, strlen(name) + 1);
	return find(writer, BY_COUNTER, op_hash_text(entry->metric, name), 0, entry,
		    offsetof(struct odb_counter_entry, crc));
}

uint64_t odb_writer_counter(const struct odb_writer *writer, uint32_t metric, const char *name)
{
	const struct odb_counter_entry *known =
		find_counter(writer, &(struct odb_counter_entry){ .metric = metric }, name);

	return known ? known->value : 0;
}

bool odb_writer_count(struct odb_writer *writer, uint32_t metric, const char *name, uint64_t value)
{
	struct odb_counter_entry entry = { .metric = metric, .value = value };
	struct odb_counter_entry *known = find_counter(writer, &entry, name);
	const struct odb_block like = { .type = ODB_PART_COUNTERS, .entry_bytes = sizeof(entry) };

	if (known) {
		if (known->value != value)
			__atomic_store_n(&known->value, value, __ATOMIC_RELAXED);
		return still_attached(writer);
	}
	entry.crc = op_crc32(0, &entry, offsetof(struct odb_counter_entry, crc));
	return append(writer, BY_COUNTER, op_hash_text(metric, name), &writer->counters_tail, &like,
		      &entry, sizeof(entry));
}

void odb_writer_set_end(struct odb_writer *writer, uint64_t end_ns)
{
	struct odb_file_header *header = odb_space_at(&writer->space, 0);

	__atomic_store_n(&header->end_ns, end_ns, __ATOMIC_RELAXED);
}

bool odb_writer_rescue(struct odb_writer *writer, const void *address)
{
	return odb_space_rescue(&writer->space, address);
}

bool odb_writer_is_detached(const struct odb_writer *writer)
{
	return writer->space.detached;
}
