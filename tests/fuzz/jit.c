// SPDX-License-Identifier: GPL-2.0-or-later
/* A JIT dump or a perf map. It reads the same while it grows, and converts to a valid ELF file. */
#include "jit/object.h"
#include "libimage/identity.h"
#include "libutil/hash.h"
#include "tests/fuzz/fuzz.h"

#define CLOCK                                                                                      \
	{                                                                                          \
		.latest_ns = INT64_MAX                                                             \
	}

static uint64_t add_records(struct jit_dump *dump, uint64_t hash)
{
	struct jit_record record;
	struct op_error err;

	while (jit_dump_next(dump, &record, &err) == JIT_GOT_RECORD) {
		fuzz_touch(record.name, record.name_len);
		hash = op_hash_mix(hash,
				   record.address ^ record.size ^ record.time_ns ^ record.name_len);
	}
	return hash;
}

static void check_growth(const uint8_t *data, size_t len)
{
	OP_SCOPED(op_drop_fd) int fd = fuzz_open("dump", data, len);
	struct jit_dump whole = { CLOCK, .bytes = data, .len = len };
	OP_SCOPED(jit_dump_release) struct jit_dump growing = { CLOCK, .fd = fd };
	OP_SCOPED(jit_dump_release)
	struct jit_dump skimmed = { CLOCK, fd, .len = len, .skims = true };
	uint64_t hash = 0;

	/* The format is told from the first 64 bytes. */
	for (growing.len = 64; growing.len < len; growing.len += 1 + len / 3)
		hash = add_records(&growing, hash);
	growing.len = len;
	expect(add_records(&growing, hash) == add_records(&whole, 0));
	add_records(&skimmed, 0);
}

static void check_spans(const struct jit_timeline *timeline)
{
	struct jit_query queries[16];
	const size_t count = OP_MIN(timeline->n_spans, OP_COUNT(queries));

	for (size_t i = 0; i < timeline->n_spans; i++)
		expect(timeline->spans[i].placed < timeline->n_codes);
	for (size_t i = 0; i < count; i++)
		queries[i] = (struct jit_query){ timeline->spans[i].address + i,
						 .time_ns = timeline->spans[i / 2].born_ns };
	expect(jit_spans_resolve(timeline->spans, timeline->n_spans, queries, count));
}

void fuzz_jit(uint8_t *data, size_t len)
{
	const struct jit_object_options options = { .max_bytes = OP_MIB, .notices = &fuzz_notices };
	OP_SCOPED(jit_timeline_release) struct jit_timeline timeline = { 0 };
	OP_SCOPED(op_drop_fd) int object = fuzz_open("object", "", 0);
	struct jit_dump dump = { CLOCK, .bytes = data, .len = len };
	struct op_error err = { 0 };
	struct op_binary binary;

	check_growth(data, len);
	fuzz_result(jit_timeline_add(&timeline, &dump, &err), &err);
	check_spans(&timeline);
	if (fuzz_result(jit_object_write(&timeline, &options, object, &err), &err))
		expect(image_identify(object, &binary, &err));
}
