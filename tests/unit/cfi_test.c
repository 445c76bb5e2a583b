// SPDX-License-Identifier: GPL-2.0-or-later
/* Our reader of call frame information, against libdw's and against known answers. */
#include "tests/unit/unit.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <glob.h>

#include "libimage/cfi.h"
#include "libimage/identity.h"
#include "libimage/unwind.h"

static void compare_cfa(const struct cfi_rule *ours, Dwarf_Frame *frame)
{
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	if (ours->kind == CFI_IS_EXPRESSION) {
		assert_int_equal(ops[0].atom, ours->expression[0]);
		assert_in_range(ops[count - 1].offset, 0, ours->expression_bytes - 1);
		return;
	}
	assert_int_equal(ours->kind, CFI_IS_REGISTER);
	assert_int_equal(count, 1);
	assert_int_equal(ops[0].atom, DW_OP_bregx);
	assert_int_equal(ops[0].number, ours->number);
	assert_int_equal(ops[0].number2, (int64_t)ours->offset);
}

static void compare_register(const struct cfi_rule *ours, Dwarf_Frame *frame, int number)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, storage, &ops, &count), 0);
	switch (ours->kind) {
	case CFI_SAME:
		/* libdw fills in the ABI's defaults, of which one makes sp the CFA. */
		assert_true(!count || (count == 2 && ops[1].atom == DW_OP_stack_value));
		break;
	case CFI_UNDEFINED:
		assert_true(!count && ops == storage);
		break;
	case CFI_AT_OFFSET:
	case CFI_IS_OFFSET:
		assert_int_equal(count, 1 + (ours->offset != 0) + (ours->kind == CFI_IS_OFFSET));
		assert_int_equal(ops[0].atom, DW_OP_call_frame_cfa);
		assert_int_equal(ours->offset ? ops[1].number : 0, (int64_t)ours->offset);
		break;
	case CFI_IS_REGISTER:
		assert_int_equal(ops[0].atom, DW_OP_regx);
		assert_int_equal(OP_MIN(ops[0].number, CFI_REGISTERS), ours->number);
		break;
	default:
		assert_int_equal(ops[1].atom, ours->expression[0]);
		assert_int_equal(ops[count - 1].atom == DW_OP_stack_value,
				 ours->kind == CFI_IS_EXPRESSION);
	}
}

/* Goes through the rows from the last to the first, at both ends of each. */
static size_t compare_function(Dwarf_CFI *theirs, const struct cfi_cie *cie,
			       const struct cfi_fde *fde)
{
	size_t n_compared = 0;

	for (uint64_t address = fde->start + fde->size - 1; address >= fde->start; n_compared++) {
		Dwarf_Frame *frame;
		struct cfi_row row;
		bool is_signal_frame;
		Dwarf_Addr end;

		assert_true(cfi_find_row(cie, fde, address, &row));
		/* It refuses some hand-written functions. */
		if (dwarf_cfi_addrframe(theirs, address, &frame))
			break;
		assert_int_equal(dwarf_frame_info(frame, NULL, &end, &is_signal_frame),
				 row.return_register);
		assert_int_equal(OP_MIN(end, fde->start + fde->size), row.end);
		assert_int_equal(is_signal_frame, row.is_signal_frame);
		compare_cfa(&row.cfa, frame);
		for (int i = 0; i <= row.return_register; i++)
			compare_register(&row.registers[i], frame, i);
		free(frame);
		address = address > row.start ? row.start : address - 1;
	}
	return n_compared;
}

static Elf_Data *find_eh_frame(Elf *elf, uint64_t *address)
{
	size_t names;
	GElf_Shdr header;

	assert_int_equal(elf_getshdrstrndx(elf, &names), 0);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		assert_non_null(gelf_getshdr(section, &header));
		*address = header.sh_addr;
		if (!strcmp(elf_strptr(elf, names, header.sh_name), ".eh_frame"))
			return elf_rawdata(section, NULL);
	}
	abort();
}

