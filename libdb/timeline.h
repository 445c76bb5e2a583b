// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Reads the timeline of a live or sealed segment, a chunk at a time. A chunk holds whole records of
 * one stream, in the form that its kind defines. A live file's have no checksum, and may end in
 * zeros after a power loss. For one thread at a time.
 */
#pragma once

#include "libdb/model.h"
#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/error.h"

struct odb_timeline_chunk {
	enum odb_timeline_kind kind;
	uint32_t stream;
	/* Private. */
	uint64_t position;
	uint32_t bytes;
};

struct odb_timeline {
	struct odb_timeline_chunk *chunks; /* In the order in which they were begun. */
	size_t n_chunks;
	/* Private. */
	size_t capacity;
	int fd;
	bool sealed, is_shared;
	struct op_buffer stored, plain;
};

/*
 * Lists the chunks in a zeroed @timeline, which must be closed even on failure, and borrows @fd
 * until then. If the file is live, read its segment afterwards: that then has all they refer to.
 */
OP_MUST_USE bool odb_timeline_open(struct odb_timeline *timeline, int fd, struct op_error *err);
void odb_timeline_close(struct odb_timeline *timeline); /* Suits OP_SCOPED. */

/* Another reader of the same chunks, for another thread. It borrows them, and must be closed. */
struct odb_timeline odb_timeline_share(const struct odb_timeline *timeline);

/* The records of one chunk, which are valid until the next call. */
OP_MUST_USE bool odb_timeline_read(struct odb_timeline *timeline, size_t index,
				   struct op_cursor *ret, struct op_error *err);

/* Whether all of the timeline in the file @fd passes its checksums. It unpacks nothing. */
OP_MUST_USE bool odb_timeline_check(int fd, struct op_error *err);
