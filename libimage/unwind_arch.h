// SPDX-License-Identifier: LGPL-2.1-or-later
/* What unwinding knows about an instruction set. Each has a file: unwind_x86.c and so on. */
#pragma once

#include <stddef.h>

#include "libimage/cfi.h"
#include "libimage/unwind_rule.h"

/* Among register numbers: the pc, and a value that is of no use. */
#define UNWIND_PC CFI_REGISTERS
#define UNWIND_UNUSED (CFI_REGISTERS + 1)

/* The code on either side of an address, with zeros where the file has none. */
#define UNWIND_CODE_REACH 24

struct unwind_code {
	uint64_t address;
	uint8_t bytes[2 * UNWIND_CODE_REACH];
};

/* Code that toolchains and C libraries leave without rules, and what its rule would be. */
struct unwind_pattern {
	const char *code; /* Bytes in hex or "??", with "|" at the address; NULL ends a list. */
	enum unwind_kind kind;
	uint8_t cfa_offset;
	/* Without one of these two, it is only for an interrupted address. */
	bool follows_call;
	bool is_planted; /* A return leads here, but no call came from here. */
	uint8_t span;	 /* For an entry point, its length. */
};

struct unwind_arch {
	uint16_t machine;
	uint8_t word_bytes;
	uint8_t sp;
	uint8_t fp;
	uint8_t link; /* UNWIND_UNUSED if a call pushes the return address. */

	/* DWARF numbers, in the order of a sample. */
	const uint8_t *sampled;
	size_t n_sampled;
	/* The same for a signal frame, from @signal_offset above the stack pointer. */
	const uint8_t *signal_saved;
	size_t n_signal_saved;
	size_t signal_offset;

	const struct unwind_pattern *patterns; /* The first that fits holds. */
	const struct unwind_pattern *entry_points;

	/*
	 * Gives NONE, INDIRECT, or DIRECT and a @target. NULL if there are only the kernel's walks.
	 */
	enum unwind_call (*call_before)(const struct unwind_code *code, uint64_t *target);
	/* Whether an instruction that makes the frame pointer point into the stack may be there. */
	bool (*sets_fp)(const uint8_t *code, size_t len);
};

/* For this machine's processes of one width. */
const struct unwind_arch *unwind_arch_get(bool is_32_bit);
/* The bits of a return address that are not a signature. */
uint64_t unwind_address_mask(void);

const struct unwind_pattern *unwind_pattern_find(const struct unwind_pattern *patterns,
						 const struct unwind_code *code);
