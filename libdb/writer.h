// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Writes one live segment through a shared mapping, for one thread at a time. It needs only libc
 * and never calls malloc, so it can run inside a profiled program.
 *
 * What a call has stored is visible to readers at once, and survives kill -9 at any instruction. It
 * survives a power loss once fdatasync() on the descriptor has returned; any thread may call that.
 *
 * A call that returns false or 0 stored nothing, and left all that was stored intact:
 * odb_writer_error() has the cause. Later calls may succeed, and adding to a row that exists needs
 * no room.
 */
#pragma once

#include <stddef.h>

#include "libdb/model.h"
#include "libutil/error.h"

#define ODB_WRITER_MAX_METRICS 256

struct odb_writer;

/* Borrows @fd, an empty file or memfd that is open for reading and writing, until destroyed. */
OP_MUST_USE bool odb_writer_create(int fd, const struct odb_origin *origin, struct odb_writer **ret,
				   struct op_error *err);
void odb_writer_destroy(struct odb_writer *writer); /* Accepts NULL. */

/* The errno of the last failure. */
int odb_writer_error(const struct odb_writer *writer);

/* Each returns the number of the thing; one that is equal to an earlier one gets its number. */
uint32_t odb_writer_metric(struct odb_writer *writer, const struct odb_metric *metric);
uint32_t odb_writer_image(struct odb_writer *writer, const struct odb_image *image);
uint32_t odb_writer_context(struct odb_writer *writer, const struct odb_context *context);
uint32_t odb_writer_name(struct odb_writer *writer, const struct odb_name *name);
uint32_t odb_writer_ratio(struct odb_writer *writer, const struct odb_ratio *ratio);

struct odb_sample {
	uint32_t metric;
	uint32_t context;
	const struct odb_frame *frames; /* The leaf, then its callers from the inside out. */
	size_t n_frames;		/* At least 1. */
	bool truncated;			/* The last frame is not the thread's root. */
	const uint64_t *values;		/* One for each column, folded in by its merge rule. */
};

OP_MUST_USE bool odb_writer_add(struct odb_writer *writer, const struct odb_sample *sample);

/* The same where the last frame was called from the node @root; see odb_writer_node(). */
OP_MUST_USE bool odb_writer_add_below(struct odb_writer *writer, const struct odb_sample *sample,
				      uint32_t root);

/*
 * Stores nothing. Adding these samples next takes a fraction of the time, because the cache misses
 * of all of them have been waited for at once. A few dozen is the best number.
 */
void odb_writer_prefetch(struct odb_writer *writer, const struct odb_sample *samples, size_t count);

#define ODB_MAX_COUNTER_NAME_BYTES 47

/* The value of a counter, or 0. */
uint64_t odb_writer_counter(const struct odb_writer *writer, uint32_t metric, const char *name);
/* Sets a counter. Only the first setting needs room. */
OP_MUST_USE bool odb_writer_count(struct odb_writer *writer, uint32_t metric, const char *name,
				  uint64_t value);
/*
 * Where a counter's value is in a pinned writer's file, for atomic additions that need no lock. A
 * new one starts at 0. NULL if there is no room.
 */
uint64_t *odb_writer_counter_cell(struct odb_writer *writer, uint32_t metric, const char *name);
/* Records how far the segment reaches in time. */
void odb_writer_set_end(struct odb_writer *writer, uint64_t end_ns);

/*
 * For agents, whose threads write without a lock. From now on, whatever points into the file stays
 * valid for ever: after odb_writer_destroy() it points at memory that nobody reads. Unless
 * it is NULL, @get_fd returns the descriptor, or -1 with errno set, whenever the file is to grow.
 */
void odb_writer_pin(struct odb_writer *writer, int (*get_fd)(uint64_t file_bytes));

/* The number of the node for @frame, called from the node @parent; 0 on failure. */
uint32_t odb_writer_node(struct odb_writer *writer, uint32_t parent, const struct odb_frame *frame);

/*
 * The values of the row for @sample, whose own values are ignored; a new row has zeros. The last
 * frame was called from the node @root. Change the values by single aligned stores. Unless the
 * writer is pinned, they move at its next call.
 */
uint64_t *odb_writer_row(struct odb_writer *writer, const struct odb_sample *sample, uint32_t root);

/* Room for a timeline's records. Fill @bytes, and then raise *@used_bytes by a releasing store. */
struct odb_chunk {
	uint8_t *bytes;
	uint32_t *used_bytes;
	uint32_t capacity;
};

/*
 * Replaces @chunk, which is zeroed or the stream's last, by the next, with room for at least
 * @bytes. The old one leaves the process's memory. The writer must be pinned.
 */
OP_MUST_USE bool odb_writer_chunk(struct odb_writer *writer, enum odb_timeline_kind kind,
				  uint32_t stream, size_t bytes, struct odb_chunk *chunk);

/*
 * For a SIGBUS handler: a full copy-on-write file system or a truncated file makes the mapping
 * fault. If @address is in it, detaches the writer from its file so that the interrupted call can
 * finish, and returns true. That call and all later ones fail. Async-signal-safe.
 */
bool odb_writer_rescue(struct odb_writer *writer, const void *address);
