// SPDX-License-Identifier: LGPL-2.1-or-later
/* Reads a compressed section a piece at a time. The rest of unwinding links without this. */
#include <elf.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#include "libimage/unwind.h"
#include "libutil/file.h"

#define COMPRESS_ZSTD 2 /* Older C libraries lack ELFCOMPRESS_ZSTD. */
#define MAX_WINDOW_LOG 25

struct unwind_stream {
	int fd;
	uint64_t offset;
	uint64_t bytes_left;
	ZSTD_DStream *zstd; /* NULL for zlib. */
	z_stream zlib;
	ZSTD_inBuffer input;
	uint8_t bytes[16 * OP_KIB];
};

static void stream_close(struct unwind_stream *stream)
{
	if (stream->zstd)
		ZSTD_freeDStream(stream->zstd);
	else
		inflateEnd(&stream->zlib);
	free(stream);
}

static struct unwind_stream *stream_open(uint32_t type, int fd, uint64_t offset, uint64_t len)
{
	struct unwind_stream *stream = calloc(1, sizeof(*stream));

	if (!stream)
		return NULL;
	stream->fd = fd;
	stream->offset = offset;
	stream->bytes_left = len;
	if (type == ELFCOMPRESS_ZLIB && inflateInit(&stream->zlib) == Z_OK)
		return stream;
	if (type == COMPRESS_ZSTD && (stream->zstd = ZSTD_createDStream())) {
		ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
		return stream;
	}
	free(stream);
	return NULL;
}

static void refill(struct unwind_stream *stream)
{
	size_t len = OP_MIN(stream->bytes_left, sizeof(stream->bytes));

	if (!op_read_at(stream->fd, stream->bytes, len, stream->offset))
		len = 0;
	stream->offset += len;
	stream->bytes_left -= len;
	stream->input = (ZSTD_inBuffer){ stream->bytes, len, 0 };
}

static bool decode(struct unwind_stream *stream, ZSTD_outBuffer *output)
{
	z_stream *zlib = &stream->zlib;
	int status;

	if (stream->zstd)
		return !ZSTD_isError(ZSTD_decompressStream(stream->zstd, output, &stream->input));
	zlib->next_in = stream->bytes + stream->input.pos;
	zlib->avail_in = (uInt)(stream->input.size - stream->input.pos);
	zlib->next_out = (Bytef *)output->dst + output->pos;
	zlib->avail_out = (uInt)(output->size - output->pos);
	status = inflate(zlib, Z_NO_FLUSH);
	stream->input.pos = stream->input.size - zlib->avail_in;
	output->pos = output->size - zlib->avail_out;
	return status == Z_OK;
}

static size_t stream_read(struct unwind_stream *stream, void *out, size_t len)
{
	ZSTD_outBuffer output = { out, len, 0 };
	/* Input can be made to yield nothing for as long as it lasts. */
	size_t rounds_left = 2 * (len / sizeof(stream->bytes)) + 32;

	while (output.pos < len && rounds_left--) {
		if (stream->input.pos == stream->input.size)
			refill(stream);
		if (!decode(stream, &output))
			break;
	}
	return output.pos;
}

const struct unwind_inflater unwind_standard_inflater = { stream_open, stream_read, stream_close };
