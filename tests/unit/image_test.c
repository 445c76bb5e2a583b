// SPDX-License-Identifier: GPL-2.0-or-later
/* libimage's parts that need no peer, and its conduct on damaged files. See also image.bats. */
#include "tests/unit/unit.h"

#include <elf.h>

#include "libimage/elf_headers.h"
#include "libimage/identity.h"
#include "libimage/image.h"
#include "libimage/keep.h"
#include "libimage/spans.h"
#include "libutil/draft.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MUTANTS 400

static void spans_match_a_linear_search(OP_UNUSED void **state)
{
	uint64_t seed = unit_seed();

	for (unsigned round = 0; round < 40; round++) {
		OP_SCOPED(spans_release) struct spans spans = { 0 };
		const unsigned shift = unit_random(&seed) % 52;
		const size_t count = unit_random(&seed) % 200;
		struct span model[200];

		for (uint32_t i = 0; i < count; i++) {
			model[i].start = unit_random(&seed) % 1000 << shift;
			model[i].end =
				model[i].start + (unit_random(&seed) % (i % 9 ? 9 : 300) << shift);
			assert_true(spans_add(&spans, model[i].start, model[i].end, i));
		}
		assert_true(spans_seal(&spans));
		for (uint64_t step = 0; step < 1300; step++) {
			const uint64_t address = step << shift;
			const struct span *lowest = spans_lowest(&spans, address);
			const struct span *highest = spans_highest(&spans, address);
			int first = -1, last = -1;

			for (int i = 0; i < (int)count; i++) {
				if (address >= model[i].start && address < model[i].end) {
					first = first < 0 ? i : first;
					last = i;
				}
			}
			assert_int_equal(lowest ? (int)lowest->value : -1, first);
			assert_int_equal(highest ? (int)highest->value : -1, last);
		}
	}
}

static void names_are_demangled(OP_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "main", NULL },
		{ "i", NULL },
		{ "_Zbroken", NULL },
		{ "_ZN2ns3fooEPKci", "ns::foo(char const*, int)" },
		{ "_Z3fooi.cold", "foo(int) [clone .cold]" },
		{ "_Znwm@plt", "operator new(unsigned long)@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN3app9$LT$T$GT$3run17h0123456789abcdefE.llvm.123", "app::<T>::run" },
		{ "_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example" },
	};

	for (size_t i = 0; i < OP_COUNT(rows); i++) {
		OP_SCOPED(op_drop_memory) char *name = image_demangle(rows[i][0]);

		assert_string_equal(name ? name : "(none)", rows[i][1] ? rows[i][1] : "(none)");
	}
}

