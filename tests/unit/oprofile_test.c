// SPDX-License-Identifier: GPL-2.0-or-later
/* The parsers of OProfile's files. */
#include "libdb/oprofile_file.h"
#include "libdb/oprofile_path.h"
#include "libutil/scoped.h"
#include "tests/unit/unit.h"

#define HEADER_BYTES 72
#define CAPACITY 128
#define NODES_AT (HEADER_BYTES + 32)
#define FILE_BYTES (NODES_AT + 20 * CAPACITY)

static void paths_are_taken_apart(OP_UNUSED void **state)
{
	char text[] = "{root}/a/{dep}/b/{dep}/{anon:[vdso]}/71.0x7f00.0x8f00/{cg}/{kern}/disk/"
		      "L1.MISS.5000.262144.71.all.3";
	struct oprofile_path path;

	assert_true(oprofile_path_parse(text, &path));
	assert_string_equal(path.application.name, "/a/{dep}/b");
	assert_string_equal(path.code.name, "[vdso]");
	assert_int_equal(path.code.tgid, 71);
	assert_int_equal(path.code.start, 0x7f00);
	assert_int_equal(path.code.end, 0x8f00);
	assert_int_equal(path.callee.home, OPROFILE_HOME_KERNEL);
	assert_string_equal(path.callee.name, "/disk");
	assert_string_equal(path.event, "L1.MISS");
	assert_int_equal(path.count, 5000);
	assert_int_equal(path.unit_mask, 262144);
	assert_int_equal(path.context.labels, ODB_LABEL_TGID | ODB_LABEL_CPU);
	assert_int_equal(path.context.cpu, 3);
}

static void other_paths_are_refused(OP_UNUSED void **state)
{
	static const char *const texts[] = {
		"",
		"{root}/a/E.1.0.all.all.all",
		"{root}/a/{dep}/E.1.0.all.all.all",
		"{root}/a/{dep}/{root}/E.1.0.all.all.all",
		"stats/{dep}/{root}/a/E.1.0.all.all.all",
		"{root}/a/{dep}/{root}/a/.1.0.all.all.all",
		"{root}/a/{dep}/{root}/a/E.1.0.all.all",
		"{root}/a/{dep}/{root}/a/E.-1.0.all.all.all",
		"{root}/a/{dep}/{root}/a/E.1.0.4294967296.all.all",
		"{root}/a/{dep}/{anon:anon}/E.1.0.all.all.all",
		"{root}/a/{dep}/{anon:anon}/7.0x10/E.1.0.all.all.all",
	};

	for (size_t i = 0; i < OP_COUNT(texts); i++) {
		OP_SCOPED(op_drop_memory) char *text = strdup(texts[i]);
		struct oprofile_path path;

		if (oprofile_path_parse(text, &path))
			fail_msg("took %s", texts[i]);
	}
}

static void put(uint8_t *file, size_t at, uint64_t value, size_t width)
{
	struct op_buffer out = op_buffer_over(file + at, width);

	op_buffer_add_uint(&out, value, width);
}

static uint64_t get(const struct op_buffer *file, size_t at, size_t width)
{
	struct op_cursor in = op_cursor_over(file->bytes, file->len);

	op_cursor_bytes(&in, at);
	return op_cursor_uint(&in, width);
}

/* Every node is in use, and node N has the count N. */
static void make_file(uint8_t file[static FILE_BYTES], uint64_t *seed)
{
	memset(file, 0, FILE_BYTES);
	put(file, 0, 0x0a454144, 4);
	put(file, 4, OPROFILE_VERSION_1, 4);
	put(file, HEADER_BYTES, CAPACITY, 4);
	put(file, HEADER_BYTES + 4, CAPACITY, 4);
	for (size_t i = 1; i < CAPACITY; i++) {
		put(file, NODES_AT + 16 * i, unit_random(seed), 8);
		put(file, NODES_AT + 16 * i + 8, i, 4);
	}
}

