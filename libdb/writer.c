// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/writer.h"

#include <assert.h>
#include <errno.h>
#include <sys/mman.h>

#include "libdb/writer_parts.h"
#include "libutil/hash.h"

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
	if (writer->path_hashes)
		munmap(writer->path_hashes, writer->path_hashes_bytes);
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
	number = define(writer, ODB_DEFINE_METRIC, metric, ODB_WRITER_MAX_METRICS);
	if (!number || number > ODB_WRITER_MAX_METRICS)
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

void odb_writer_pin(struct odb_writer *writer, int (*get_fd)(uint64_t file_bytes))
{
	odb_space_pin(&writer->space, get_fd);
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

uint64_t *odb_writer_counter_cell(struct odb_writer *writer, uint32_t metric, const char *name)
{
	struct odb_counter_entry key = { .metric = metric };
	struct odb_counter_entry *known = find_counter(writer, &key, name);

	if (!known && odb_writer_count(writer, metric, name, 0))
		known = find_counter(writer, &key, name);
	return known ? &known->value : NULL;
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
