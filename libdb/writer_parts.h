// SPDX-License-Identifier: LGPL-2.1-or-later
/* What writer.c, with the definitions, shares with writer_rows.c, with the stacks and values. */
#pragma once

#include <errno.h>

#include "libdb/definition.h"
#include "libdb/index.h"
#include "libdb/space.h"
#include "libdb/writer.h"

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
	uint32_t path_hash;
};

struct odb_writer {
	struct odb_space space;
	struct odb_index indexes[N_LOOKUPS];
	/* The blocks that are being filled. Those of the tables are found through BY_TABLE. */
	uint64_t definitions_tail, nodes_tail, counters_tail;
	uint32_t n_defined[ODB_DEFINE_LIMIT];
	uint32_t next_node;
	int error;
	/*
	 * By depth. Stacks mostly start as the one before did, and the file is far from the cache.
	 */
	struct recent_node recent[N_RECENT_NODES];
	uint32_t
		announced[N_RECENT_NODES]; /* The path hashes of the last stack to be prefetched. */
	uint32_t *path_hashes;		   /* By the node's number. */
	size_t path_hashes_bytes;
	struct columns columns[ODB_WRITER_MAX_METRICS + 1];
	uint8_t scratch[ODB_MAX_DEFINITION_BYTES];
};

static inline bool fail(struct odb_writer *writer, int error)
{
	writer->error = error;
	return false;
}

/* A call that a SIGBUS interrupted has written to memory that is no longer the file. */
static inline bool still_attached(struct odb_writer *writer)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return op_likely(!writer->space.detached) || fail(writer, EIO);
}

/* Adds an entry to the file and to an index, and returns its position or 0. */
static inline uint64_t append(struct odb_writer *writer, enum lookup lookup, uint32_t hash,
			      uint64_t *tail, const struct odb_block *like, const void *entry,
			      size_t len)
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
