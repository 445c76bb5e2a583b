// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finds a Go program's function table, and the address from which that counts. */
#pragma once

#include <elf.h>

#include "libimage/go_table.h"

enum go_section {
	GO_TABLE,
	GO_PIE_TABLE,
	GO_RELRO, /* A C linker merges the one above into this. */
	GO_BUILD_INFO,
	GO_MODULE, /* Since Go 1.26, whose table no longer has the address. */
	GO_TEXT,
	GO_RELOCATIONS,
	GO_N_SECTIONS
};

/* In that order. */
#define GO_SECTION_NAMES                                                                           \
	".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro", ".go.buildinfo", ".go.module",     \
		".text", ".rela.dyn"

/* Borrows @file. @sections has NULL for those that it lacks. Leaves @table zeroed if there is none.
 */
void go_locate(struct go_table *table, struct paged_file *file, size_t word_bytes,
	       const Elf64_Shdr *const sections[GO_N_SECTIONS]);
