// SPDX-License-Identifier: GPL-2.0-or-later
/* The records of .eh_frame or .debug_frame, after a byte that says which, for 32 or 64 bits. */
#include "libimage/cfi.h"
#include "tests/fuzz/fuzz.h"

#define STACK_START 0x7000
#define MAX_ROWS 16

static void check_rows(const struct cfi_cie *cie, const struct cfi_fde *fde,
		       const struct cfi_memory *memory)
{
	struct cfi_registers registers = { 0 }, caller;
	uint64_t address = fde->start;
	struct cfi_row row;

	for (unsigned i = 0; i < CFI_REGISTERS - 2; i++)
		cfi_set_register(&registers, i, STACK_START + 4 * i);
	for (int i = 0; i < MAX_ROWS && address < fde->start + fde->size; i++) {
		if (!cfi_find_row(cie, fde, address, &row))
			return;
		expect(row.start <= address && address < row.end);
		expect(row.return_register < CFI_REGISTERS);
		if (cfi_apply_row(&row, &registers, memory, 7, &caller))
			expect(caller.known & 1U << 7 || row.registers[7].kind != CFI_SAME);
		address = row.end;
	}
}

void fuzz_cfi(uint8_t *data, size_t len)
{
	const struct cfi_format format = { len && *data & 1, len && *data & 2 ? 4 : 8 };
	const struct cfi_memory memory = { data, STACK_START, len, format.word_bytes };
	struct cfi_search_table table;
	struct cfi_record record;
	bool has_cie = false;
	struct cfi_cie cie;
	struct cfi_fde fde;

	if (cfi_read_search_table(data, len, 0, format.word_bytes, &table))
		expect(table.position <= len);
	for (size_t at = 1;
	     at < len && cfi_read_record(format, data + at, len - at, at - 1, &record);
	     at += cfi_record_bytes(data + at, len - at)) {
		expect(record.body.end <= data + len && cfi_record_bytes(data + at, len - at));
		if (record.is_cie)
			has_cie = cfi_read_cie(format, &record, &cie);
		else if (has_cie && cfi_read_fde(&record, &cie, &fde))
			check_rows(&cie, &fde, &memory);
	}
}
