// SPDX-License-Identifier: GPL-2.0-or-later
/* What fills the screen below the heading: rows of text. It refers to no profile. */
#pragma once

#include "libutil/arena.h"
#include "libutil/buffer.h"

#define PAGE_MAX_COLUMNS 12

enum column_kind {
	COLUMN_FIGURE, /* At the right of its column, and never cut. */
	COLUMN_EXTRA,  /* A figure that a narrow screen does without. */
	COLUMN_BAR,    /* The row's share. */
	COLUMN_LABEL,
	COLUMN_NAME, /* Takes the room that is left; shortened as a C++ name is. */
	COLUMN_TEXT, /* The same, but only cut. */
};

struct column {
	const char *title;
	enum column_kind kind;
};

enum row_kind {
	ROW_TEXT,
	ROW_HEADING, /* The cursor passes over it. Its @name fills the line. */
	ROW_PROCESS,
	ROW_IMAGE,
	ROW_SYMBOL,
	ROW_EVENT,
};

struct row {
	enum row_kind kind;
	uint64_t key; /* Finds the same thing in a later profile; 0 for none. */
	const char *name;
	const char *cells[PAGE_MAX_COLUMNS]; /* Any bytes. NULL is empty. */
	double percent;
	uint64_t section; /* Tells apart rows with one key, such as a caller and a callee. */
	bool is_kernel;
	bool is_subject; /* The cursor starts at the first such row. */
};

/* A zeroed page is empty. Where memory runs out it sets @failed, and lacks rows. */
struct page {
	struct column columns[PAGE_MAX_COLUMNS];
	size_t n_columns;
	struct row *rows;
	size_t n_rows, capacity;
	const char *remark; /* Stands in for the rows, if there are none. */
	bool failed;
	struct op_arena arena;
};

void page_release(struct page *page); /* Leaves it empty. */

void page_add_column(struct page *page, const char *title, enum column_kind kind);
/* Copies the row, but not its texts: they are constants, or come from the next function. */
void page_add_row(struct page *page, const struct row *row);
const char *page_text(struct page *page, const char *format, ...) OP_PRINTF(2, 3);

/* A value in an odb_column's @unit, such as "1.25 ms", "3.4 MB" or "12,000". */
const char *page_figure(struct page *page, uint64_t value, const char *unit);
const char *page_percent(struct page *page, double percent);

/* How many bytes of @text make its first line of at most @width, which is not 0. */
size_t page_wrap(const char *text, size_t width);

/* Orders the rows from @first on by their percentages. */
void page_sort(struct page *page, size_t first);
/* Keeps the headings, and the rows that have @text in a name or label, in any letter case. */
void page_filter(struct page *page, const char *text);
