// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A compilation unit, and the addresses of its DIEs. libdw can give a split unit's addresses only
 * if it found the .dwo file by itself, so they are worked out here, for units of both kinds.
 */
#pragma once

#include "libimage/dwarf_file.h"
#include "libimage/spans.h"

/* Linkers leave the DWARF of discarded functions in place, with a start outside these bounds. */
struct code_bounds {
	uint64_t start;
	uint64_t end;
};

struct unit {
	Dwarf_Die root;
	const struct dwarf_file *file;	 /* The one that holds its DIEs. */
	const struct dwarf_file *linked; /* The binary's own, which differs for a split unit. */
	struct code_bounds bounds;
	uint16_t version;
	uint8_t address_bytes;
	uint8_t offset_bytes;
	uint64_t base_address;
	uint64_t addresses_offset;
	uint64_t ranges_offset; /* What DW_AT_ranges is relative to, where it is. */
};

static inline bool code_bounds_hold(struct code_bounds bounds, uint64_t address)
{
	return address >= bounds.start && address < bounds.end;
}

/* Borrows @file. False if the unit's header is damaged. */
bool unit_init(struct unit *unit, const struct dwarf_file *file, Dwarf_CU *cu,
	       struct code_bounds bounds);
bool unit_init_split(struct unit *unit, const struct dwarf_file *file, Dwarf_CU *cu,
		     const struct unit *skeleton);

/* An attribute that is an offset into a section. */
bool unit_offset(const struct unit *unit, Dwarf_Die *die, unsigned name, uint64_t *ret);

/* Adds the code of @die under @value. Fails only for want of memory. */
OP_MUST_USE bool unit_add_ranges(const struct unit *unit, Dwarf_Die *die, uint32_t value,
				 struct spans *spans);
