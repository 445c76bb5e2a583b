// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Private to libpp: lays out lines of fields. Through a pipe each column has its classic width and
 * nothing is cut. Lines may be given twice, first to be measured: columns then widen to hold them.
 * A terminal needs that, and its columns shrink until they fit.
 */
#pragma once

#include "libpp/render.h"

enum pp_column_kind {
	PP_COLUMN_NUMBER,
	PP_COLUMN_PATH, /* Loses its start if it must be cut. */
	PP_COLUMN_NAME, /* Loses its end. */
};

enum pp_ink {
	PP_INK_PLAIN,
	PP_INK_STRONG,
	PP_INK_FAINT,
	PP_INK_HOT,
	PP_INK_COOL,
	PP_INK_KERNEL,
};

struct pp_table {
	const struct pp_style *style;
	FILE *out;
	bool is_measuring;
	struct op_buffer field; /* The caller writes each field here. */
	/* Private. */
	struct pp_column *columns;
	size_t n_columns, columns_capacity, at, n_blanks;
	struct op_buffer text;
};

/* Takes the title from @field. */
void pp_table_add_column(struct pp_table *table, enum pp_column_kind kind, size_t classic_width);
void pp_table_titles(struct pp_table *table);
/* Ends the measuring. */
void pp_table_fit(struct pp_table *table);

/* Moves the start of a classic line to the right. */
void pp_table_indent(struct pp_table *table);
/* How much more the next field can take without being cut, and how a cut is marked. */
size_t pp_table_room(const struct pp_table *table);
const char *pp_table_ellipsis(const struct pp_table *table);
/* Cuts @field, if it must, so that @width more columns fit after it. */
void pp_table_leave_room(struct pp_table *table, size_t width);
/* Takes @field as the line's next. */
void pp_table_put(struct pp_table *table, enum pp_ink ink);
void pp_table_end_line(struct pp_table *table);
/* Takes @field as a whole line. */
void pp_table_put_line(struct pp_table *table, enum pp_ink ink);
void pp_table_rule(struct pp_table *table);

/* Writes what is left, and releases the table. False if memory ran out at any point. */
OP_MUST_USE bool pp_table_finish(struct pp_table *table);
