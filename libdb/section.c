// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/section.h"

#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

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

void odb_stream_release(struct odb_stream *stream)
{
	ZSTD_freeDCtx(stream->context);
	op_buffer_release(&stream->room);
}

static bool check_codec(const struct odb_section *section, struct op_cursor stored,
			struct op_error *err)
{
	if (section->codec != ODB_CODEC_ZSTD)
		return op_fail(err, OP_ERR_VERSION,
			       "the sample file is compressed in a newer way; upgrade opscope");
	if (!section->plain_bytes ||
	    ZSTD_getFrameContentSize(stored.at, op_cursor_left(&stored)) != section->plain_bytes)
		return op_fail(err, OP_ERR_CORRUPT, "the sample file has a wrong length");
	return true;
}

bool odb_section_unpack(const struct odb_section *section, struct op_cursor *in,
			struct op_buffer *room, struct op_error *err)
{
	OP_SCOPED(odb_stream_release) struct odb_stream stream = { .room = *room };
	const bool ok = odb_stream_start(&stream, section, *in, SIZE_MAX, err);

	*in = stream.in;
	*room = stream.room;
	stream.room = (struct op_buffer){ 0 };
	return ok;
}

bool odb_stream_start(struct odb_stream *stream, const struct odb_section *section,
		      struct op_cursor stored, size_t piece_bytes, struct op_error *err)
{
	stream->in = stored;
	stream->n_later = stream->status = 0;
	stream->is_broken = false;
	if (section->codec == ODB_CODEC_NONE)
		return true;
	if (!check_codec(section, stored, err))
		return false;
	stream->context = stream->context ?: ZSTD_createDCtx();
	stream->room.len = 0;
	if (!stream->context ||
	    !op_buffer_extend(&stream->room, OP_MIN(piece_bytes, section->plain_bytes)))
		return op_fail_memory(err);
	ZSTD_DCtx_reset(stream->context, ZSTD_reset_session_only);
	stream->stored = stored;
	stream->in = op_cursor_over(stream->room.bytes, 0);
	stream->n_later = section->plain_bytes;
	odb_stream_refill(stream);
	return odb_stream_check(stream, err);
}

void odb_stream_refill(struct odb_stream *stream)
{
	const size_t kept = op_cursor_left(&stream->in);
	ZSTD_outBuffer to = { stream->room.bytes, OP_MIN(stream->room.len, kept + stream->n_later),
			      kept };
	ZSTD_inBuffer from = { stream->stored.at, op_cursor_left(&stream->stored), 0 };

	if (!stream->n_later || stream->in.failed)
		return;
	memmove(stream->room.bytes, stream->in.at, kept);
	stream->status = ZSTD_decompressStream(stream->context, &to, &from);
	op_cursor_bytes(&stream->stored, from.pos);
	stream->n_later -= to.pos - kept;
	stream->in = op_cursor_over(stream->room.bytes, to.pos);
	stream->is_broken = ZSTD_isError(stream->status) || to.pos < to.size ||
			    (!stream->n_later && (stream->status || from.pos < from.size));
	if (stream->is_broken)
		op_cursor_fail(&stream->in);
}

bool odb_stream_check(const struct odb_stream *stream, struct op_error *err)
{
	if (ZSTD_getErrorCode(stream->status) == ZSTD_error_memory_allocation)
		return op_fail_memory(err);
	return !stream->is_broken ||
	       op_fail(err, OP_ERR_CORRUPT, "the sample file does not decompress");
}
