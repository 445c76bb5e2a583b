// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Finds out what a PLT stub leads to. Linkers lay stubs out in many ways, so each is decoded for
 * the GOT slot that it jumps through, and the slot's relocation gives the name.
 */
#pragma once

#include "libimage/elf_file.h"
#include "libutil/map.h"

/* Set @file, which is borrowed, and zero the rest. */
struct plt {
	const struct elf_file *file;
	bool indexed;
	struct elf_symbols symbols;
	GElf_Rela *relocations;
	size_t n_relocations;
	size_t capacity;
	struct op_map slots; /* From a slot's address to its relocation's index plus one. */
};

struct plt_stub {
	uint64_t start;
	uint64_t end;
	const char *name;  /* The function it leads to, or NULL. */
	uint64_t resolver; /* For an ifunc of the same file; otherwise 0. */
};

void plt_release(struct plt *plt);

/* False if @address is in no PLT. The code before the first stub has no name and no resolver. */
bool plt_find(struct plt *plt, uint64_t address, struct plt_stub *ret);
