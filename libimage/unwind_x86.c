// SPDX-License-Identifier: LGPL-2.1-or-later
/* x86-64, and 32-bit x86. */
#include <elf.h>

#include "libimage/unwind.h"
#include "libimage/unwind_arch.h"

#if defined(__x86_64__) || defined(__i386__)

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15
};
enum {
	EAX,
	ECX,
	EDX,
	EBX,
	ESP,
	EBP,
	ESI,
	EDI
};

/* The length of a "call" through a register or memory, without prefixes; 0 for anything else. */
static size_t indirect_call_bytes(const uint8_t *bytes)
{
	unsigned mode = bytes[1] >> 6, operation = bytes[1] >> 3 & 7, base = bytes[1] & 7;
	size_t len = 2;

	if (bytes[0] != 0xff || operation != 2)
		return 0;
	if (mode == 3)
		return len;
	if (base == 4)
		base = bytes[len++] & 7;
	if (mode == 1)
		return len + 1;
	return mode == 2 || base == 5 ? len + 4 : len;
}

static enum unwind_call call_before(const struct unwind_code *code, uint64_t *target)
{
	const uint8_t *end = code->bytes + UNWIND_CODE_REACH;
	int32_t distance;

	memcpy(&distance, end - 4, sizeof(distance));
	*target = code->address + (uint64_t)distance;
	/* Bytes that could be either are far more often a near call. */
	if (end[-5] == 0xe8 && distance > -(1 << 24) && distance < 1 << 24)
		return UNWIND_CALL_DIRECT;
	for (size_t len = 2; len <= 7; len++)
		if (indirect_call_bytes(end - len) == len)
			return UNWIND_CALL_INDIRECT;
	return end[-5] == 0xe8 ? UNWIND_CALL_DIRECT : UNWIND_CALL_NONE;
}

/* mov %esp,%ebp in either encoding, or lea N(%esp),%ebp. */
static bool sets_fp_32(const uint8_t *code, size_t len)
{
	return memmem(code, len, "\x89\xe5", 2) || memmem(code, len, "\x8b\xec", 2) ||
	       memmem(code, len, "\x8d\x6c\x24", 3);
}

/* The same for %rbp; Go before 1.21 uses lea, with either size of N. */
static bool sets_fp_64(const uint8_t *code, size_t len)
{
	return memmem(code, len, "\x48\x89\xe5", 3) || memmem(code, len, "\x48\x8b\xec", 3) ||
	       memmem(code, len, "\x48\x8d\x6c\x24", 4) || memmem(code, len, "\x48\x8d\xac\x24", 4);
}

static const uint8_t sampled_32[] = { EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, UNWIND_PC };

static const struct unwind_pattern patterns_32[] = {
	/* PLT entries: jmp *slot, or jmp *slot(%ebx); then push $index; jmp header. */
	{ .code = "| ff 25", .kind = UNWIND_FROM_SP, .cfa_offset = 4 },
	{ .code = "| ff a3 ?? ?? ?? ?? 68", .kind = UNWIND_FROM_SP, .cfa_offset = 4 },
	/* The thunks that position-independent code calls: mov (%esp),%reg; ret */
	{ .code = "| 8b ?? 24 c3", .kind = UNWIND_FROM_SP, .cfa_offset = 4 },
	{ .code = "8b ?? 24 | c3", .kind = UNWIND_FROM_SP, .cfa_offset = 4 },
	/* makecontext's trampoline: lea (%esp,%ebx,4),%esp */
	{ .code = "| 8d 24 9c", .kind = UNWIND_ROOT, .is_planted = true },
	{ 0 },
};

static const struct unwind_pattern entry_points_32[] = {
	{ .code = "| 89 e0", .span = 96 }, /* glibc's loader: mov %esp,%eax */
	{ .code = "| 31 ed", .span = 32 }, /* xor %ebp,%ebp */
	{ 0 },
};

static const struct unwind_arch arch_32 = {
	.machine = EM_386,
	.word_bytes = 4,
	.sp = ESP,
	.fp = EBP,
	.link = UNWIND_UNUSED,
	.sampled = sampled_32,
	.n_sampled = OP_COUNT(sampled_32),
	.patterns = patterns_32,
	.entry_points = entry_points_32,
	.sets_fp = sets_fp_32,
	.call_before = call_before,
};

static const uint8_t sampled_64[] = {
	RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, UNWIND_PC, R8, R9, R10, R11, R12, R13, R14, R15,
};

static const uint8_t signal_saved_64[] = {
	R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, UNWIND_PC,
};

