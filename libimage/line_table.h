// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * One unit's line table. libdw sorts the rows of all sequences together, so those of functions that
 * the linker discarded, which start at 0, end up among the real ones of a small PIE. This keeps
 * sequences apart, and needs no sorting of rows.
 */
#pragma once

#include "libimage/image.h"
#include "libimage/unit.h"
#include "libutil/arena.h"

/* A zeroed one is empty. */
struct line_table {
	const char *comp_dir;
	struct line_path *dirs;
	size_t n_dirs;
	size_t dirs_capacity;
	struct line_path *files;
	size_t n_files;
	size_t files_capacity;
	struct line_row *rows;
	size_t n_rows;
	size_t rows_capacity;
	struct line_sequence *sequences;
	size_t n_sequences;
	size_t sequences_capacity;
	struct spans index; /* Of @sequences. */
	struct op_arena arena;
};

/*
 * Borrows the unit's files, and @shared_strings, which are those of a dwz file. After a failure the
 * table is empty.
 */
OP_MUST_USE bool line_table_read(struct line_table *table, const struct unit *unit,
				 struct op_cursor shared_strings, struct op_error *err);
void line_table_release(struct line_table *table);

bool line_table_find(struct line_table *table, uint64_t address, struct image_location *ret);
/* The path of a file by its number, or NULL. */
const char *line_table_file(struct line_table *table, uint64_t number);
