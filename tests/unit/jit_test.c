// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/unit.h"

#include <sys/mman.h>

#include "daemon/jit_sites.h"
#include "jit/object.h"
#include "jit/v8.h"
#include "libimage/elf_file.h"
#include "libutil/scoped.h"

static uint64_t resolve_slowly(const struct jit_span *spans, size_t count, struct jit_query query)
{
	const struct jit_span *before = NULL, *after = NULL;

	for (const struct jit_span *span = spans; span < spans + count; span++) {
		if (query.address - span->address >= span->size)
			continue;
		if (span->born_ns <= query.time_ns)
			before = span;
		else if (!after && span->born_ns - query.time_ns <= JIT_LATE_NS)
			after = span;
	}
	before = before && query.time_ns < before->died_ns ? before : after;
	return before ? before->placed + query.address - before->address : 0;
}

static void test_spans_agree_with_a_plain_search(OP_UNUSED void **state)
{
	struct jit_span spans[300];
	struct jit_query queries[1001];
	uint64_t seed = unit_seed(), now_ns = 0;

	for (size_t i = 0; i < OP_COUNT(spans); i++) {
		now_ns += unit_random(&seed) % 3 * OP_NS_PER_S / 10;
		spans[i] = (struct jit_span){ .address = unit_random(&seed) % 1000,
					      .placed = (i + 1) * 1000,
					      .born_ns = now_ns,
					      .died_ns = i % 3 ? JIT_NEVER : now_ns + OP_NS_PER_S,
					      .size = 1 + unit_random(&seed) % 100 };
	}
	for (size_t i = 0; i < OP_COUNT(queries); i++)
		queries[i] = (struct jit_query){ unit_random(&seed) % 1200,
						 unit_random(&seed) % 350 * OP_NS_PER_S / 10, 0 };
	assert_true(jit_spans_resolve(spans, OP_COUNT(spans), queries, OP_COUNT(queries)));
	for (size_t i = 0; i < OP_COUNT(queries); i++)
		assert_int_equal(queries[i].placed,
				 resolve_slowly(spans, OP_COUNT(spans), queries[i]));
}

static void test_a_site_changes_only_with_its_code(OP_UNUSED void **state)
{
	OP_SCOPED(jit_sites_release) struct jit_sites sites = { 0 };

	assert_int_equal(jit_sites_detail(&sites, 0x1000, 100), 100);
	assert_false(jit_sites_change(&sites, 0x1020, 0x100, 150));
	assert_int_equal(jit_sites_detail(&sites, 0x1001, 900), 100);
	assert_true(jit_sites_change(&sites, 0xff0, 0x11, 500));
	assert_int_equal(jit_sites_detail(&sites, 0x1000, 499), 100);
	assert_int_equal(jit_sites_detail(&sites, 0x1000, 900), 500);
	/* A sample and a change that come late. */
	assert_int_equal(jit_sites_detail(&sites, 0x1000, 40), 40);
	assert_true(jit_sites_change(&sites, 0x1000, 1, 60));
	assert_int_equal(jit_sites_detail(&sites, 0x1000, 70), 60);
	assert_int_equal(jit_sites_detail(&sites, 0x1000, 900), 500);
}

static void test_map_lines(OP_UNUSED void **state)
{
	static const char text[] = "\xef\xbb\xbf"
				   "1000 10 plain\n"
				   "0x2000\t0X2A   with spaces (int) \r\n"
				   "\n"
				   "3000 0 empty\n"
				   "4000 10\n"
				   "nonsense\n"
				   "123456789abcdef01 10 too long\n"
				   "5000 10 cut sho";
	OP_SCOPED(jit_timeline_release) struct jit_timeline timeline = { 0 };
	struct jit_dump dump = { .bytes = (const uint8_t *)text, .len = sizeof(text) - 1 };
	struct op_error err;

	assert_ok(jit_timeline_add(&timeline, &dump, &err));
	assert_int_equal(timeline.n_codes, 2);
	assert_int_equal(timeline.codes[0].address, 0x1000);
	assert_int_equal(timeline.codes[1].size, 0x2a);
	assert_string_equal(timeline.texts.bytes + timeline.codes[1].name, "with spaces (int)");
}

