// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/segment.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "libdb/blocks.h"
#include "libdb/calls.h"
#include "libdb/loader.h"
#include "libutil/scoped.h"

#define MAX_READ_ATTEMPTS 20

static bool check_header(const void *bytes, size_t len, struct odb_file_header *header,
			 struct op_error *err)
{
	if (len < sizeof(*header) || memcmp(bytes, ODB_MAGIC, sizeof(header->magic)) != 0)
		return op_fail(err, OP_ERR_CORRUPT, "it does not start as a sample file does");
	memcpy(header, bytes, offsetof(struct odb_file_header, end_ns));
	if (header->version != ODB_FORMAT_VERSION)
		return op_fail(err, OP_ERR_VERSION,
			       "it has format version %u, and this release reads version %u; "
			       "upgrade opscope",
			       header->version, ODB_FORMAT_VERSION);
	if (header->form < ODB_FORM_LIVE || header->form > ODB_FORM_PENDING)
		return op_fail(err, OP_ERR_CORRUPT, "the sample file's header is damaged");
	return true;
}

static bool parse(const void *bytes, size_t len, bool is_mapped, unsigned flags,
		  struct odb_segment **ret, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	OP_SCOPED(op_drop_memory) void *aligned = NULL;
	struct odb_file_header header;
	OP_SCOPED(odb_loader_release) struct odb_loader loader = { 0 };
	bool ok;

	if (!check_header(bytes, len, &header, err))
		return false;
	if ((uintptr_t)bytes % 8) {
		aligned = malloc(len);
		if (!aligned)
			return op_fail_memory(err);
		bytes = memcpy(aligned, bytes, len);
	}
	ok = odb_loader_start(&loader, flags);
	loader.is_mapped = is_mapped;
	segment = loader.segment;
	if (!ok)
		return op_fail_memory(err);
	ok = header.form == ODB_FORM_LIVE ? odb_load_live(&loader, bytes, len, err)
					  : odb_load_sealed(&loader, bytes, len, err);
	if (ok && !(flags & ODB_READ_OPEN_CALLS))
		odb_close_calls(segment);
	ok = ok && (odb_settle_blocks(segment, flags & ODB_READ_STABLE) || op_fail_memory(err));
	if (ok)
		*ret = op_take(segment);
	return ok;
}

bool odb_segment_parse(const void *bytes, size_t len, unsigned flags, struct odb_segment **ret,
		       struct op_error *err)
{
	return parse(bytes, len, false, flags, ret, err);
}

static bool read_mapped(int fd, size_t len, unsigned flags, struct odb_segment **ret,
			struct op_error *err)
{
	void *bytes;
	bool ok;

	if (!len)
		return op_fail(err, OP_ERR_CORRUPT, "the sample file is empty");
	bytes = mmap(NULL, len, PROT_READ, MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED)
		return op_fail_os(err, "cannot map the sample file");
	ok = parse(bytes, len, true, flags, ret, err);
	munmap(bytes, len);
	return ok;
}

bool odb_segment_read(int fd, unsigned flags, struct odb_segment **ret, struct op_error *err)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *segment = NULL;
	off_t read_bytes = -1;

	/* A file that grew just as it was mapped looks cut short: read that one again. */
	for (int attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
		struct stat st;

		if (fstat(fd, &st) < 0)
			return op_fail_os(err, "cannot examine the sample file");
		if (st.st_size == read_bytes)
			break;
		read_bytes = st.st_size;
		odb_segment_destroy(op_take(segment));
		if (!read_mapped(fd, (size_t)read_bytes, flags, &segment, err))
			return false;
		if (!segment->n_damaged)
			break;
	}
	*ret = op_take(segment);
	return true;
}

void odb_segment_destroy(struct odb_segment *segment)
{
	if (!segment)
		return;
	free(segment->metrics);
	free(segment->images);
	free(segment->contexts);
	free(segment->names);
	free(segment->nodes);
	free(segment->links);
	free(segment->frames);
	free(segment->ratios);
	free(segment->counters);
	free(segment->tables);
	op_arena_release(&segment->arena);
	free(segment);
}

struct odb_span odb_segment_span(const struct odb_segment *segment)
{
	const struct odb_origin *origin = &segment->origin;
	uint64_t length_ns = segment->end_ns - OP_MIN(segment->end_ns, origin->start_ns);

	return (struct odb_span){ origin->start_real_ns,
				  origin->start_real_ns +
					  OP_MIN(length_ns, UINT64_MAX - origin->start_real_ns) };
}

uint64_t odb_segment_counter(const struct odb_segment *segment, uint32_t metric, const char *name)
{
	for (size_t i = 0; i < segment->n_counters; i++)
		if (segment->counters[i].metric == metric &&
		    !strcmp(segment->counters[i].name, name))
			return segment->counters[i].value;
	return 0;
}
