// SPDX-License-Identifier: LGPL-2.1-or-later
/* The compression that is met in debug sections, MiniDebugInfo and kernel modules. */
#pragma once

#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/error.h"

enum compression {
	COMPRESSION_NONE,
	COMPRESSION_ZLIB, /* Or gzip. */
	COMPRESSION_ZSTD,
	COMPRESSION_XZ,
};

/* What a whole file is compressed with, by its first bytes. */
enum compression compression_of(struct op_cursor file);

/* Fills the empty @out. Fails with OP_ERR_CORRUPT, or OP_ERR_LIMIT past @max_bytes. */
OP_MUST_USE bool decompress(enum compression compression, struct op_cursor in, size_t max_bytes,
			    struct op_buffer *out, struct op_error *err);