static void test_v8_names_are_mended(OP_UNUSED void **state)
{
	OP_SCOPED(v8_scripts_release) struct v8_scripts scripts = { 0 };
	static const char other[] = "\xdc*\4\0\0\0\0\0\xfcZ\xcb\xfdX\xac\xdc\xc2/other.js";
	static const char own[] = "\xdc*\4\0\0\0\0\0\xfcZ\xcb\xfdX\xac\xdc\xc2pp/a b.mjs";
	static const char unknown[] = "\xdc*\4\0\0\0\0\0\xfcZ\xcb\xfdX\xac\xdc\xc2/never.js";

	assert_true(v8_scripts_note(&scripts, "JS:^get x /home/someone/ab/other.js:1:2"));
	assert_true(v8_scripts_note(&scripts, "JS:*f file:///srv/my/app/a b.mjs:30:15"));
	assert_string_equal(v8_scripts_mend(&scripts, own, sizeof(own) - 1), "/srv/my/app/a b.mjs");
	assert_string_equal(v8_scripts_mend(&scripts, other, sizeof(other) - 1),
			    "/home/someone/ab/other.js");
	assert_string_equal(v8_scripts_mend(&scripts, unknown, sizeof(unknown) - 1), "");
	assert_string_equal(v8_scripts_mend(&scripts, "node:path", 9), "node:path");
}

static const char *place_v8_line(struct v8_scripts *scripts, const char *function, uint32_t line,
				 uint32_t column)
{
	const char *path = "/app.js";

	assert_true(v8_scripts_note(scripts, function));
	assert_true(v8_scripts_place(scripts, line, column, &path));
	return path;
}

static void test_v8_inlined_lines_get_their_own_file(OP_UNUSED void **state)
{
	OP_SCOPED(v8_scripts_release) struct v8_scripts scripts = { 0 };
	static const struct {
		uint32_t line, column;
		const char *path;
	} cases[] = { { 2, 15, "/app.js" }, { 4, 7, "/app.js" }, { 2, 16, "/lib.js" },
		      { 1, 27, "/lib.js" }, { 8, 3, "" },	 { 9, 9, "" } };
	const char *lagging = "/lib.js";

	place_v8_line(&scripts, "JS:^mix file:///lib.js:1:27", 2, 16);
	place_v8_line(&scripts, "JS:^one /lib.js:7:1", 8, 3);
	place_v8_line(&scripts, "JS:^two /other.js:7:1", 8, 3);
	place_v8_line(&scripts, "JS:^heavy /app.js:2:15", 4, 7);
	for (size_t i = 0; i < OP_COUNT(cases); i++)
		assert_string_equal(place_v8_line(&scripts, "JS:*heavy /app.js:2:15", cases[i].line,
						  cases[i].column),
				    cases[i].path);
	assert_string_equal(place_v8_line(&scripts, "JS:*unseen /app.js:1:1", 2, 16), "/app.js");

	assert_string_equal(place_v8_line(&scripts, "JS:o*heavy /app.js:2:15", 2, 16), "/lib.js");
	assert_string_equal(place_v8_line(&scripts, "JS:+'heavy /app.js:2:15", 2, 16), "/lib.js");
	assert_true(v8_scripts_place(&scripts, 4, 7, &lagging));
	assert_string_equal(lagging, "/app.js");
}

static void add_words(struct op_buffer *out, const uint64_t *words, size_t count)
{
	op_buffer_add(out, words, count * sizeof(*words));
}

