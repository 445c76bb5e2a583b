// SPDX-License-Identifier: LGPL-2.1-or-later
#include <elf.h>

#include "libimage/machine.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define ENDBR32 "\xf3\x0f\x1e\xfb"
#define INT3 "\xcc"
#define BND "\xf2"
#define PUSH_IMM32 "\x68"
#define MOV_IMM32_R11D "\x41\xbb"
#define MOV_IMM32_ECX "\xb9"
#define JMP_MEMORY "\xff\x25"
#define JMP_MEMORY_EBX "\xff\xa3"
#define JMP_REL8 "\xeb"
#define JMP_REL32 "\xe9"
#define CALL_REL32 "\xe8"

/* Steps over @opcode if that comes next. */
static bool accept(struct op_cursor *code, const char *opcode)
{
	const size_t len = strlen(opcode);

	return op_cursor_left(code) >= len && !memcmp(code->at, opcode, len) &&
	       op_cursor_bytes(code, len);
}

static uint64_t signed_32(struct op_cursor *code)
{
	return (uint64_t)(int32_t)op_cursor_u32(code);
}

/* With branch tracking, the lazy half of a stub stands alone in .plt, and the rest in .plt.sec. */
static bool decode_lazy(struct op_cursor code, size_t unit, struct machine_stub *ret)
{
	if (!accept(&code, PUSH_IMM32))
		return false;
	*ret = (struct machine_stub){ STUB_LAZY, op_cursor_u32(&code) / unit };
	accept(&code, BND);
	return accept(&code, JMP_REL32);
}

static bool decode_stub_64(struct op_cursor code, uint64_t address, struct machine_stub *ret)
{
	const uint8_t *start = code.at;
	uint64_t displacement;

	if (accept(&code, ENDBR64) && decode_lazy(code, 1, ret))
		return true;
	if (accept(&code, MOV_IMM32_R11D)) /* mold passes the relocation's number in a register. */
		op_cursor_u32(&code);
	accept(&code, BND);
	if (!accept(&code, JMP_MEMORY))
		return false;
	displacement = signed_32(&code);
	*ret = (struct machine_stub){ STUB_SLOT,
				      address + (uint64_t)(code.at - start) + displacement };
	return !code.failed;
}

static bool decode_stub_32(struct op_cursor code, OP_UNUSED uint64_t address,
			   struct machine_stub *ret)
{
	if (accept(&code, ENDBR32) && decode_lazy(code, sizeof(Elf32_Rel), ret))
		return true;
	if (accept(&code, MOV_IMM32_ECX))
		op_cursor_u32(&code);
	if (accept(&code, JMP_MEMORY)) {
		*ret = (struct machine_stub){ STUB_SLOT, op_cursor_u32(&code) };
	} else if (accept(&code, JMP_MEMORY_EBX)) {
		ret->value = signed_32(&code);
		/* Only mold points %ebx at .got, and only mold pads its stubs with traps. */
		ret->kind = accept(&code, INT3) ? STUB_GOT_SLOT : STUB_GOT_PLT_SLOT;
	} else {
		return false;
	}
	return !code.failed;
}

static bool decode_branch(struct op_cursor code, uint64_t address, uint64_t *target)
{
	if (accept(&code, JMP_REL8))
		*target = address + 2 + (uint64_t)(int8_t)op_cursor_u8(&code);
	else if (accept(&code, JMP_REL32) || accept(&code, CALL_REL32))
		*target = address + 5 + signed_32(&code);
	else
		return false;
	return !code.failed;
}

const struct machine machine_x86_64 = {
	.number = EM_X86_64,
	.slot_relocations = { R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE },
	.stub_align = 8,
	.instruction_align = 1,
	.decode_stub = decode_stub_64,
	.decode_branch = decode_branch,
};

const struct machine machine_i386 = {
	.number = EM_386,
	.slot_relocations = { R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE },
	.stub_align = 8,
	.instruction_align = 1,
	.decode_stub = decode_stub_32,
	.decode_branch = decode_branch,
};
