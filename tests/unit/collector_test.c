// SPDX-License-Identifier: GPL-2.0-or-later
/* The collector's parts that need no counters: mappings, records and settings. */
#include "tests/unit/unit.h"

#include "control/daemonrc.h"
#include "daemon/feeds.h"
#include "daemon/maps.h"
#include "daemon/record.h"
#include "daemon/ring.h"
#include "libutil/scoped.h"

#define PAGES 64

static void overlapping_mappings_agree_with_a_page_table(OP_UNUSED void **state)
{
	struct code *codes[] = { NULL, code_create(ODB_IMAGE_FILE, "a", NULL),
				 code_create(ODB_IMAGE_FILE, "b", NULL) };
	struct maps maps = { 0 }, copy = { 0 };
	uint64_t random = unit_seed(), offsets[PAGES];
	struct code *owners[PAGES] = { 0 };

	for (int step = 0; step < 5000; step++) {
		uint64_t start = unit_random(&random) % PAGES, offset = unit_random(&random) % 1000;
		uint64_t end = start + 1 + unit_random(&random) % (step % 9 ? 3 : PAGES);
		struct code *code = codes[unit_random(&random) % 3];

		end = OP_MIN(end, PAGES);
		assert_true(maps_set(&maps, start, end, offset, code));
		for (uint64_t page = start; page < end; page++) {
			owners[page] = code;
			offsets[page] = offset + page - start;
		}
		assert_true(maps_copy(&copy, &maps));
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found = maps_find(step % 2 ? &maps : &copy, page);

			assert_ptr_equal(found ? found->code : NULL, owners[page]);
			if (found && owners[page])
				assert_int_equal(found->range.offset + page - found->range.start,
						 offsets[page]);
		}
	}
	maps_release(&maps);
	maps_release(&copy);
	assert_int_equal(codes[1]->refs + codes[2]->refs, 2);
	code_drop(codes[1]);
	code_drop(codes[2]);
}

static void a_record_that_wraps_is_put_together(OP_UNUSED void **state)
{
	uint64_t data[8] = { 3, 4, [5] = 0, 1, 2 }, scratch[8];
	struct ring ring = {
		.data = (uint8_t *)data, .bytes = sizeof(data), .tail = 104, .head = 144
	};
	struct perf_event_header header = { .size = 40 };

	memcpy(&data[5], &header, sizeof(header));
	assert_ptr_equal(ring_peek(&ring, scratch), scratch);
	assert_memory_equal(scratch + 1, ((uint64_t[]){ 1, 2, 3, 4 }), 32);
	data[5] = 0;
	assert_null(ring_peek(&ring, scratch));
	assert_int_equal(ring.tail, ring.head);
}

static void a_sample_is_read_only_if_it_is_whole(OP_UNUSED void **state)
{
	const uint64_t type =
		RECORD_SAMPLE_BASICS | PERF_SAMPLE_CALLCHAIN | RECORD_SAMPLE_USER_STATE;
	const uint64_t words[] = { 0,
				   0x1000,
				   7 | 8ULL << 32,
				   55,
				   5,
				   PERF_CONTEXT_KERNEL,
				   10,
				   11,
				   PERF_CONTEXT_USER,
				   12,
				   PERF_SAMPLE_REGS_ABI_NONE,
				   16,
				   0,
				   0,
				   8 };

	for (size_t size = 8; size <= sizeof(words); size += 8) {
		OP_SCOPED(op_drop_memory) struct perf_event_header *record = malloc(size);
		struct sample sample;

		memcpy(record, words, size);
		record->type = PERF_RECORD_SAMPLE;
		record->size = size;
		assert_int_equal(record_read_sample(record, type, &sample), size == sizeof(words));
		if (size < sizeof(words))
			continue;
		assert_int_equal(sample.tid, 8);
		assert_int_equal(record_time(record), 55);
		assert_int_equal(sample.kernel_chain_len, 2);
		assert_int_equal(sample.user.chain[0], 12);
		assert_int_equal(sample.user.stack_bytes, 8);
	}
}

static bool parse(struct settings *settings, const char *text, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *copy = strdup(text);

	settings_init(settings);
	return daemonrc_parse(settings, copy, "rc", NULL, err);
}

