// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * One file's DWARF, opened with libdw. libdw is shown only the sections that it needs for DIEs,
 * already unpacked. So it reads zstd and .dwp files, which version 0.188 cannot, unpacks nothing
 * that we do not use, and never opens another file because of a name in this one.
 */
#pragma once

#include <elfutils/libdw.h>

#include "libimage/elf_file.h"

/* Those that libdw reads come first. */
enum dwarf_part {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_STR,
	DWARF_LINE_STR,
	DWARF_STR_OFFSETS,
	DWARF_LINE,
	DWARF_ADDR,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_PARTS,
};

/* A zeroed one is closed. */
struct dwarf_file {
	struct op_cursor parts[DWARF_PARTS];
	Dwarf *dwarf;
	Elf *elf;
	struct dwarf_view *view;
};

/* Fills @parts, which borrow from @file. @is_split chooses the sections that end in ".dwo". */
OP_MUST_USE bool dwarf_file_load(struct dwarf_file *dwarf, struct elf_file *file, bool is_split,
				 struct op_error *err);
/* Starts libdw on @parts, which the caller may have narrowed. */
OP_MUST_USE bool dwarf_file_begin(struct dwarf_file *dwarf, bool is_split, struct op_error *err);
void dwarf_file_close(struct dwarf_file *dwarf);

/* A part from @offset on; a failed cursor if that is past its end. */
static inline struct op_cursor dwarf_file_at(const struct dwarf_file *dwarf, enum dwarf_part part,
					     uint64_t offset)
{
	struct op_cursor in = dwarf->parts[part];

	op_cursor_bytes(&in, offset);
	return in;
}

/* The string that a DIE itself has under @name, or NULL. */
const char *dwarf_die_string(Dwarf_Die *die, unsigned name);
/* The same for a constant, with 0 for none. */
uint64_t dwarf_die_number(Dwarf_Die *die, unsigned name);
