// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/timeline.h"

#include <stdlib.h>

#include "libdb/section.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

static bool read_part(const struct odb_timeline *timeline, void *to, size_t len, uint64_t position,
		      struct op_error *err)
{
	if (op_read_at(timeline->fd, to, len, position))
		return true;
	return errno == ENODATA ? op_fail(err, OP_ERR_CORRUPT, "the timeline is cut short")
				: op_fail_os(err, "cannot read the timeline");
}

static bool add_chunk(struct odb_timeline *timeline, struct odb_timeline_chunk chunk,
		      struct op_error *err)
{
	if (chunk.bytes > 2 * ODB_MAX_CHUNK_BYTES)
		return op_fail(err, OP_ERR_CORRUPT, "the timeline has a wrong length");
	if (!op_reserve(timeline->chunks, timeline->capacity, timeline->n_chunks + 1))
		return op_fail_memory(err);
	timeline->chunks[timeline->n_chunks++] = chunk;
	return true;
}

static bool list_blocks(struct odb_timeline *timeline, uint64_t end, struct op_error *err)
{
	struct odb_block block;

	for (uint64_t at = sizeof(struct odb_file_header); at + sizeof(block) <= end;
	     at += block.bytes) {
		if (!read_part(timeline, &block, sizeof(block), at, err))
			return false;
		/* Reading the segment tells of the damage. */
		if (!odb_block_is_valid(&block, at, end))
			break;
		if (block.type == ODB_PART_TIMELINE && block.used_bytes &&
		    !add_chunk(timeline,
			       (struct odb_timeline_chunk){ block.metric, block.image,
							    at + sizeof(block), block.used_bytes },
			       err))
			return false;
	}
	return true;
}

static bool list_sections(struct odb_timeline *timeline, struct op_error *err)
{
	struct odb_section section = { 0 };
	struct odb_chunk_head head;

	for (uint64_t at = sizeof(struct odb_file_header); section.type != ODB_PART_END;
	     at += sizeof(section) + section.stored_bytes) {
		if (!read_part(timeline, &section, sizeof(section), at, err))
			return false;
		if (section.type == ODB_PART_TIMELINE &&
		    (!read_part(timeline, &head, sizeof(head), at + sizeof(section), err) ||
		     !add_chunk(timeline,
				(struct odb_timeline_chunk){
					head.kind, head.stream, at + sizeof(section),
					OP_MAX(section.stored_bytes, section.plain_bytes) },
				err)))
			return false;
	}
	return true;
}

bool odb_timeline_open(struct odb_timeline *timeline, int fd, struct op_error *err)
{
	struct odb_file_header header;
	struct stat st;

	timeline->fd = fd;
	if (!read_part(timeline, &header, sizeof(header), 0, err))
		return false;
	if (!fstat(fd, &st))
		header.used_bytes = OP_MIN(header.used_bytes, (uint64_t)st.st_size);
	timeline->sealed = header.form == ODB_FORM_SEALED;
	return timeline->sealed ? list_sections(timeline, err)
				: list_blocks(timeline, header.used_bytes, err);
}

struct odb_timeline odb_timeline_share(const struct odb_timeline *timeline)
{
	return (struct odb_timeline){ timeline->chunks, timeline->n_chunks, .fd = timeline->fd,
				      .sealed = timeline->sealed, .is_shared = true };
}

void odb_timeline_close(struct odb_timeline *timeline)
{
	if (!timeline->is_shared)
		free(timeline->chunks);
	op_buffer_release(&timeline->stored);
	op_buffer_release(&timeline->plain);
	*timeline = (struct odb_timeline){ 0 };
}

/* Reads a chunk into @timeline->stored, and checks it if it can. */
static bool fetch(struct odb_timeline *timeline, size_t index, struct odb_section *section,
		  struct op_error *err)
{
	const struct odb_timeline_chunk *chunk = &timeline->chunks[index];
	struct op_buffer *stored = &timeline->stored;

	*section = (struct odb_section){ .stored_bytes = chunk->bytes };
	if (timeline->sealed && !read_part(timeline, section, sizeof(*section),
					   chunk->position - sizeof(*section), err))
		return false;
	stored->len = 0;
	if (!op_buffer_extend(stored, section->stored_bytes))
		return op_fail_memory(err);
	return read_part(timeline, stored->bytes, stored->len, chunk->position, err) &&
	       (!timeline->sealed || odb_section_check(section, stored->bytes, err));
}

bool odb_timeline_read(struct odb_timeline *timeline, size_t index, struct op_cursor *ret,
		       struct op_error *err)
{
	struct odb_section section;

	if (!fetch(timeline, index, &section, err))
		return false;
	*ret = op_cursor_over(timeline->stored.bytes, timeline->stored.len);
	if (!timeline->sealed)
		return true;
	op_cursor_bytes(ret, sizeof(struct odb_chunk_head));
	return odb_section_unpack(&section, ret, &timeline->plain, err);
}

bool odb_timeline_check(int fd, struct op_error *err)
{
	OP_SCOPED(odb_timeline_close) struct odb_timeline timeline = { 0 };
	struct odb_section section;

	if (!odb_timeline_open(&timeline, fd, err))
		return false;
	for (size_t i = 0; timeline.sealed && i < timeline.n_chunks; i++)
		if (!fetch(&timeline, i, &section, err))
			return false;
	return true;
}
