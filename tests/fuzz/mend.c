// SPDX-License-Identifier: GPL-2.0-or-later
/* Without this, nearly every change to a segment would end at a checksum. */
#include <zlib.h>

#include "libdb/format.h"
#include "tests/fuzz/fuzz.h"

/* Both kinds of record start with the CRC of the rest. */
static void mend_crc(uint8_t *record, size_t len)
{
	uint32_t crc;

	memcpy(&crc, record, sizeof(crc));
	crc = crc ? crc32(0, record + sizeof(crc), len - sizeof(crc)) : 0;
	memcpy(record, &crc, sizeof(crc));
}

static void mend_definitions(uint8_t *data, size_t len)
{
	struct odb_definition header;

	for (size_t at = 0, bytes; at + sizeof(header) <= len; at += bytes + -bytes % 8) {
		memcpy(&header, data + at, sizeof(header));
		bytes = sizeof(header) + header.field_bytes;
		if (bytes <= len - at)
			mend_crc(data + at, bytes);
	}
}

static void mend_sections(uint8_t *data, size_t len)
{
	struct odb_section section;

	for (size_t at = sizeof(struct odb_file_header); at + sizeof(section) <= len;
	     at += sizeof(section) + section.stored_bytes) {
		memcpy(&section, data + at, sizeof(section));
		if (section.stored_bytes > len - at - sizeof(section))
			return;
		if (section.type == ODB_PART_DEFINITIONS && section.codec == ODB_CODEC_NONE)
			mend_definitions(data + at + sizeof(section), section.stored_bytes);
		mend_crc(data + at, sizeof(section) + section.stored_bytes);
	}
}

static void mend_entry(enum odb_part type, void *entry, size_t len)
{
	struct odb_counter_entry *counter = entry;
	struct odb_node_entry *node = entry;
	struct odb_row_entry *row = entry;

	if (type == ODB_PART_NODES && len >= sizeof(*node) && node->check)
		node->check = odb_node_check(node);
	else if (type == ODB_PART_ROWS && len >= sizeof(*row) && row->check)
		row->check = odb_row_check(row);
	else if (type == ODB_PART_COUNTERS && len >= sizeof(*counter) && counter->crc)
		counter->crc = crc32(0, entry, offsetof(struct odb_counter_entry, crc));
}

static void mend_blocks(uint8_t *data, size_t len)
{
	struct odb_block *block;

	for (size_t at = sizeof(struct odb_file_header); at + sizeof(*block) <= len;
	     at += block->bytes) {
		uint8_t *entries = data + at + sizeof(*block);

		block = (void *)(data + at);
		block->check = block->check ? odb_block_check(block, at) : 0;
		if (!odb_block_is_valid(block, at, len))
			return;
		if (block->type == ODB_PART_DEFINITIONS)
			mend_definitions(entries, block->used_bytes);
		for (size_t i = 0; block->entry_bytes && i < block->used_bytes / block->entry_bytes;
		     i++)
			mend_entry(block->type, entries + i * block->entry_bytes,
				   block->entry_bytes);
	}
}

void fuzz_mend_segment(uint8_t *data, size_t len)
{
	const struct odb_file_header *header = (const void *)data;

	if (len >= sizeof(*header))
		(header->form == ODB_FORM_LIVE ? mend_blocks : mend_sections)(data, len);
}
