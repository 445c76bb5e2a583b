// SPDX-License-Identifier: LGPL-2.1-or-later
/* The functions in one ELF symbol table, by address. Names are read only when they are found. */
#pragma once

#include "libimage/elf_file.h"
#include "libimage/spans.h"

/* A zeroed one is empty. */
struct symtab {
	struct elf_symbols symbols;
	Elf_Data *versions;
	bool shuns_weak;
	bool has_locals;
	struct spans sized;
	struct spans labels; /* Symbols without a size, each up to the end of its section. */
};

struct symtab_match {
	const char *name; /* May end in a version. */
	uint64_t start;
	uint64_t end;
};

/*
 * Indexes the section of @type, if the file has one. Borrows @file. With @shuns_weak, a weak name
 * ranks as a local one. On failure the table is empty.
 */
OP_MUST_USE bool symtab_open(struct symtab *table, const struct elf_file *file, uint32_t type,
			     bool shuns_weak, struct op_error *err);
void symtab_close(struct symtab *table);

/* The innermost symbol whose size covers @address. */
bool symtab_find(const struct symtab *table, uint64_t address, struct symtab_match *ret);
/* The last symbol without a size before @address, ended by whatever symbol comes next. */
bool symtab_find_label(const struct symtab *table, uint64_t address, struct symtab_match *ret);
/* The name of the indirect function whose resolver is at @address, or NULL. */
const char *symtab_find_ifunc(const struct symtab *table, uint64_t address);
