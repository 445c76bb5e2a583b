// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A live or sealed segment, and its timeline. What is read must be in range, and survive sealing.
 */
#include "libdb/blocks.h"
#include "libdb/calls.h"
#include "libdb/timeline.h"
#include "tests/fuzz/fuzz.h"

static void check_frame(const struct odb_segment *segment, uint32_t image, uint64_t offset)
{
	expect(image && image < segment->n_images);
	expect(segment->images[image].kind != ODB_IMAGE_NAMED || offset < segment->n_names);
}

/* Returns the sum of all its values. */
static uint64_t check_segment(const struct odb_segment *segment)
{
	uint64_t sum = 0;

	for (size_t i = ODB_FIRST_NODE; i < segment->n_nodes; i++) {
		expect(segment->nodes[i].parent < i);
		check_frame(segment, segment->nodes[i].image, segment->nodes[i].offset);
	}
	for (size_t i = 0; i < segment->n_contexts; i++)
		expect(segment->contexts[i].application < segment->n_images &&
		       segment->contexts[i].comm && segment->contexts[i].cgroup);
	for (size_t i = 0; i < segment->n_counters; i++)
		expect(segment->counters[i].metric < segment->n_metrics &&
		       segment->counters[i].name);
	for (size_t t = 0; t < segment->n_tables; t++) {
		const struct odb_table *table = &segment->tables[t];

		expect(table->metric && table->metric < segment->n_metrics);
		for (size_t i = 0; i < table->n_rows; i++) {
			expect(table->rows[i].caller < segment->n_nodes &&
			       table->rows[i].context < segment->n_contexts);
			check_frame(segment, table->image, table->rows[i].offset);
		}
		for (size_t i = 0; i < table->n_rows * segment->metrics[table->metric].n_columns;
		     i++)
			sum += table->values[i];
	}
	return sum;
}

/* The two forms of the callers must agree. */
static void check_links(const uint8_t *data, size_t len, const struct odb_segment *whole)
{
	OP_SCOPED(odb_drop_segment) struct odb_segment *linked = NULL;
	struct op_error err;

	expect(odb_segment_parse(data, len, ODB_READ_LINKS, &linked, &err));
	for (size_t i = ODB_FIRST_NODE; linked->links && i < linked->n_nodes; i++) {
		const struct odb_link *link = &linked->links[i];

		expect(link->parent == whole->nodes[i].parent && link->frame < linked->n_frames);
		expect(linked->frames[link->frame].offset == whole->nodes[i].offset &&
		       linked->frames[link->frame].image == whole->nodes[i].image);
	}
}

static void read_timeline(int fd)
{
	OP_SCOPED(odb_timeline_close) struct odb_timeline timeline = { 0 };
	struct op_cursor records;
	struct op_error err = { 0 };

	if (!fuzz_result(odb_timeline_open(&timeline, fd, &err), &err))
		return;
	for (size_t i = 0; i < timeline.n_chunks; i++) {
		struct odb_block_event event = { 0 };
		struct odb_call_record call;

		if (!fuzz_result(odb_timeline_read(&timeline, i, &records, &err), &err))
			continue;
		if (timeline.chunks[i].kind == ODB_TIMELINE_BLOCKS)
			while (odb_block_event_read(&records, &event))
				expect(event.resource < ODB_N_RESOURCES);
		else
			while (odb_take_call_record(&records, &call))
				expect(call.kind <= ODB_RECORD_THREAD);
	}
}

void fuzz_store(uint8_t *data, size_t len)
{
	const unsigned flat_flags = ODB_READ_NO_CALLERS | ODB_READ_STABLE | ODB_READ_SUMS;
	OP_SCOPED(odb_drop_segment) struct odb_segment *whole = NULL, *flat = NULL, *sealed = NULL;
	OP_SCOPED(op_drop_fd) int fd = -1, out = -1;
	struct op_error err = { 0 };
	uint64_t sum;

	fuzz_mend_segment(data, len);
	if (fuzz_result(odb_segment_parse(data, len, flat_flags, &flat, &err), &err))
		check_segment(flat);
	if (!fuzz_result(odb_segment_parse(data, len, 0, &whole, &err), &err))
		return;
	sum = check_segment(whole);
	check_links(data, len, whole);
	fd = fuzz_open("segment", data, len);
	read_timeline(fd);
	out = fuzz_open("sealed", "", 0);
	if (whole->n_damaged ||
	    !fuzz_result(odb_segment_write_with_timeline(whole, fd, out, &err), &err))
		return;
	expect(odb_segment_read(out, 0, &sealed, &err));
	expect(check_segment(sealed) == sum && sealed->n_nodes == whole->n_nodes);
}
