// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * DWARF call frame information, as found in .eh_frame and .debug_frame. Everything here works on
 * plain bytes that it does not trust, borrows them, allocates nothing, and takes time in proportion
 * to their length. False means that the input is bad or uses something that no toolchain emits.
 *
 * A position is an address in .eh_frame, and an offset from the section's start in .debug_frame.
 */
#pragma once

#include "libutil/cursor.h"

/* Rules for higher registers (floating point and vector) are read and dropped. */
#define CFI_REGISTERS 32
/* Enough of a record for cfi_record_bytes(). */
#define CFI_LENGTH_BYTES 12

struct cfi_format {
	bool is_debug_frame;
	uint8_t word_bytes;
};

/* A CIE or an FDE. */
struct cfi_record {
	bool is_cie;
	uint64_t cie_position; /* In an FDE. */
	struct op_cursor body;
	uint64_t body_position;
};

struct cfi_cie {
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t word_bytes;
	uint8_t pointer_encoding;
	uint8_t return_register;
	bool has_augmentation;
	bool is_signal_frame; /* Its caller was interrupted. */
	struct op_cursor program;
};

struct cfi_fde {
	uint64_t start;
	uint64_t size;
	struct op_cursor program;
	uint64_t program_position;
};

/* The length of the record that starts at @bytes; 0 at a terminator or if it cannot be told. */
uint64_t cfi_record_bytes(const void *bytes, size_t len);
OP_MUST_USE bool cfi_read_record(struct cfi_format format, const void *bytes, size_t len,
				 uint64_t position, struct cfi_record *ret);
OP_MUST_USE bool cfi_read_cie(struct cfi_format format, const struct cfi_record *record,
			      struct cfi_cie *ret);
OP_MUST_USE bool cfi_read_fde(const struct cfi_record *record, const struct cfi_cie *cie,
			      struct cfi_fde *ret);

/*
 * The sorted table of .eh_frame_hdr: @count pairs of signed 32-bit numbers, a function's start and
 * its FDE's position, each relative to the header's own address.
 */
struct cfi_search_table {
	uint64_t position;
	uint64_t count;
};

OP_MUST_USE bool cfi_read_search_table(const void *bytes, size_t len, uint64_t address,
				       uint8_t word_bytes, struct cfi_search_table *ret);

enum cfi_rule_kind {
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_AT_OFFSET, /* Saved at the CFA plus @offset. */
	CFI_IS_OFFSET,
	CFI_IS_REGISTER,   /* The value of @number plus @offset. */
	CFI_AT_EXPRESSION, /* Saved at the address that @expression gives. */
	CFI_IS_EXPRESSION,
};

struct cfi_rule {
	uint8_t kind;
	uint8_t number;
	uint16_t expression_bytes;
	int32_t offset;
	const uint8_t *expression;
};

/* How to find the caller's registers, for a run of instructions. */
struct cfi_row {
	uint64_t start;
	uint64_t end;
	struct cfi_rule cfa;
	struct cfi_rule registers[CFI_REGISTERS];
	/*
	 * How far below the CFA the stack pointer has been, or INT32_MAX if the rules do not say.
	 */
	int32_t deepest_bytes;
	uint8_t return_register;
	bool is_signal_frame;
};

OP_MUST_USE bool cfi_find_row(const struct cfi_cie *cie, const struct cfi_fde *fde,
			      uint64_t address, struct cfi_row *ret);

/* A thread's registers by DWARF number. */
struct cfi_registers {
	uint64_t values[CFI_REGISTERS];
	uint32_t known; /* A bit for each. */
};

/* The part of a thread's memory that can be read: its stack, from the stack pointer up. */
struct cfi_memory {
	const uint8_t *bytes;
	uint64_t start;
	uint64_t len;
	uint8_t word_bytes;
};

static inline bool cfi_register(const struct cfi_registers *registers, uint64_t number,
				uint64_t *ret)
{
	if (number >= CFI_REGISTERS || !(registers->known >> number & 1))
		return false;
	*ret = registers->values[number];
	return true;
}

static inline void cfi_set_register(struct cfi_registers *registers, unsigned number,
				    uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1U << number;
}

static inline bool cfi_load(const struct cfi_memory *memory, uint64_t address, uint64_t *ret)
{
	uint64_t at = address - memory->start;
	uint32_t narrow;

	if (at >= memory->len || memory->len - at < memory->word_bytes)
		return false;
	if (op_likely(memory->word_bytes == sizeof(*ret))) {
		memcpy(ret, memory->bytes + at, sizeof(*ret));
	} else {
		memcpy(&narrow, memory->bytes + at, sizeof(narrow));
		*ret = narrow;
	}
	return true;
}

/* Evaluates the expression of @rule, with @cfa on the stack unless it is NULL. */
OP_MUST_USE bool cfi_evaluate(const struct cfi_rule *rule, const struct cfi_registers *registers,
			      const struct cfi_memory *memory, const uint64_t *cfa, uint64_t *ret);

/*
 * Gives the caller's registers, as far as they can be known. Its stack pointer is register @sp, and
 * its pc the row's return register. False if the CFA cannot be known.
 */
OP_MUST_USE bool cfi_apply_row(const struct cfi_row *row, const struct cfi_registers *registers,
			       const struct cfi_memory *memory, unsigned sp,
			       struct cfi_registers *ret);

/*
 * Whether a register that is said to be at @offset from the CFA, where that is below the stack
 * pointer, is back in place. Compilers do not describe an epilogue's pops. But a slot that the
 * stack pointer never reached is in the red zone, and its register may hold anything.
 */
static inline bool cfi_was_popped(const struct cfi_row *row, int32_t offset)
{
	return offset < 0 && -(int64_t)offset <= row->deepest_bytes;
}
