// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/gzip.h"

#define CHUNK_BYTES (64 * OP_KIB)
/* Stacks repeat so much that higher levels take several times as long to save a tenth. */
#define LEVEL 2
#define WITH_GZIP_HEADER 16
#define MEMORY_LEVEL 8

void pp_gzip_flush(struct pp_gzip *gzip, bool is_last)
{
	z_stream *stream = &gzip->stream;
	uint8_t packed[CHUNK_BYTES];

	if (!is_last && gzip->plain.len < CHUNK_BYTES)
		return;
	if (!stream->state && deflateInit2(stream, LEVEL, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
					   MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		gzip->plain.failed = true;
	if (gzip->plain.failed)
		return;
	stream->next_in = gzip->plain.bytes;
	stream->avail_in = gzip->plain.len;
	do {
		stream->next_out = packed;
		stream->avail_out = sizeof(packed);
		deflate(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
		fwrite(packed, 1, sizeof(packed) - stream->avail_out, gzip->out);
	} while (!stream->avail_out);
	gzip->plain.len = 0;
}

void pp_gzip_release(struct pp_gzip *gzip)
{
	if (gzip->stream.state)
		deflateEnd(&gzip->stream);
	op_buffer_release(&gzip->plain);
}