static void a_daemonrc_may_be_written_in_many_ways(OP_UNUSED void **state)
{
	static const char *const files[] = {
		"CALLGRAPH=16\nCHOSEN_EVENTS_0=a:1\nNR_CHOSEN=1\nSEPARATE_CPU=1\nIMAGE_FILTER=/x y\n",
		"\xef\xbb\xbf# mine\r\n callgraph = 0x10 # deep\r\n\r\nchosen_events_0='a:1'\r\n"
		"export SEPARATE_CPU=Yes\r\nIMAGE_FILTER=\"/x y\"",
		"NR_CHOSEN=1\nCHOSEN_EVENTS_1=stale\nCHOSEN_EVENTS_0=a:1\nNOTE_SIZE=0\nCALLGRAPH=020\n"
		"SEPARATE_CPU=1\nVMLINUX=none\nXENIMAGE=none\nIMAGE_FILTER=/x y,\nFUTURE=1\nBUF_SIZE=\n",
	};
	struct op_error err;

	for (size_t i = 0; i < OP_COUNT(files); i++) {
		OP_SCOPED(settings_release) struct settings settings;

		assert_ok(parse(&settings, files[i], &err));
		assert_int_equal(settings.depth, 16);
		assert_true(settings.separate_cpu);
		assert_null(settings.vmlinux);
		assert_int_equal(settings.events.count, 1);
		assert_string_equal(settings.events.items[0], "a:1");
		assert_int_equal(settings.images.count, 1);
		assert_string_equal(settings.images.items[0], "/x y");
	}
}

static void a_bad_line_is_named(OP_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "\nCALLGRAPH=deep", "rc:2: CALLGRAPH must be a whole number" },
		{ "just words", "rc:1: \"just words\" is not of the form KEY=value" },
		{ "KEEP_IMAGES=some", "choose from auto, whole, names, none" },
		{ "CHOSEN_EVENTS_24=x", "from 0 to 23" },
	};
	struct op_error err;

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		OP_SCOPED(settings_release) struct settings settings;

		assert_false(parse(&settings, cases[i][0], &err));
		if (!strstr(err.text, cases[i][1]))
			fail_msg("%s", err.text);
	}
}

static void any_value_is_remembered_exactly(OP_UNUSED void **state)
{
	static const char alphabet[] = " \t\n\r\"'#\\$=,x41\xff";
	uint64_t random = unit_seed();
	struct op_error err;

	for (int round = 0; round < 3000; round++) {
		OP_SCOPED(settings_release) struct settings given, read = { 0 };
		OP_SCOPED(op_buffer_release) struct op_buffer file = { 0 };
		char value[8] = "";

		for (size_t i = 0; i <= round % (sizeof(value) - 1); i++)
			value[i] = alphabet[unit_random(&random) % (sizeof(alphabet) - 1)];
		settings_init(&given);
		assert_ok(settings_set_option(&given, "cgroup", value, NULL, &err));
		daemonrc_format(&given, &file);
		assert_ok(parse(&read, op_buffer_text(&file), &err));
		assert_string_equal(read.cgroup, value);
		assert_int_equal(read.given, given.given);
	}
}

static void a_loss_is_blamed_on_the_ring_only_if_it_was_full(OP_UNUSED void **state)
{
	static const struct {
		uint64_t in_records, in_counters;
		bool was_full;
		struct feed_losses expected;
	} steps[] = {
		{ 0, 3, false, { .skipped = 3 } },
		{ 0, 13, true, { .overflowed = 10 } }, /* The record has yet to come. */
		{ 10, 13, false, { 0 } },
		{ 15, 13, false, { .overflowed = 5 } }, /* The counter has yet to be read. */
		{ 15, 19, false, { .skipped = 1 } },
	};
	struct feed feed = { 0 };

	for (size_t i = 0; i < OP_COUNT(steps); i++) {
		struct feed_losses losses;

		feed.lost_in_records = steps[i].in_records;
		feed.lost_in_counters = steps[i].in_counters;
		feed.was_full = steps[i].was_full;
		losses = feed_take_losses(&feed);
		assert_int_equal(losses.overflowed, steps[i].expected.overflowed);
		assert_int_equal(losses.skipped, steps[i].expected.skipped);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overlapping_mappings_agree_with_a_page_table),
		cmocka_unit_test(a_record_that_wraps_is_put_together),
		cmocka_unit_test(a_sample_is_read_only_if_it_is_whole),
		cmocka_unit_test(a_loss_is_blamed_on_the_ring_only_if_it_was_full),
		cmocka_unit_test(a_daemonrc_may_be_written_in_many_ways),
		cmocka_unit_test(a_bad_line_is_named),
		cmocka_unit_test(any_value_is_remembered_exactly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
