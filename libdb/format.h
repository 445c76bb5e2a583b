// SPDX-License-Identifier: LGPL-2.1-or-later
/* The layouts of doc/file-format.md. Private to libdb and its tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "live segments are little-endian structures that are updated in place"
#endif

#define ODB_MAGIC "opscope\n"

/* The most of a file that the kernel maps for one fault. */
#define ODB_NEARBY_BYTES ((size_t)2 << 20)

enum odb_form {
	ODB_FORM_LIVE = 1,
	ODB_FORM_SEALED = 2,
	ODB_FORM_PENDING = 3, /* Sealed, but the epochs that it replaces may still be there. */
};

struct odb_file_header {
	char magic[8];
	uint32_t version;
	uint32_t form;
	uint64_t end_ns;     /* Live only. */
	uint64_t used_bytes; /* Live only: where the last block ends. */
};

/* The types of a live file's blocks, and of a sealed file's sections. */
enum odb_part {
	ODB_PART_DEFINITIONS = 1,
	ODB_PART_NODES = 2,
	ODB_PART_ROWS = 3,
	ODB_PART_COUNTERS = 4,
	ODB_PART_END = 5, /* Sealed only. */
	ODB_PART_TIMELINE = 6,
};

struct odb_block {
	uint32_t type;
	uint32_t bytes;	 /* With this header; a multiple of its size. */
	uint32_t image;	 /* Of rows; a timeline's stream. */
	uint32_t metric; /* Of rows; a timeline's kind. */
	uint32_t entry_bytes;
	uint32_t check;
	uint32_t used_bytes; /* After this header. */
	uint32_t reserved;
};

/* Fields follow, and then zeros up to a multiple of 8 bytes. */
struct odb_definition {
	uint32_t crc; /* Of the rest of this header and the fields. */
	uint32_t field_bytes;
	uint32_t type;
	uint32_t number;
};

struct odb_node_entry {
	uint64_t offset;
	uint32_t parent;
	uint32_t image;
	uint32_t detail;
	uint32_t flags;
	uint32_t number;
	uint32_t check;
};

/* In a stored row's flags: its stack starts at [truncated]. Readers then need no nodes to tell. */
#define ODB_ROW_TRUNCATED 0x8000

/* The values follow. */
struct odb_row_entry {
	uint64_t offset;
	uint32_t context;
	uint32_t caller;
	uint32_t detail;
	uint32_t image;
	uint16_t metric;
	uint16_t flags;
	uint32_t check;
};

struct odb_counter_entry {
	char name[48];
	uint32_t metric;
	uint32_t crc; /* Of the above. */
	uint64_t value;
};

enum odb_codec {
	ODB_CODEC_NONE = 0,
	ODB_CODEC_ZSTD = 1,
};

struct odb_section {
	uint32_t crc; /* Of the rest of this header and the stored bytes. */
	uint16_t type;
	uint16_t codec;
	uint32_t plain_bytes;
	uint32_t stored_bytes;
};

/* Starts a timeline section's stored bytes. The codec and the plain size are of what follows. */
struct odb_chunk_head {
	uint32_t kind;
	uint32_t stream;
};

_Static_assert(sizeof(struct odb_file_header) == 32 && sizeof(struct odb_block) == 32 &&
		       sizeof(struct odb_definition) == 16 && sizeof(struct odb_node_entry) == 32 &&
		       sizeof(struct odb_row_entry) == 32 &&
		       sizeof(struct odb_counter_entry) == 64 && sizeof(struct odb_section) == 16,
	       "the format has no padding");

/* Never 0, so that bytes which did not reach the disk cannot pass. */
static inline uint32_t odb_check(uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	const uint64_t words[] = { a, b, c, d };
	uint64_t hash = 0;

	for (unsigned i = 0; i < 4; i++) {
		hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return (uint32_t)hash | 1U << 31;
}

static inline uint64_t odb_pair(uint32_t low, uint32_t high)
{
	return (uint64_t)high << 32 | low;
}

static inline uint32_t odb_block_check(const struct odb_block *block, uint64_t position)
{
	return odb_check(odb_pair(block->type, block->bytes), odb_pair(block->image, block->metric),
			 block->entry_bytes, position);
}

static inline bool odb_block_is_valid(const struct odb_block *block, uint64_t position,
				      uint64_t end)
{
	return block->check == odb_block_check(block, position) && block->bytes >= sizeof(*block) &&
	       block->bytes % sizeof(*block) == 0 && block->bytes <= end - position &&
	       block->used_bytes <= block->bytes - sizeof(*block) && block->entry_bytes % 8 == 0;
}

/* With a @number of 0, a hash of the node's key. */
static inline uint32_t odb_node_check(const struct odb_node_entry *node)
{
	return odb_check(node->offset, odb_pair(node->parent, node->image),
			 odb_pair(node->detail, node->flags), node->number);
}

static inline uint32_t odb_row_check(const struct odb_row_entry *row)
{
	return odb_check(row->offset, odb_pair(row->context, row->caller),
			 odb_pair(row->detail, row->image),
			 row->metric | (uint32_t)row->flags << 16);
}
