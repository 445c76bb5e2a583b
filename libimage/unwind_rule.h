// SPDX-License-Identifier: LGPL-2.1-or-later
/* What a walk needs to know about one code address, small enough to cache by the thousand. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum unwind_kind {
	/* Nearly all code: the return address is on the stack, at a fixed place from a register. */
	UNWIND_FROM_SP,
	UNWIND_FROM_FP,
	UNWIND_FROM_LINK, /* The same as from sp, but it is still in the link register. */
	UNWIND_ROW,	  /* It takes the whole row of call frame information. */
	UNWIND_SIGRETURN, /* The kernel's signal frame is at the stack pointer. */
	UNWIND_CLONED,	  /* Just after the system call: the parent's leaf, or the child's root. */
	UNWIND_ROOT,
	UNWIND_STOP,
	UNWIND_NO_RULE,
	UNWIND_NO_RECORD, /* No rule, and no code before it sets a frame pointer up. */
};

/* What comes before a return address. */
enum unwind_call {
	UNWIND_CALL_UNKNOWN, /* Not looked at yet. */
	UNWIND_CALL_NONE,
	UNWIND_CALL_INDIRECT, /* Through a register, memory or a stub. */
	UNWIND_CALL_DIRECT,
	UNWIND_CALL_TO_RULES, /* Direct, and the callee has unwind rules. */
};

struct unwind_rule {
	uint32_t key; /* The cache's own; 0 in an empty slot. */
	/*
	 * For UNWIND_ROW, what tells this row from the table's others. Without a rule, how far back
	 * a function can start and have set no frame pointer up by here.
	 */
	int32_t cfa_offset;
	int32_t return_offset; /* From the CFA. */
	int16_t fp_offset;     /* From the return address; 0 if the frame pointer is not saved. */
	uint16_t kind : 4;
	uint16_t extent : 6; /* The cache's own: how many further addresses have this rule. */
	uint16_t call : 3;
	/*
	 * The frame pointer points at a pair of the caller's frame pointer and the return address.
	 */
	bool has_record : 1;
	bool interrupts : 1; /* The caller was interrupted. */
	bool is_planted : 1; /* No call made this return address: it is a function's start. */
};
