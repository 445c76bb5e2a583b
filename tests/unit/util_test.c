// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include "libutil/cpus.h"
#include "libutil/cursor.h"
#include "libutil/draft.h"
#include "libutil/map.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/sort.h"
#include "libutil/text.h"
#include "libutil/times.h"

static bool is_odd(uintptr_t value, void *calls)
{
	++*(size_t *)calls;
	return value & 1;
}

static void map_agrees_with_an_array(OP_UNUSED void **state)
{
	OP_SCOPED(op_map_release) struct op_map map = { 0 };
	uint64_t random = unit_seed();
	bool present[2000] = { 0 };
	size_t calls = 0, before;

	for (int step = 0; step < 100000; step++) {
		size_t key = unit_random(&random) % OP_COUNT(present);

		assert_int_equal(op_map_get(&map, key), present[key] ? key + 1 : 0);
		if (present[key])
			op_map_remove(&map, key, key + 1);
		else
			assert_true(op_map_add(&map, key, key + 1));
		present[key] = !present[key];
	}
	before = map.count;
	op_map_sweep(&map, is_odd, &calls);
	assert_int_equal(calls, before);
	for (size_t key = 0; key < OP_COUNT(present); key++)
		assert_int_equal(op_map_get(&map, key), present[key] && key % 2 ? key + 1 : 0);
}

static void keys_of_any_count_are_sorted(OP_UNUSED void **state)
{
	uint64_t random = unit_seed();

	for (size_t count = 0; count <= 70; count++) {
		struct op_sort_key keys[2 * 70];
		const struct op_sort_key *sorted;
		uint64_t highs[70];

		for (size_t i = 0; i < count; i++) {
			highs[i] = unit_random(&random) % 8 << 61;
			keys[i] = (struct op_sort_key){ highs[i], count - 1 - i };
		}
		sorted = op_sort_keys(keys, count);
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(sorted[i].high, highs[count - 1 - sorted[i].low]);
			assert_true(!i || sorted[i - 1].high < sorted[i].high ||
				    (sorted[i - 1].high == sorted[i].high &&
				     sorted[i - 1].low < sorted[i].low));
		}
	}
}

static void numbers_survive_a_buffer_and_a_cursor(OP_UNUSED void **state)
{
	static const int64_t values[] = { 0, 1, -1, 63, 64, -64, -65, 128, INT64_MAX, INT64_MIN };
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };
	struct op_cursor in;

	for (size_t i = 0; i < OP_COUNT(values); i++) {
		op_buffer_add_uleb(&out, values[i]);
		op_buffer_add_sleb(&out, values[i]);
	}
	in = op_cursor_over(out.bytes, out.len);
	for (size_t i = 0; i < OP_COUNT(values); i++) {
		assert_int_equal(op_cursor_uleb(&in), values[i]);
		assert_int_equal(op_cursor_sleb(&in), values[i]);
	}
	assert_false(in.failed);
	assert_int_equal(op_cursor_u8(&in), 0);
	assert_true(in.failed);
}

static void crc_has_the_standard_check_value(OP_UNUSED void **state)
{
	assert_int_equal(op_crc32(op_crc32(0, "1234", 4), "56789", 5), 0xcbf43926);
}

static void typed_numbers_and_sizes(OP_UNUSED void **state)
{
	static const struct {
		const char *text;
		bool is_size, ok;
		uint64_t value;
	} cases[] = {
		{ " 12 ", false, true, 12 },	   { "0x1F", false, true, 31 },
		{ "010", false, true, 8 },	   { "-1", false, false, 0 },
		{ "", false, false, 0 },	   { "1001", false, false, 0 },
		{ "512k", true, true, 512 << 10 }, { "1.5 GiB", true, true, 3U << 29 },
		{ "M", true, false, 0 },	   { "4 pages", true, false, 0 },
	};
	struct op_error err;

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		uint64_t value = 0;
		bool ok = cases[i].is_size
				  ? op_parse_bytes("it", cases[i].text, &value, &err)
				  : op_parse_number("it", cases[i].text, 0, 1000, &value, &err);

		assert_int_equal(ok, cases[i].ok);
		assert_int_equal(value, cases[i].value);
	}
}

static void durations_have_units(OP_UNUSED void **state)
{
	static const struct {
		const char *typed, *shown;
	} cases[] = {
		{ "0", "0ns" },		{ "999ns", "999ns" },	  { " 1.5 US ", "1.500us" },
		{ "10ms", "10.000ms" }, { "0.25s", "250.000ms" }, { "2h", "7200.000s" },
		{ "5", NULL },		{ "ms", NULL },		  { "-1s", NULL },
		{ "1s 2", NULL },	{ "9999999999d", NULL },
	};
	struct op_error err;
	char text[24];
	uint64_t ns;

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_int_equal(op_parse_duration("it", cases[i].typed, &ns, &err),
				 !!cases[i].shown);
		if (cases[i].shown)
			assert_string_equal(op_format_duration(ns, text), cases[i].shown);
	}
}

