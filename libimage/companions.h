// SPDX-License-Identifier: LGPL-2.1-or-later
/* The files that a debug file refers to: what dwz moved out of it, and its split units. */
#pragma once

#include "libimage/sources.h"
#include "libimage/unit.h"

/* A zeroed one is closed. */
struct companion {
	struct elf_file *file; /* NULL for a unit in a package. */
	struct op_id id;
	struct dwarf_file dwarf;
};

/* A .dwp file, which holds the split units of a whole binary. A zeroed one is yet to be found. */
struct package {
	bool searched;
	struct companion all;
	struct op_cursor index;
};

void companion_close(struct companion *companion);

/* Leaves @ret closed if @debug refers to no dwz file. */
OP_MUST_USE bool companion_open_shared(struct sources *sources, struct elf_file *debug,
				       struct companion *ret, struct op_error *err);

/* The name of a skeleton's .dwo file; NULL if the unit is not a skeleton. */
const char *companion_split_name(const struct unit *unit);
/* Finds the rest of @skeleton, and describes it in @unit, which borrows from @ret and @package. */
OP_MUST_USE bool companion_open_split(struct sources *sources, const struct elf_file *debug,
				      const struct unit *skeleton, struct package *package,
				      struct companion *ret, struct unit *unit,
				      struct op_error *err);
