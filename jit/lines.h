// SPDX-License-Identifier: GPL-2.0-or-later
/* The DWARF of an object: one unit for each piece of code that has lines. */
#pragma once

#include "jit/timeline.h"

/* A zeroed one is empty. */
struct jit_dwarf {
	struct op_buffer abbrev, info, line;
};

void jit_dwarf_release(struct jit_dwarf *dwarf); /* Suits OP_SCOPED. */

/* The code must have been placed. Sorts its lines. Fails only for want of memory. */
OP_MUST_USE bool jit_dwarf_build(struct jit_dwarf *dwarf, struct jit_timeline *timeline);
