// SPDX-License-Identifier: LGPL-2.1-or-later
#include <elf.h>

#include "libimage/machine.h"

#define BTI_C 0xd503245f
#define ADRP_X16 0x90000010
#define ADRP_MASK 0x9f00001f
#define LDR_X17_X16 0xf9400211
#define LDR_MASK 0xffc003ff
#define B_OR_BL 0x14000000
#define BRANCH_MASK 0x7c000000
#define PAGE_BYTES 4096ULL

static uint64_t extend_sign(uint64_t value, unsigned bits)
{
	const uint64_t sign = 1ULL << (bits - 1);

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static bool decode_stub(struct op_cursor code, uint64_t address, struct machine_stub *ret)
{
	uint32_t adrp = op_cursor_u32(&code), ldr;
	uint64_t pages;

	if (adrp == BTI_C) {
		adrp = op_cursor_u32(&code);
		address += sizeof(adrp);
	}
	ldr = op_cursor_u32(&code);
	if ((adrp & ADRP_MASK) != ADRP_X16 || (ldr & LDR_MASK) != LDR_X17_X16)
		return false;
	pages = address / PAGE_BYTES + extend_sign((adrp >> 5) << 2 | (adrp >> 29 & 3), 21);
	*ret = (struct machine_stub){ STUB_SLOT, pages * PAGE_BYTES + (ldr >> 10 & 0xfff) * 8 };
	return true;
}

static bool decode_branch(struct op_cursor code, uint64_t address, uint64_t *target)
{
	const uint32_t instruction = op_cursor_u32(&code);

	*target = address + extend_sign(instruction, 26) * sizeof(instruction);
	return (instruction & BRANCH_MASK) == B_OR_BL;
}

const struct machine machine_arm64 = {
	.number = EM_AARCH64,
	.slot_relocations = { R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE },
	.stub_align = 4,
	.instruction_align = 4,
	.decode_stub = decode_stub,
	.decode_branch = decode_branch,
};
