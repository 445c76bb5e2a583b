// SPDX-License-Identifier: LGPL-2.1-or-later
/* Private to libdb: the checksum and compression of a sealed file's sections. */
#pragma once

#include "libdb/format.h"
#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/error.h"

/* Writes @plain, whose first @head_bytes are never compressed. An empty one writes nothing. */
OP_MUST_USE bool odb_section_write(int fd, enum odb_part type, const struct op_buffer *plain,
				   size_t head_bytes, struct op_error *err);

OP_MUST_USE bool odb_section_check(const struct odb_section *section, const void *stored,
				   struct op_error *err);

/* Moves @in from stored bytes to plain ones, which may then be in @room. */
OP_MUST_USE bool odb_section_unpack(const struct odb_section *section, struct op_cursor *in,
				    struct op_buffer *room, struct op_error *err);

/*
 * A section's plain bytes, a piece at a time, which keeps them in the cache. Zeroed, it is ready.
 */
struct odb_stream {
	struct op_cursor in; /* The piece at hand. */
	size_t n_later;	     /* The plain bytes after it. */
	/* Private. */
	struct op_cursor stored;
	struct ZSTD_DCtx_s *context;
	struct op_buffer room;
	size_t status;
	bool is_broken;
};

void odb_stream_release(struct odb_stream *stream); /* Suits OP_SCOPED. */
/* Starts on a section, with a first piece of up to @piece_bytes. */
OP_MUST_USE bool odb_stream_start(struct odb_stream *stream, const struct odb_section *section,
				  struct op_cursor stored, size_t piece_bytes,
				  struct op_error *err);
/* Makes a new piece of what is left of the last and of what follows. A failure fails the cursor. */
void odb_stream_refill(struct odb_stream *stream);
/* Fails if the section could not be decompressed so far. */
OP_MUST_USE bool odb_stream_check(const struct odb_stream *stream, struct op_error *err);