static void compare_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Dwarf_CFI *theirs = dwarf_getcfi_elf(elf);
	uint64_t base, start, size;
	const Elf_Data *data = find_eh_frame(elf, &base);
	const uint8_t *bytes = data->d_buf;
	size_t n_functions = 0, n_rows = 0, len;
	struct unwind_table *table;
	struct op_binary binary;
	struct op_error err;

	assert_ok(image_identify(fd, &binary, &err));
	assert_ok(unwind_table_create(fd, &binary, &table, &err));
	for (size_t at = 0; (len = cfi_record_bytes(bytes + at, data->d_size - at)); at += len) {
		struct cfi_format format = { .word_bytes = binary.word_bytes };
		struct cfi_record record, parent;
		struct cfi_cie cie;
		struct cfi_fde fde;

		assert_true(cfi_read_record(format, bytes + at, len, base + at, &record));
		if (record.is_cie)
			continue;
		assert_true(cfi_read_record(format, bytes + (record.cie_position - base),
					    base + at - record.cie_position, record.cie_position,
					    &parent));
		assert_true(cfi_read_cie(format, &parent, &cie));
		assert_true(cfi_read_fde(&record, &cie, &fde));
		if (!fde.size)
			continue;
		assert_true(unwind_table_function(table, fde.start + fde.size - 1, &start, &size));
		assert_true(start == fde.start && size == fde.size);
		n_rows += compare_function(theirs, &cie, &fde);
		n_functions++;
	}
	printf("# %s: %zu functions, %zu addresses\n", path, n_functions, n_rows);
	assert_true(n_functions > 0 && n_rows >= n_functions);
	unwind_table_destroy(table);
	dwarf_cfi_end(theirs);
	elf_end(elf);
	close(fd);
}

static void agrees_with_libdw_on_every_row(OP_UNUSED void **state)
{
	glob_t found;

	elf_version(EV_CURRENT);
	compare_file("/proc/self/exe");
	/* With cross compilers installed, this takes in other machines' libraries too. */
	if (glob("/usr/{lib/*-linux-gnu,lib32,lib64,aarch64-linux-gnu/lib}/"
		 "{libc.so.6,ld-linux*.so.?,libstdc++.so.6,libcrypto.so.3,libgcc_s.so.1}",
		 GLOB_BRACE, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		compare_file(found.gl_pathv[i]);
	globfree(&found);
}

#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define FAILS 0xbad

static const uint64_t stack_words[] = { 0x1111, 0x1122334455667788, 0x3333, 0x4444 };
static const struct cfi_memory memory = { (const uint8_t *)stack_words, 0x1000, 32, 8 };
static const struct cfi_registers registers = { .values = { [3] = 0x33, [6] = 0x66, [7] = 0x1000 },
						.known = 1 << 3 | 1 << 6 | 1 << 7 };

static void expressions_give_known_answers(OP_UNUSED void **state)
{
	const struct {
		uint64_t answer;
		const uint8_t *code;
		uint16_t len;
	} cases[] = {
		{ 0x3333, BYTES(DW_OP_breg7, 16, DW_OP_deref) },
		{ 0x7788, BYTES(DW_OP_bregx, 7, 8, DW_OP_deref_size, 2) },
		{ 0xff8, BYTES(DW_OP_breg7, 0x78) },
		{ -2ULL, BYTES(DW_OP_const2s, 0xfe, 0xff) },
		{ 0xfe, BYTES(DW_OP_const1u, 0xfe) },
		{ 8, BYTES(DW_OP_lit12, DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl) },
		{ 1, BYTES(DW_OP_consts, 0x7f, DW_OP_lit0, DW_OP_lt) },
		{ -4ULL, BYTES(DW_OP_lit8, DW_OP_neg, DW_OP_lit1, DW_OP_shra) },
		{ -3ULL, BYTES(DW_OP_lit7, DW_OP_lit2, DW_OP_neg, DW_OP_div) },
		{ 3, BYTES(DW_OP_lit2, DW_OP_lit5, DW_OP_swap, DW_OP_minus) },
		{ 3, BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_pick, 2) },
		{ 5, BYTES(DW_OP_lit5, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit9) },
		{ FAILS, BYTES(DW_OP_breg0, 0) },
		{ FAILS, BYTES(DW_OP_breg7, 25, DW_OP_deref) },
		{ FAILS, BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div) },
		{ FAILS, BYTES(DW_OP_lit1, DW_OP_plus) },
		{ FAILS, BYTES(DW_OP_lit1, DW_OP_skip, 0xfd, 0xff) },
		{ FAILS, BYTES(DW_OP_lit1, DW_OP_skip, 0xfc, 0xff) },
		{ FAILS, BYTES(DW_OP_lit1, DW_OP_skip, 0x10, 0) },
		{ FAILS, BYTES(DW_OP_const4u, 1) },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		struct cfi_rule rule = { .expression = cases[i].code,
					 .expression_bytes = cases[i].len };
		uint64_t value;

		if (!cfi_evaluate(&rule, &registers, &memory, NULL, &value))
			value = FAILS;
		if (value != cases[i].answer)
			fail_msg("case %zu gives %#" PRIx64, i, value);
	}
}

