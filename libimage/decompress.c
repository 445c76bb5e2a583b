// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/decompress.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#ifdef HAVE_DEFLATE
#include <libdeflate.h>
#endif
#ifdef HAVE_LZMA
#include <lzma.h>
#endif

#include "libutil/text.h"

#define XZ_MEMORY_BYTES (256 * OP_MIB)
#define USUAL_MAX_RATIO 16
#define ZLIB_OR_GZIP_WINDOW (MAX_WBITS + 32)

enum progress {
	PROGRESS_MORE,
	PROGRESS_DONE,
	PROGRESS_DAMAGED,
};

/* Consumes some of @in, and writes up to *@len bytes to @room, leaving their number in *@len. */
typedef enum progress step_fn(void *stream, struct op_cursor *in, uint8_t *room, size_t *len);

enum compression compression_of(struct op_cursor file)
{
	const uint32_t magic = op_cursor_u32(&file);

	if (magic == ZSTD_MAGICNUMBER)
		return COMPRESSION_ZSTD;
	if (magic == 0x587a37fd)
		return COMPRESSION_XZ;
	return (magic & 0xffff) == 0x8b1f ? COMPRESSION_ZLIB : COMPRESSION_NONE;
}

/* Room is added as it fills, so a size that the file merely claims is never allocated. */
static bool run(step_fn *step, void *stream, struct op_cursor in, size_t max_bytes,
		struct op_buffer *out, struct op_error *err)
{
	const size_t guess = USUAL_MAX_RATIO * op_cursor_left(&in) + 64 * OP_KIB;
	enum progress progress = PROGRESS_MORE;
	char limit[16];

	while (progress == PROGRESS_MORE) {
		const size_t offered = OP_MIN(OP_MAX(guess, out->len), max_bytes - out->len + 1);
		const size_t unread = op_cursor_left(&in);
		uint8_t *room = op_buffer_extend(out, offered);
		size_t len = offered;

		if (!room)
			return op_fail_memory(err);
		progress = step(stream, &in, room, &len);
		out->len -= offered - len;
		if (out->len > max_bytes)
			return op_fail(err, OP_ERR_LIMIT, "it unpacks to more than %s",
				       op_format_bytes(max_bytes, limit));
		if (progress == PROGRESS_MORE && !len && unread == op_cursor_left(&in))
			progress = PROGRESS_DAMAGED;
	}
	return progress == PROGRESS_DONE ||
	       op_fail(err, OP_ERR_CORRUPT, "its compressed data is damaged");
}

static enum progress step_zlib(void *context, struct op_cursor *in, uint8_t *room, size_t *len)
{
	z_stream *stream = context;
	int status;

	stream->next_in = in->at;
	stream->avail_in = (uInt)OP_MIN(op_cursor_left(in), UINT_MAX);
	stream->next_out = room;
	stream->avail_out = (uInt)OP_MIN(*len, UINT_MAX);
	status = inflate(stream, Z_NO_FLUSH);
	in->at = stream->next_in;
	*len = (size_t)(stream->next_out - room);
	return status == Z_OK		? PROGRESS_MORE
	       : status == Z_STREAM_END ? PROGRESS_DONE
					: PROGRESS_DAMAGED;
}

#ifdef HAVE_DEFLATE
/* Much faster than zlib, but needs all the room at once. Whatever it cannot do is left to zlib. */
static bool try_libdeflate(struct op_cursor in, size_t max_bytes, struct op_buffer *out)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	const size_t offered = OP_MIN(max_bytes, USUAL_MAX_RATIO * op_cursor_left(&in));
	void *room = state && offered ? op_buffer_extend(out, offered) : NULL;
	const bool done =
		room && libdeflate_zlib_decompress(state, in.at, op_cursor_left(&in), room, offered,
						   &out->len) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(state);
	if (!done)
		op_buffer_release(out);
	return done;
}
#endif

static bool run_zlib(struct op_cursor in, size_t max_bytes, struct op_buffer *out,
		     struct op_error *err)
{
	z_stream stream = { 0 };
	bool ok;

#ifdef HAVE_DEFLATE
	if (try_libdeflate(in, max_bytes, out))
		return true;
#endif
	if (inflateInit2(&stream, ZLIB_OR_GZIP_WINDOW) != Z_OK)
		return op_fail_memory(err);
	ok = run(step_zlib, &stream, in, max_bytes, out, err);
	inflateEnd(&stream);
	return ok;
}

static enum progress step_zstd(void *stream, struct op_cursor *in, uint8_t *room, size_t *len)
{
	ZSTD_inBuffer from = { .src = in->at, .size = op_cursor_left(in) };
	ZSTD_outBuffer to = { .dst = room, .size = *len };
	const size_t status = ZSTD_decompressStream(stream, &to, &from);

	op_cursor_bytes(in, from.pos);
	*len = to.pos;
	if (ZSTD_isError(status))
		return PROGRESS_DAMAGED;
	/* Linkers that compress in parallel write several frames. */
	return status || op_cursor_left(in) ? PROGRESS_MORE : PROGRESS_DONE;
}

static bool run_zstd(struct op_cursor in, size_t max_bytes, struct op_buffer *out,
		     struct op_error *err)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	bool ok = stream ? run(step_zstd, stream, in, max_bytes, out, err) : op_fail_memory(err);

	ZSTD_freeDStream(stream);
	return ok;
}

#ifdef HAVE_LZMA
static enum progress step_xz(void *context, struct op_cursor *in, uint8_t *room, size_t *len)
{
	lzma_stream *stream = context;
	lzma_ret status;

	stream->next_in = in->at;
	stream->avail_in = op_cursor_left(in);
	stream->next_out = room;
	stream->avail_out = *len;
	status = lzma_code(stream, LZMA_FINISH);
	in->at = stream->next_in;
	*len -= stream->avail_out;
	return status == LZMA_OK	   ? PROGRESS_MORE
	       : status == LZMA_STREAM_END ? PROGRESS_DONE
					   : PROGRESS_DAMAGED;
}

static bool run_xz(struct op_cursor in, size_t max_bytes, struct op_buffer *out,
		   struct op_error *err)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	bool ok;

	if (lzma_stream_decoder(&stream, XZ_MEMORY_BYTES, 0) != LZMA_OK)
		return op_fail_memory(err);
	ok = run(step_xz, &stream, in, max_bytes, out, err);
	lzma_end(&stream);
	return ok;
}
#endif

bool decompress(enum compression compression, struct op_cursor in, size_t max_bytes,
		struct op_buffer *out, struct op_error *err)
{
	switch (compression) {
	case COMPRESSION_ZLIB:
		return run_zlib(in, max_bytes, out, err);
	case COMPRESSION_ZSTD:
		return run_zstd(in, max_bytes, out, err);
	case COMPRESSION_XZ:
#ifdef HAVE_LZMA
		return run_xz(in, max_bytes, out, err);
#else
		return op_fail(err, OP_ERR_UNSUPPORTED,
			       "it is compressed with xz; rebuild opscope with liblzma");
#endif
	case COMPRESSION_NONE:
		break;
	}
	return op_fail(err, OP_ERR_UNSUPPORTED, "it is compressed in an unknown way");
}