static void a_rewritten_file_has_a_working_hash_table(OP_UNUSED void **state)
{
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };
	uint64_t seed = unit_seed(), n_nodes = 0;
	uint8_t bytes[FILE_BYTES];
	struct oprofile_file file;
	struct oprofile_node node;
	struct op_error err;

	make_file(bytes, &seed);
	assert_ok(oprofile_file_parse(bytes, sizeof(bytes), NULL, &file, &err));
	oprofile_file_rewrite(file, &out);
	assert_int_equal(out.len, FILE_BYTES);
	while (oprofile_file_next(&file, &node)) {
		const uint32_t folded = (uint32_t)node.key ^ (uint32_t)(node.key >> 32);
		const size_t bucket = (folded ^ folded >> 8) % CAPACITY;
		uint64_t index = get(&out, NODES_AT + 16 * CAPACITY + 4 * bucket, 4);

		while (index && get(&out, NODES_AT + 16 * index, 8) != node.key)
			index = get(&out, NODES_AT + 16 * index + 12, 4);
		assert_int_equal(get(&out, NODES_AT + 16 * index + 8, 4), ++n_nodes);
	}
	assert_int_equal(n_nodes, CAPACITY - 1);
}

static void damage_never_leads_outside_a_file(OP_UNUSED void **state)
{
	uint64_t seed = unit_seed();
	uint8_t bytes[FILE_BYTES];
	struct oprofile_file file;
	struct op_error err;

	make_file(bytes, &seed);
	for (size_t len = 0; len < FILE_BYTES; len++)
		assert_false(oprofile_file_parse(bytes, len, NULL, &file, &err));
	put(bytes, 4, 0x14, 4);
	assert_false(oprofile_file_parse(bytes, FILE_BYTES, NULL, &file, &err));
	assert_int_equal(err.code, OP_ERR_VERSION);
	for (int round = 0; round < 5000; round++) {
		make_file(bytes, &seed);
		for (int i = 0; i < 3; i++)
			bytes[unit_random(&seed) % NODES_AT] = (uint8_t)unit_random(&seed);
		if (oprofile_file_parse(bytes, FILE_BYTES, NULL, &file, &err))
			assert_true(file.nodes.at >= bytes && file.nodes.end <= bytes + FILE_BYTES);
	}
}

static bool parse_abi(const char *last_line, struct oprofile_abi *abi, struct op_error *err)
{
	char text[1024];

	snprintf(text, sizeof(text),
		 "sizeof_odb_key_t 8\r\nsizeof_odb_index_t 4\nsizeof_odb_value_t 4\n"
		 "sizeof_odb_node_nr_t 4\nsizeof_odb_descr_t 32\nsizeof_odb_node_t 16\n"
		 "sizeof_struct_opd_header  72\noffsetof_node_key 0\noffsetof_node_value 8\n"
		 "offsetof_node_next 12\noffsetof_descr_size 0\noffsetof_descr_current_size 4\n"
		 "offsetof_header_version 4\noffsetof_header_cpu_type 8\nsizeof_u8 1\n"
		 "offsetof_header_ctr_event 12\noffsetof_header_ctr_um 16\n"
		 "offsetof_header_ctr_count 20\noffsetof_header_is_kernel 24\n"
		 "offsetof_header_cpu_speed 32\noffsetof_header_mtime 40\n"
		 "offsetof_header_cg_to_is_kernel 48\noffsetof_header_anon_start 56\n"
		 "offsetof_header_cg_to_anon_start 64\n%s",
		 last_line);
	return oprofile_abi_parse(text, abi, err);
}

static void abi_files_are_checked(OP_UNUSED void **state)
{
	static const struct {
		const char *line, *complaint;
	} cases[] = {
		{ "", "no little_endian" },
		{ "little_endian", "line 25" },
		{ "little_endian 2", "contradict" },
		{ "little_endian 1\nsizeof_odb_key_t 9", "contradict" },
		{ "little_endian 1\nsizeof_odb_node_t 0", "contradict" },
		{ "little_endian 1\noffsetof_header_mtime 70", "contradict" },
	};
	struct oprofile_abi abi;
	struct op_error err;

	assert_ok(parse_abi("little_endian 1", &abi, &err));
	assert_true(oprofile_abi_is_native(&abi));
	assert_ok(parse_abi("little_endian 0", &abi, &err));
	assert_false(oprofile_abi_is_native(&abi));
	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		assert_false(parse_abi(cases[i].line, &abi, &err));
		assert_non_null(strstr(err.text, cases[i].complaint));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_taken_apart),
		cmocka_unit_test(other_paths_are_refused),
		cmocka_unit_test(a_rewritten_file_has_a_working_hash_table),
		cmocka_unit_test(damage_never_leads_outside_a_file),
		cmocka_unit_test(abi_files_are_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