static void long_names_are_demangled_and_huge_ones_left_alone(OP_UNUSED void **state)
{
	OP_SCOPED(op_buffer_release) struct op_buffer mangled = { 0 };
	OP_SCOPED(op_drop_memory) char *name = NULL;

	op_buffer_printf(&mangled, "_Z5000f%04999dv", 0);
	name = image_demangle(op_buffer_text(&mangled));
	assert_int_equal(name ? strlen(name) : 0, 5000 + strlen("()"));
	/* Each argument is a pair of the one before. */
	mangled.len = 0;
	op_buffer_add_text(&mangled, "_Z1f1AIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		op_buffer_printf(&mangled, "S_IS%c_S%c_E", *digit, *digit);
	assert_null(image_demangle(op_buffer_text(&mangled)));
}

static void build_ids_are_found_among_other_notes(OP_UNUSED void **state)
{
	const uint32_t gnu = 0x554e47;
	uint32_t notes[] = { 6, 1, NT_GNU_BUILD_ID, 'L', 0,	    9,
			     4, 4, NT_GNU_BUILD_ID, gnu, 0x04030201 };
	char text[OP_ID_TEXT_BYTES];
	struct op_id id;

	assert_true(image_id_from_notes(notes, sizeof(notes), &id));
	assert_string_equal(op_id_format(&id, text), "01020304");
	for (size_t len = 0; len < sizeof(notes); len++)
		assert_false(image_id_from_notes(notes, len, &id));
	notes[OP_COUNT(notes) - 1] = 0;
	assert_false(image_id_from_notes(notes, sizeof(notes), &id));
}

static void paths_stay_in_their_root(void **state)
{
	static const char *const links[][2] = {
		{ "/a/file", "root/absolute" },
		{ "../../../a", "root/a/up" },
		{ "loop", "root/loop" },
		{ "../outside", "root/escape" },
	};
	static const char *const rows[][2] = {
		{ "/a/file", "/a/file" },
		{ "a//./file", "/a/file" },
		{ "/../../a/file", "/a/file" },
		{ "/absolute", "/a/file" },
		{ "/a/up/up/file", "/a/file" },
		{ "/loop", NULL },
		{ "/escape", NULL },
		{ "/../outside", NULL },
		{ "/a/file/x", NULL },
	};
	OP_SCOPED(op_drop_memory) char *root = op_path_join(*state, "root");
	struct op_error err;

	assert_ok(op_make_dirs("root/a", 0700, &err));
	assert_ok(op_write_file(AT_FDCWD, "root/a/file", 0600, "", 0, &err));
	assert_ok(op_write_file(AT_FDCWD, "outside", 0600, "", 0, &err));
	for (size_t i = 0; i < OP_COUNT(links); i++)
		assert_int_equal(symlink(links[i][0], links[i][1]), 0);
	for (size_t i = 0; i < OP_COUNT(rows); i++) {
		OP_SCOPED(op_drop_memory) char *path = op_path_in_root(root, rows[i][0]);

		assert_string_equal(path ? path + strlen(root) : "-",
				    rows[i][1] ? rows[i][1] : "-");
	}
}

struct opened {
	struct op_strings kept_dirs;
	struct op_notices notices;
	unsigned warnings;
	struct image_finder *finder;
	struct image *image;
};

static void count_warning(void *context, enum op_notice_level level, OP_UNUSED const char *text)
{
	((struct opened *)context)->warnings += level == OP_NOTICE_WARNING;
}

/* Kept files are in the current directory. */
static void open_image(struct opened *opened, struct image_request request)
{
	const struct image_search search = { .kept_dirs = &opened->kept_dirs,
					     .notices = &opened->notices };
	struct op_error err;

	*opened = (struct opened){ .notices = { count_warning, opened } };
	assert_true(op_strings_add(&opened->kept_dirs, "."));
	assert_ok(image_finder_create(&search, &opened->finder, &err));
	assert_ok(image_open(opened->finder, &request, &opened->image, &err));
}

static void close_image(struct opened *opened)
{
	image_close(opened->image);
	image_finder_destroy(opened->finder);
	op_strings_release(&opened->kept_dirs);
}

static const char *name_at(struct opened *opened, uint64_t offset)
{
	struct image_symbol symbol;

	return image_symbol_at(opened->image, image_address(opened->image, offset), &symbol)
		       ? symbol.name
		       : "-";
}

static void kernel_symbols_are_kept_and_a_cut_file_is_refused(OP_UNUSED void **state)
{
	static const struct image_kernel_symbol symbols[] = {
		{ "_stext", 0, 16, 'T' },     { "startup", 0, 16, 't' },
		{ "__memcpy", 16, 8, 'T' },   { "memcpy", 16, 8, 'W' },
		{ "local_copy", 16, 8, 't' }, { "far", 1ULL << 33, 4, 't' },
	};
	const struct op_binary binary = { .id = { OP_ID_BUILD, 1, { 0xab } } };
	const struct image_request request = { IMAGE_KERNEL, "vmlinux", .binary = &binary };
	OP_SCOPED(op_drop_fd) int fd = open("ab" IMAGE_KEPT_SYMBOLS, O_WRONLY | O_CREAT, 0600);
	struct opened opened;
	struct op_error err;

	assert_ok(image_keep_symbols(symbols, OP_COUNT(symbols), fd, &err));
	open_image(&opened, request);
	assert_string_equal(name_at(&opened, 15), "startup");
	assert_string_equal(name_at(&opened, 16), "memcpy");
	assert_string_equal(name_at(&opened, 24), "-");
	assert_string_equal(name_at(&opened, (1ULL << 33) + 3), "far");
	assert_int_equal(opened.warnings, 0);
	close_image(&opened);
	for (off_t len = lseek(fd, 0, SEEK_END); len--;) {
		assert_int_equal(ftruncate(fd, len), 0);
		open_image(&opened, request);
		assert_string_equal(name_at(&opened, 16), "-");
		assert_int_equal(opened.warnings, 1);
		close_image(&opened);
	}
}

/* Asks all that can be asked of the file "victim", and returns how many answers it gave. */
static size_t exercise(const struct op_binary *binary)
{
	OP_SCOPED(op_drop_fd) int fd = open("victim", O_RDONLY), out = creat("out", 0600);
	const uint64_t start = binary->loads[0].offset;
	const struct image_file *files;
	struct op_binary identified;
	struct opened opened;
	struct op_error err;
	size_t answers = 0, count;

	answers += image_identify(fd, &identified, &err) + image_keep_names(fd, out, &err);
	open_image(&opened, (struct image_request){ IMAGE_FILE, "victim", .binary = binary });
	for (uint64_t offset = start; offset < start + binary->loads[0].bytes; offset += 5) {
		const uint64_t address = image_address(opened.image, offset);
		const char *name = name_at(&opened, offset);
		struct image_location locations[2];
		char code[8];

		free(name ? image_demangle(name) : NULL);
		count = image_locations_at(opened.image, address, locations, OP_COUNT(locations));
		assert_true(!count || !locations[count - 1].function);
		answers += count > 1 && strlen(locations[0].function);
		answers += image_read_code(opened.image, address, code, sizeof(code));
	}
	assert_ok(image_files(opened.image, &files, &count, &err));
	close_image(&opened);
	return answers;
}

/* Aims at the headers and at single sections, which a choice among all bytes would seldom hit. */
static void mutate(struct op_buffer *bytes, const struct elf_headers *headers, uint64_t *seed)
{
	const Elf64_Shdr *section = &headers->sections[unit_random(seed) % headers->n_sections];
	uint64_t start = section->sh_offset, len = section->sh_size;

	if (!len || section->sh_type == SHT_NOBITS || unit_random(seed) % 4 == 0) {
		start = unit_random(seed) % 4 ? headers->file.e_shoff : 0;
		len = start ? bytes->len - start : 512;
	}
	for (uint64_t left = 1 + unit_random(seed) % 6; left; left--) {
		const uint64_t value = unit_random(seed);

		bytes->bytes[start + unit_random(seed) % len] =
			value % 3 ? value >> 8 : -(value & 1);
	}
	if (unit_random(seed) % 50 == 0)
		bytes->len = unit_random(seed) % bytes->len;
}

static void damage_repeatedly(const char *path, const struct op_binary *binary, uint64_t *seed)
{
	OP_SCOPED(op_buffer_release) struct op_buffer good = { 0 }, bad = { 0 };
	OP_SCOPED(elf_headers_release) struct elf_headers headers = { 0 };
	OP_SCOPED(op_drop_fd) int fd = open(path, O_RDWR);
	const size_t answers = exercise(binary);
	unsigned harmed = 0;
	struct op_error err;

	assert_ok(elf_headers_read(fd, &headers, &err));
	assert_ok(elf_headers_read_sections(fd, &headers, &err));
	assert_ok(op_read_file(AT_FDCWD, path, OP_GIB, &good, &err));
	for (unsigned i = 0; i < MUTANTS; i++) {
		bad.len = 0;
		op_buffer_add(&bad, good.bytes, good.len);
		mutate(&bad, &headers, seed);
		assert_int_equal(pwrite(fd, bad.bytes, bad.len, 0), bad.len);
		assert_int_equal(ftruncate(fd, (off_t)bad.len), 0);
		harmed += exercise(binary) != answers;
	}
	assert_in_range(harmed, 1, MUTANTS - 1);
}

static void damaged_files_do_no_harm(OP_UNUSED void **state)
{
	static const char source[] =
		"int puts(const char *);\n"
		"static inline int inner(int n) { while (n-- > 7) puts(\"x\"); return n; }\n"
		"static inline int outer(int n) { return n > 3 ? inner(n) + inner(n * n) : 0; }\n"
		"int main(int argc, char **argv) { return outer(argc); }\n";
	static const char *const rows[][2] = {
		{ "cc -O2 -gdwarf-5 -o victim a.c", "victim" },
		{ "cc -O2 -gdwarf-4 -o victim a.c", "victim" },
		{ "cc -O2 -g -gz -o victim a.c", "victim" },
		{ "cc -O2 -s -o victim a.c", "victim" },
		{ "cc -O2 -g -gsplit-dwarf -c a.c && cc -o victim a.o", "a.dwo" },
	};
	uint64_t seed = unit_seed();
	struct op_error err;

	assert_ok(op_write_file(AT_FDCWD, "a.c", 0600, source, strlen(source), &err));
	for (size_t i = 0; i < OP_COUNT(rows); i++) {
		OP_SCOPED(op_drop_fd) int fd = system(rows[i][0]) ? -1 : open("victim", O_RDONLY);
		struct op_binary binary;

		assert_ok(image_identify(fd, &binary, &err));
		/* Without an ID, damage to the ID does not end the trial early. */
		binary.id = (struct op_id){ 0 };
		damage_repeatedly(rows[i][1], &binary, &seed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_match_a_linear_search),
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(long_names_are_demangled_and_huge_ones_left_alone),
		cmocka_unit_test(build_ids_are_found_among_other_notes),
		unit_scratch_test(paths_stay_in_their_root),
		unit_scratch_test(kernel_symbols_are_kept_and_a_cut_file_is_refused),
		unit_scratch_test(damaged_files_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
