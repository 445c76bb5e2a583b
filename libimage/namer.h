// SPDX-License-Identifier: LGPL-2.1-or-later
/* Names the function at an address, from whichever of an image's files can. */
#pragma once

#include "libimage/plt.h"
#include "libimage/sources.h"
#include "libimage/symtab.h"
#include "libimage/unwind.h"
#include "libutil/arena.h"

/* In the order in which they are tried. Each is read only when those before it fail. */
enum namer_table {
	NAMER_OWN,	/* The symbol table of the first file found. */
	NAMER_DYNAMIC,	/* What the binary exports. */
	NAMER_SEPARATE, /* The symbol table of a debug file or of an unstripped copy. */
	NAMER_MINI,	/* MiniDebugInfo. */
	NAMER_TABLES,
};

/* Set @sources, which is borrowed, and zero the rest. */
struct namer {
	struct sources *sources;
	struct symtab tables[NAMER_TABLES];
	bool opened[NAMER_TABLES];
	struct elf_file *mini;
	struct plt plt;
	struct unwind_table *unwind;
	bool unwind_opened;
	struct op_map made; /* Names that are not in any file as they are, by address. */
	struct op_arena arena;
};

void namer_release(struct namer *namer);

/* Addresses are those of the files. The name lasts until release. */
bool namer_find(struct namer *namer, uint64_t address, struct image_symbol *ret);
