// SPDX-License-Identifier: LGPL-2.1-or-later
/* The few instructions that must be decoded to name code. Any host can read any machine's. */
#pragma once

#include "libutil/cursor.h"

struct machine_stub {
	enum {
		STUB_SLOT,	   /* It jumps through the GOT slot at address @value. */
		STUB_GOT_PLT_SLOT, /* The same, from the start of .got.plt if there is one. */
		STUB_GOT_SLOT,	   /* The same, from the start of .got. */
		STUB_LAZY, /* It asks the dynamic linker to bind PLT relocation number @value. */
	} kind;
	uint64_t value;
};

struct machine {
	uint16_t number;	      /* EM_X86_64 and so on. */
	uint32_t slot_relocations[3]; /* The types that fill a GOT slot with a function. */
	size_t stub_align;
	size_t instruction_align;
	/*
	 * Each looks at the start of @code, which is at @address, and is false for anything else.
	 */
	bool (*decode_stub)(struct op_cursor code, uint64_t address, struct machine_stub *ret);
	bool (*decode_branch)(struct op_cursor code, uint64_t address, uint64_t *target);
};

extern const struct machine machine_x86_64, machine_i386, machine_arm64;

/* NULL for a machine whose instructions we do not know. */
static inline const struct machine *machine_by_number(uint16_t number)
{
	const struct machine *const all[] = { &machine_x86_64, &machine_i386, &machine_arm64 };

	for (size_t i = 0; i < OP_COUNT(all); i++)
		if (all[i]->number == number)
			return all[i];
	return NULL;
}

static inline bool machine_fills_slot(const struct machine *machine, uint32_t type)
{
	const uint32_t *types = machine->slot_relocations;

	return type == types[0] || type == types[1] || type == types[2];
}