static const struct unwind_pattern patterns_64[] = {
	/* mov $SYS_rt_sigreturn,%rax; syscall */
	{ .code = "| 48 c7 c0 0f 00 00 00 0f 05", .kind = UNWIND_SIGRETURN, .is_planted = true },
	{ .code = "48 c7 c0 0f 00 00 00 | 0f 05", .kind = UNWIND_SIGRETURN },
	{ .code = "48 c7 c0 0f 00 00 00 0f 05 |", .kind = UNWIND_SIGRETURN },

	/* A PLT's header: push module; jmp *resolver. */
	{ .code = "| ff 35 ?? ?? ?? ?? ff 25", .kind = UNWIND_FROM_SP, .cfa_offset = 16 },
	{ .code = "ff 35 ?? ?? ?? ?? | ff 25", .kind = UNWIND_FROM_SP, .cfa_offset = 24 },
	/* Its entries: jmp *slot, perhaps after endbr64 or mov $index,%r11d; push $index; jmp. */
	{ .code = "| ff 25", .kind = UNWIND_FROM_SP, .cfa_offset = 8 },
	{ .code = "| f2 ff 25", .kind = UNWIND_FROM_SP, .cfa_offset = 8 },
	{ .code = "| 41 bb ?? ?? ?? ?? ff 25", .kind = UNWIND_FROM_SP, .cfa_offset = 8 },
	{ .code = "| f3 0f 1e fa ff 25", .kind = UNWIND_FROM_SP, .cfa_offset = 8 },
	{ .code = "| f3 0f 1e fa f2 ff 25", .kind = UNWIND_FROM_SP, .cfa_offset = 8 },
	{ .code = "| f3 0f 1e fa 41 bb", .kind = UNWIND_FROM_SP, .cfa_offset = 8 },
	{ .code = "ff 25 ?? ?? ?? ?? | 68", .kind = UNWIND_FROM_SP, .cfa_offset = 8 },
	{ .code = "68 ?? ?? 00 00 | e9", .kind = UNWIND_FROM_SP, .cfa_offset = 16 },

	/* glibc's clone and clone3: mov $number,%eax; syscall; test %rax,%rax */
	{ .code = "b8 38 00 00 00 0f 05 | 48 85 c0", .kind = UNWIND_CLONED, .cfa_offset = 8 },
	{ .code = "b8 b3 01 00 00 0f 05 | 48 85 c0", .kind = UNWIND_CLONED, .cfa_offset = 8 },
	/* musl's clone: xor %ebp,%ebp; pop %rdi; call *%r9 */
	{ .code = "31 ed 5f 41 ff d1 |", .kind = UNWIND_ROOT, .follows_call = true },
	/*
	 * Its callers of main and of a thread's function. A wrong size here would lead to no root.
	 */
	{ .code = "48 83 ec 08 e8 ?? ?? ?? ?? ?? ?? ?? ?? ?? ?? ?? ?? ff ?? | 89 c7 e8",
	  .kind = UNWIND_FROM_SP,
	  .cfa_offset = 48,
	  .follows_call = true },
	{ .code = "0f 05 48 8b 7b 08 ff 13 | 48 89 c7 e8",
	  .kind = UNWIND_FROM_SP,
	  .cfa_offset = 32,
	  .follows_call = true },
	/* makecontext's trampoline: mov %rbx,%rsp */
	{ .code = "| 48 89 dc", .kind = UNWIND_ROOT, .is_planted = true },
	{ .code = "| f3 0f 1e fa 48 89 dc", .kind = UNWIND_ROOT, .is_planted = true },
	{ 0 },
};

static const struct unwind_pattern entry_points_64[] = {
	{ .code = "| 48 89 e7 e8", .span = 96 }, /* glibc's loader: mov %rsp,%rdi; call */
	{ .code = "| f3 0f 1e fa 48 89 e7 e8", .span = 96 },
	{ .code = "| 48 31 ed", .span = 22 }, /* musl: xor %rbp,%rbp */
	{ .code = "| 31 ed", .span = 22 },
	{ 0 },
};

static const struct unwind_arch arch_64 = {
	.machine = EM_X86_64,
	.word_bytes = 8,
	.sp = RSP,
	.fp = RBP,
	.link = UNWIND_UNUSED,
	.sampled = sampled_64,
	.n_sampled = OP_COUNT(sampled_64),
	.signal_saved = signal_saved_64,
	.n_signal_saved = OP_COUNT(signal_saved_64),
	.signal_offset = 40, /* Of uc_mcontext. */
	.patterns = patterns_64,
	.entry_points = entry_points_64,
	.sets_fp = sets_fp_64,
	.call_before = call_before,
};

const struct unwind_arch *unwind_arch_get(bool is_32_bit)
{
	return is_32_bit || sizeof(long) == 4 ? &arch_32 : &arch_64;
}

uint64_t unwind_address_mask(void)
{
	return UINT64_MAX;
}

/* ax to ip, and r8 to r15. */
uint64_t unwind_register_mask(void)
{
	return sizeof(long) == 4 ? 0x1ff : 0xff01ff;
}

#endif
