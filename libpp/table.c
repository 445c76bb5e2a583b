// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/table.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "libutil/array.h"
#include "libutil/escape.h"

#define CLASSIC_RULE_WIDTH 79
#define GAP 2
#define AMPLE_WIDTH 24
/* Paths give up more than is ample until the name has this much. */
#define WANTED_NAME_WIDTH 56
#define USEFUL_WIDTH 12
#define LEAST_WIDTH 6

struct pp_column {
	enum pp_column_kind kind;
	size_t width;
	char *title;
};

static const char *const inks[] = {
	[PP_INK_STRONG] = "\033[1m", [PP_INK_FAINT] = "\033[2m",   [PP_INK_HOT] = "\033[31m",
	[PP_INK_COOL] = "\033[32m",  [PP_INK_KERNEL] = "\033[36m",
};

/* Steps over one character, and returns how many columns it takes. */
static size_t step(const struct pp_table *table, const char **text)
{
	size_t len = op_utf8_length(*text);
	mbstate_t state = { 0 };
	wchar_t character;
	int width = 1;

	if (len > 1 && table->style->unicode && mbrtowc(&character, *text, len, &state) == len)
		width = wcwidth(character);
	*text += len && table->style->unicode ? len : 1;
	return width < 0 ? 1 : (size_t)width;
}

static size_t width_of(const struct pp_table *table, const char *text)
{
	size_t width = 0;

	while (*text)
		width += step(table, &text);
	return width;
}

void pp_table_add_column(struct pp_table *table, enum pp_column_kind kind, size_t classic_width)
{
	char *title = strdup(op_buffer_text(&table->field));

	table->field.len = 0;
	if (!title || !op_reserve(table->columns, table->columns_capacity, table->n_columns + 1)) {
		table->text.failed = true;
		free(title);
		return;
	}
	table->columns[table->n_columns++] =
		(struct pp_column){ kind, table->style->width ? 0 : classic_width, title };
}

void pp_table_titles(struct pp_table *table)
{
	for (size_t i = 0; i < table->n_columns; i++) {
		op_buffer_add_text(&table->field, table->columns[i].title);
		pp_table_put(table, PP_INK_STRONG);
	}
	pp_table_end_line(table);
}

/* Narrows the widest paths, but not below @least, until they have given up @wanted columns. */
static size_t narrow_paths(struct pp_table *table, size_t wanted, size_t least)
{
	size_t given = 0;

	for (; given < wanted; given++) {
		struct pp_column *widest = NULL, *end = table->columns + table->n_columns;

		for (struct pp_column *at = table->columns; at < end; at++)
			if (at->kind == PP_COLUMN_PATH &&
			    at->width > (widest ? widest->width : least))
				widest = at;
		if (!widest)
			break;
		widest->width--;
	}
	return given;
}

void pp_table_fit(struct pp_table *table)
{
	size_t before = 0, room = table->style->width;
	struct pp_column *name;

	table->is_measuring = false;
	if (!table->n_columns || !room)
		return;
	name = &table->columns[table->n_columns - 1];
	for (size_t i = 0; i + 1 < table->n_columns; i++)
		before += table->columns[i].width + GAP;
	if (!table->style->long_filenames)
		before -=
			narrow_paths(table, OP_MAX(before + name->width, room) - room, AMPLE_WIDTH);
	before -= narrow_paths(table,
			       OP_MAX(before + OP_MIN(name->width, WANTED_NAME_WIDTH), room) - room,
			       USEFUL_WIDTH);
	before -= narrow_paths(table, OP_MAX(before + USEFUL_WIDTH, room) - room, LEAST_WIDTH);
	name->width = OP_MIN(name->width, OP_MAX(room, before + LEAST_WIDTH) - before);
}

static void add_blanks(struct pp_table *table)
{
	op_buffer_fill(&table->text, ' ', table->n_blanks);
	table->n_blanks = 0;
}

size_t pp_table_room(const struct pp_table *table)
{
	if (!table->style->width || table->is_measuring || table->at >= table->n_columns)
		return SIZE_MAX;
	return OP_MAX(table->columns[table->at].width, table->field.len) - table->field.len;
}

const char *pp_table_ellipsis(const struct pp_table *table)
{
	return table->style->unicode ? "…" : "...";
}

/* Where the longest start of @text that fits in @room ends. */
static const char *fitting_end(const struct pp_table *table, const char *text, size_t room,
			       size_t *width)
{
	*width = 0;
	for (const char *next = text; *next; text = next) {
		size_t more = step(table, &next);

		if (*width + more > room)
			break;
		*width += more;
	}
	return text;
}