static void cpu_lists_may_have_gaps(OP_UNUSED void **state)
{
	struct op_error err;
	struct op_cpus cpus;

	assert_ok(op_cpus_parse("0, 2-3,130\n", &cpus, &err));
	assert_int_equal(op_cpus_count(&cpus), 4);
	assert_int_equal(op_cpus_next(&cpus, 0), 2);
	assert_int_equal(op_cpus_next(&cpus, 3), 130);
	assert_int_equal(op_cpus_next(&cpus, 130), -1);
	assert_false(op_cpus_parse("3-1", &cpus, &err));
	assert_false(op_cpus_parse("0-99999999", &cpus, &err));
}

static void typed_files_may_be_untidy(OP_UNUSED void **state)
{
	static const char utf8[] = "\xef\xbb\xbf# note\r\n\r\n  a\xc3\xa9 \r\nb";
	static const char utf16[] = "\xff\xfe#\0\n\0\n\0a\0\xe9\0\r\0b\0";
	const struct {
		const char *bytes;
		size_t len;
	} files[] = { { utf8, sizeof(utf8) - 1 }, { utf16, sizeof(utf16) - 1 } };
	struct op_error err;

	for (size_t i = 0; i < OP_COUNT(files); i++) {
		OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
		struct op_lines lines = { 0 };

		assert_ok(op_write_file(AT_FDCWD, "f", 0600, files[i].bytes, files[i].len, &err));
		assert_ok(op_read_typed_file("f", 100, &text, &err));
		lines.at = (char *)text.bytes;
		assert_string_equal(op_lines_next(&lines), "a\xc3\xa9");
		assert_int_equal(lines.number, 3);
		assert_string_equal(op_lines_next(&lines), "b");
		assert_null(op_lines_next(&lines));
	}
}

static void lists_and_names_stay_text(OP_UNUSED void **state)
{
	static const char *const words[] = { "session", "image", "tgid" };
	OP_SCOPED(op_strings_release) struct op_strings list = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };

	assert_true(op_strings_split(&list, "a\\,b, c,,"));
	assert_int_equal(list.count, 2);
	op_strings_join(&list, &out);
	op_add_printable(&out, "\033[0m\n\xc2\x9b");
	assert_string_equal(op_buffer_text(&out), "a\\,b,c\\x1b[0m\\n\\xc2\\x9b");
	assert_string_equal(op_nearest_word("IMGAE", words, 3), "image");
	assert_null(op_nearest_word("elephant", words, 3));
}

static void commas_within_names_separate_nothing(OP_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "f(int, char),g", "f(int\\, char),g" },
		{ "map<a, pair<b, c> >::at,g", "map<a\\, pair<b\\, c> >::at,g" },
		{ "operator<,operator>", "operator<,operator>" },
		{ "operator<<(a, b),p::operator->,g", "operator<<(a\\, b),p::operator->,g" },
		{ "operator< <a, b>,g", "operator< <a\\, b>,g" },
		{ "an_operator<a, b_operator>,g", "an_operator<a\\, b_operator>,g" },
		{ "vector<*,map<*,g", "vector<*,map<*,g" },
		{ "a\\,b,c", "a\\,b,c" },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		OP_SCOPED(op_strings_release) struct op_strings list = { 0 };
		OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };

		assert_true(op_strings_split_names(&list, cases[i][0]));
		op_strings_join(&list, &out);
		assert_string_equal(op_buffer_text(&out), cases[i][1]);
	}
}

static void only_regular_files_are_opened(void **state)
{
	OP_SCOPED(op_drop_memory) char *dir = realpath(*state, NULL);
	OP_SCOPED(op_drop_memory) char *expected = op_path_join(dir, "not/there");
	OP_SCOPED(op_drop_memory) char *absolute = op_absolute_path("./not/there/");

	assert_string_equal(absolute, expected);
	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_int_equal(op_open_regular(AT_FDCWD, "fifo", 0, NULL), -1);
	assert_int_equal(errno, EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(keys_of_any_count_are_sorted),
		cmocka_unit_test(numbers_survive_a_buffer_and_a_cursor),
		cmocka_unit_test(crc_has_the_standard_check_value),
		cmocka_unit_test(typed_numbers_and_sizes),
		cmocka_unit_test(durations_have_units),
		cmocka_unit_test(cpu_lists_may_have_gaps),
		unit_scratch_test(typed_files_may_be_untidy),
		cmocka_unit_test(lists_and_names_stay_text),
		cmocka_unit_test(commas_within_names_separate_nothing),
		unit_scratch_test(only_regular_files_are_opened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
