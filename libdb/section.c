// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/section.h"

#include <zlib.h>
#include <zstd.h>

#include "libutil/file.h"
#include "libutil/scoped.h"

/* Level 1 has the smallest working set; higher ones gain a few percent on these numbers. */
#define ZSTD_LEVEL 1
#define MIN_COMPRESSED_BYTES 256

static uint32_t section_crc(const struct odb_section *section, const void *stored)
{
	uint32_t crc =
		crc32(0, (const void *)&section->type, sizeof(*section) - sizeof(section->crc));

	return section->stored_bytes ? crc32(crc, stored, section->stored_bytes) : crc;
}

bool odb_section_write(int fd, enum odb_part type, const struct op_buffer *plain, size_t head_bytes,
		       struct op_error *err)
{
	size_t len = plain->len - head_bytes, bound = ZSTD_compressBound(len);
	struct odb_section section = { .type = type, .plain_bytes = len };
	OP_SCOPED(op_drop_memory) uint8_t *packed = NULL;
	const uint8_t *stored = plain->bytes;

	if (plain->failed)
		return op_fail_memory(err);
	if (head_bytes + bound > UINT32_MAX)
		return op_fail(err, OP_ERR_LIMIT, "a part of the sample file is larger than 4 GB");
	if (!len)
		return true;
	if (len >= MIN_COMPRESSED_BYTES) {
		packed = malloc(head_bytes + bound);
		if (packed)
			len = ZSTD_compress(packed + head_bytes, bound, stored + head_bytes, len,
					    ZSTD_LEVEL);
		if (!packed || ZSTD_isError(len))
			return op_fail_memory(err);
		section.codec = ODB_CODEC_ZSTD;
		stored = memcpy(packed, stored, head_bytes);
	}
	section.stored_bytes = head_bytes + len;
	section.crc = section_crc(&section, stored);
	if (!op_write_all(fd, &section, sizeof(section)) ||
	    !op_write_all(fd, stored, section.stored_bytes))
		return op_fail_os(err, "cannot write the sealed sample file");
	return true;
}

bool odb_section_check(const struct odb_section *section, const void *stored, struct op_error *err)
{
	return section->crc == section_crc(section, stored) ||
	       op_fail(err, OP_ERR_CORRUPT, "the sample file fails its checksum");
}

bool odb_section_unpack(const struct odb_section *section, struct op_cursor *in,
			struct op_buffer *room, struct op_error *err)
{
	size_t len = section->plain_bytes;

	if (section->codec == ODB_CODEC_NONE)
		return true;
	if (section->codec != ODB_CODEC_ZSTD)
		return op_fail(err, OP_ERR_VERSION,
			       "the sample file is compressed in a newer way; upgrade opscope");
	if (!len || ZSTD_getFrameContentSize(in->at, op_cursor_left(in)) != len)
		return op_fail(err, OP_ERR_CORRUPT, "the sample file has a wrong length");
	room->len = 0;
	if (!op_buffer_extend(room, len))
		return op_fail_memory(err);
	if (ZSTD_decompress(room->bytes, len, in->at, op_cursor_left(in)) != len)
		return op_fail(err, OP_ERR_CORRUPT, "the sample file does not decompress");
	*in = op_cursor_over(room->bytes, len);
	return true;
}