void pp_table_leave_room(struct pp_table *table, size_t width)
{
	const char *text, *ellipsis = pp_table_ellipsis(table);
	size_t room, kept;

	if (pp_table_room(table) == SIZE_MAX)
		return;
	text = op_buffer_text(&table->field);
	room = table->columns[table->at].width;
	if (width_of(table, text) + width <= room)
		return;
	room -= OP_MIN(room, width + width_of(table, ellipsis));
	table->field.len = (size_t)(fitting_end(table, text, room, &kept) - text);
	op_buffer_add_text(&table->field, ellipsis);
}

/* Adds at most @room columns of @text, and returns how many it took. */
static size_t add_fitted(struct pp_table *table, const char *text, size_t room, bool keeps_end,
			 enum pp_ink ink)
{
	const char *ellipsis = pp_table_ellipsis(table), *end = text + strlen(text);
	size_t width = width_of(table, text), mark = width_of(table, ellipsis);
	bool is_cut = width > room, is_inked = table->style->colour && ink != PP_INK_PLAIN;

	if (is_cut && !keeps_end)
		end = fitting_end(table, text, room - OP_MIN(room, mark), &width);
	while (is_cut && keeps_end && *text && width + mark > room)
		width -= step(table, &text);
	add_blanks(table);
	op_buffer_add_text(&table->text, is_inked ? inks[ink] : "");
	op_buffer_add_text(&table->text, is_cut && keeps_end ? ellipsis : "");
	op_buffer_add(&table->text, text, (size_t)(end - text));
	op_buffer_add_text(&table->text, is_cut && !keeps_end ? ellipsis : "");
	op_buffer_add_text(&table->text, is_inked ? "\033[0m" : "");
	return width + (is_cut ? mark : 0);
}

static void put_fitted(struct pp_table *table, struct pp_column *column, enum pp_ink ink)
{
	const char *text = op_buffer_text(&table->field);
	size_t width;

	if (column->kind == PP_COLUMN_NUMBER)
		text += strspn(text, " ");
	width = width_of(table, text);
	if (table->is_measuring) {
		column->width = OP_MAX(column->width, width);
		return;
	}
	if (column->kind == PP_COLUMN_NUMBER && width < column->width)
		table->n_blanks += column->width - width;
	if (*text)
		width = add_fitted(table, text, column->width,
				   column->kind == PP_COLUMN_PATH && strpbrk(text, "/:") &&
					   !strchr(text, '('),
				   ink);
	if (column->kind != PP_COLUMN_NUMBER && width < column->width)
		table->n_blanks += column->width - width;
	table->n_blanks += GAP;
}

void pp_table_indent(struct pp_table *table)
{
	table->n_blanks = table->style->width ? 0 : 2;
}

void pp_table_put(struct pp_table *table, enum pp_ink ink)
{
	struct pp_column *column =
		table->at < table->n_columns ? &table->columns[table->at++] : NULL;
	size_t len = table->field.len;

	if (column && table->style->width) {
		put_fitted(table, column, ink);
	} else if (column && table->is_measuring) {
		column->width = OP_MAX(column->width, len + 1);
	} else if (column) {
		if (len)
			add_blanks(table);
		op_buffer_add(&table->text, table->field.bytes, len);
		table->n_blanks += len < column->width ? column->width - len : 1;
	}
	table->field.len = 0;
}

void pp_table_end_line(struct pp_table *table)
{
	table->at = table->n_blanks = 0;
	if (table->is_measuring)
		return;
	op_buffer_add(&table->text, "\n", 1);
	pp_flush(&table->text, table->out, false);
}

void pp_table_put_line(struct pp_table *table, enum pp_ink ink)
{
	if (!table->style->width)
		op_buffer_add(&table->text, table->field.bytes, table->field.len);
	else if (!table->is_measuring)
		add_fitted(table, op_buffer_text(&table->field), table->style->width, false, ink);
	table->field.len = 0;
	pp_table_end_line(table);
}

void pp_table_rule(struct pp_table *table)
{
	size_t width = 0;

	for (size_t i = 0; i < table->n_columns; i++)
		width += table->columns[i].width + (i ? GAP : 0);
	width = table->style->width ? OP_MIN(width, table->style->width) : CLASSIC_RULE_WIDTH;
	if (!table->style->unicode)
		op_buffer_fill(&table->field, '-', width);
	while (table->style->unicode && width--)
		op_buffer_add_text(&table->field, "─");
	pp_table_put_line(table, PP_INK_FAINT);
}

bool pp_table_finish(struct pp_table *table)
{
	bool ok = !table->text.failed && !table->field.failed;

	pp_flush(&table->text, table->out, true);
	for (size_t i = 0; i < table->n_columns; i++)
		free(table->columns[i].title);
	free(table->columns);
	op_buffer_release(&table->text);
	op_buffer_release(&table->field);
	return ok;
}