static void rules_give_the_callers_register(OP_UNUSED void **state)
{
	static const uint8_t initial[] = { DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1 };
	const struct cfi_cie cie = { .code_factor = 1,
				     .data_factor = -8,
				     .word_bytes = 8,
				     .return_register = 16,
				     .program = op_cursor_over(initial, sizeof(initial)) };
	const struct {
		uint64_t answer;
		const uint8_t *code;
		size_t len;
	} cases[] = {
		{ 0x66, BYTES(DW_CFA_nop) },
		{ 0x3333, BYTES(DW_CFA_def_cfa_offset, 32, DW_CFA_offset | 6, 2) },
		{ 0x3333, BYTES(DW_CFA_offset_extended_sf, 6, 0x7f) },
		{ 0x3333, BYTES(DW_CFA_GNU_negative_offset_extended, 6, 1) },
		{ 0xff8, BYTES(DW_CFA_val_offset, 6, 2) },
		{ 0x33, BYTES(DW_CFA_register, 6, 3) },
		{ 0x1111, BYTES(DW_CFA_expression, 6, 2, DW_OP_lit8, DW_OP_minus) },
		{ 0x66, BYTES(DW_CFA_expression, 6, 2, DW_OP_breg6, 0) },
		{ 0x1010, BYTES(DW_CFA_val_expression, 6, 2, DW_OP_plus_uconst, 8) },
		{ 0x66, BYTES(DW_CFA_register, 6, 3, DW_CFA_restore | 6) },
		{ 0x66, BYTES(DW_CFA_remember_state, DW_CFA_undefined, 6, DW_CFA_restore_state) },
		{ 0x66, BYTES(DW_CFA_advance_loc | 1, DW_CFA_undefined, 6) },
		/* Below the stack pointer: pushed and popped, or else in the red zone. */
		{ 0x66, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | 6, 2,
			      DW_CFA_def_cfa_offset, 8) },
		{ FAILS, BYTES(DW_CFA_offset | 6, 2) },
		{ FAILS, BYTES(DW_CFA_undefined, 6) },
		{ FAILS, BYTES(DW_CFA_restore_state) },
		{ FAILS, BYTES(DW_CFA_def_cfa_register, 99) },
	};

	for (size_t i = 0; i < OP_COUNT(cases); i++) {
		struct cfi_fde fde = { .program = op_cursor_over(cases[i].code, cases[i].len) };
		struct cfi_registers caller;
		struct cfi_row row;
		uint64_t value;

		if (!cfi_find_row(&cie, &fde, 0, &row) ||
		    !cfi_apply_row(&row, &registers, &memory, 7, &caller) ||
		    !cfi_register(&caller, 6, &value))
			value = FAILS;
		if (value != cases[i].answer)
			fail_msg("case %zu gives %#" PRIx64, i, value);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_libdw_on_every_row),
		cmocka_unit_test(expressions_give_known_answers),
		cmocka_unit_test(rules_give_the_callers_register),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
