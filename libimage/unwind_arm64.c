// SPDX-License-Identifier: LGPL-2.1-or-later
/* ARM64. */
#include <elf.h>

#include "libimage/unwind.h"
#include "libimage/unwind_arch.h"

#ifdef __aarch64__

enum {
	FP = 29,
	LR = 30,
	SP = 31
};

static enum unwind_call call_before(const struct unwind_code *code, uint64_t *target)
{
	uint32_t word;

	memcpy(&word, code->bytes + UNWIND_CODE_REACH - sizeof(word), sizeof(word));
	word = le32toh(word);
	if ((word & 0xfc000000) == 0x94000000) { /* bl */
		*target = code->address - sizeof(word) + (uint64_t)((int32_t)(word << 6) >> 4);
		return UNWIND_CALL_DIRECT;
	}
	/* blr, and its forms that authenticate. */
	return (word & 0xfefff000) == 0xd63f0000 ? UNWIND_CALL_INDIRECT : UNWIND_CALL_NONE;
}

/* add x29, sp, #N, of which mov is a form, or Go's sub. */
static bool sets_fp(const uint8_t *code, size_t len)
{
	struct op_cursor cursor = op_cursor_over(code, len);

	while (op_cursor_left(&cursor))
		if ((op_cursor_u32(&cursor) & 0xbf8003ff) == 0x910003fd)
			return true;
	return false;
}

/* Samples and signal frames have the same order. */
static const uint8_t registers[] = {
	0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15,	       16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, FP, LR, SP, UNWIND_PC,
};

#define ANY "?? ?? ?? ?? "
#define PUSH_X16_LR "f0 7b bf a9 "
#define BR_X17 "20 02 1f d6"

static const struct unwind_pattern patterns[] = {
	/* mov x8, #SYS_rt_sigreturn; svc #0. The vDSO has no rules for it. */
	{ .code = "| 68 11 80 d2 01 00 00 d4", .kind = UNWIND_SIGRETURN, .is_planted = true },
	{ .code = "68 11 80 d2 | 01 00 00 d4", .kind = UNWIND_SIGRETURN },
	{ .code = "68 11 80 d2 01 00 00 d4 |", .kind = UNWIND_SIGRETURN },

	/* A PLT's header is an entry after a push. */
	{ .code = PUSH_X16_LR "|", .kind = UNWIND_FROM_LINK, .cfa_offset = 16 },
	{ .code = PUSH_X16_LR ANY "|", .kind = UNWIND_FROM_LINK, .cfa_offset = 16 },
	{ .code = PUSH_X16_LR ANY ANY "|", .kind = UNWIND_FROM_LINK, .cfa_offset = 16 },
	{ .code = PUSH_X16_LR ANY ANY ANY "|", .kind = UNWIND_FROM_LINK, .cfa_offset = 16 },
	/* An entry: perhaps bti; adrp; ldr; add; br x17. */
	{ .code = "| " BR_X17, .kind = UNWIND_FROM_LINK },
	{ .code = "| " ANY BR_X17, .kind = UNWIND_FROM_LINK },
	{ .code = "| " ANY ANY BR_X17, .kind = UNWIND_FROM_LINK },
	{ .code = "| " ANY ANY ANY BR_X17, .kind = UNWIND_FROM_LINK },
	{ .code = "| " ANY ANY ANY ANY BR_X17, .kind = UNWIND_FROM_LINK },

	/* makecontext's trampoline: perhaps nop or bti; mov x0, x19; cbnz x0. */
	{ .code = "| e0 03 13 aa ?? ?? ?? b5", .kind = UNWIND_ROOT, .is_planted = true },
	{ .code = "| ?? ?? 03 d5 e0 03 13 aa ?? ?? ?? b5",
	  .kind = UNWIND_ROOT,
	  .is_planted = true },
	/* musl's clone: ldp x1, x0, [sp], #16; blr x1 */
	{ .code = "e1 03 c1 a8 20 00 3f d6 |", .kind = UNWIND_ROOT, .follows_call = true },
	{ 0 },
};

static const struct unwind_pattern entry_points[] = {
	{ .code = "| e0 03 00 91", .span = 160 }, /* glibc's loader before 2.36: mov x0, sp */
	{ 0 },
};

static const struct unwind_arch arch_64 = {
	.machine = EM_AARCH64,
	.word_bytes = 8,
	.sp = SP,
	.fp = FP,
	.link = LR,
	.sampled = registers,
	.n_sampled = OP_COUNT(registers),
	.signal_saved = registers,
	.n_signal_saved = OP_COUNT(registers),
	.signal_offset = 312, /* Past siginfo, the start of ucontext and the fault address. */
	.patterns = patterns,
	.entry_points = entry_points,
	.call_before = call_before,
	.sets_fp = sets_fp,
};

static const struct unwind_arch arch_32 = { .word_bytes = 4 };

const struct unwind_arch *unwind_arch_get(bool is_32_bit)
{
	return is_32_bit ? &arch_32 : &arch_64;
}

/* Where the signature goes depends on how the kernel set the processor up, so ask that. */
uint64_t unwind_address_mask(void)
{
	register uint64_t link __asm__("x30") = (1ULL << 55) - 1;

	__asm__("hint #7" : "+r"(link)); /* xpaclri, or nothing on older processors. */
	return link;
}

/* x0 to x30, sp and pc. */
uint64_t unwind_register_mask(void)
{
	return (1ULL << OP_COUNT(registers)) - 1;
}

#endif