#define ADD(out, ...)                                                                              \
	add_words(out, (uint64_t[]){ __VA_ARGS__ }, OP_COUNT(((uint64_t[]){ __VA_ARGS__ })))
#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))

/* Three functions of 8 bytes with a line each, at one address, in either binary format. */
static void build_dump(struct op_buffer *out, bool is_agent)
{
	if (is_agent)
		ADD(out, PAIR(0x4f74496a, 1), 40, 0, 0, 'x');
	else
		ADD(out, PAIR(0x4a695444, 1), PAIR(40, EM_X86_64), 0, 0, 0);
	for (uint64_t i = 1; i <= 3; i++) {
		if (is_agent) {
			ADD(out, PAIR(0, 56), i, 0x1000, 0x9000, 8, 0x64636261616161 + i, i);
			ADD(out, PAIR(3, 48), i, 0x9000, 1, 0x1004, PAIR(i, 's'));
		} else {
			ADD(out, PAIR(2, 56), i, 0x1000, 1, 0x1004, i, 's');
			ADD(out, PAIR(0, 72), i, 0, 0x1000, 0x1000, 8, i, 0x64636261616161 + i, i);
		}
	}
}

/* Whatever the bytes, what they give can be written, and is ELF. Returns how many functions. */
static size_t convert(const struct op_buffer *bytes, size_t len, size_t *n_lines)
{
	OP_SCOPED(jit_timeline_release) struct jit_timeline timeline = { 0 };
	OP_SCOPED(op_drop_memory) uint8_t *exact = malloc(len + !len);
	OP_SCOPED(op_drop_fd) int fd = memfd_create("object", 0);
	OP_SCOPED(elf_file_drop) struct elf_file *file = NULL;
	OP_SCOPED(op_buffer_release) struct op_buffer object = { 0 };
	struct jit_dump dump = { .clock.latest_ns = INT64_MAX, .bytes = exact, .len = len };
	struct op_error err;
	off_t size;

	memcpy(exact, bytes->bytes, len);
	if (!jit_timeline_add(&timeline, &dump, &err))
		assert_true(err.code == OP_ERR_CORRUPT || err.code == OP_ERR_VERSION);
	assert_ok(jit_object_write(&timeline, &(struct jit_object_options){ .max_bytes = OP_MIB },
				   fd, &err));
	size = lseek(fd, 0, SEEK_END);
	assert_true(op_read_at(fd, op_buffer_extend(&object, size), size, 0));
	assert_ok(elf_file_open_bytes(op_cursor_over(object.bytes, size), &file, &err));
	*n_lines = timeline.n_lines;
	return timeline.n_codes;
}

static void test_cut_and_damaged_dumps(OP_UNUSED void **state)
{
	uint64_t seed = unit_seed();

	for (int is_agent = 0; is_agent < 2; is_agent++) {
		OP_SCOPED(op_buffer_release) struct op_buffer bytes = { 0 };
		size_t each = is_agent ? 104 : 128, first = is_agent ? 96 : 168, n_lines;

		build_dump(&bytes, is_agent);
		for (size_t len = 0; len <= bytes.len; len++)
			assert_int_equal(convert(&bytes, len, &n_lines),
					 len < first ? 0 : 1 + (len - first) / each);
		assert_int_equal(n_lines, 3);
		for (int round = 0; round < 1000; round++) {
			bytes.len = 0;
			build_dump(&bytes, is_agent);
			for (int i = 0; i < 3; i++)
				bytes.bytes[unit_random(&seed) % bytes.len] = unit_random(&seed);
			convert(&bytes, bytes.len, &n_lines);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_spans_agree_with_a_plain_search),
		cmocka_unit_test(test_a_site_changes_only_with_its_code),
		cmocka_unit_test(test_map_lines),
		cmocka_unit_test(test_v8_names_are_mended),
		cmocka_unit_test(test_v8_inlined_lines_get_their_own_file),
		cmocka_unit_test(test_cut_and_damaged_dumps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
