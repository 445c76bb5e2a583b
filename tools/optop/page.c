// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/page.h"

#include <stdarg.h>
#include <string.h>

#include "libpp/format.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

void page_release(struct page *page)
{
	free(page->rows);
	op_arena_release(&page->arena);
	*page = (struct page){ 0 };
}

void page_add_column(struct page *page, const char *title, enum column_kind kind)
{
	page->columns[page->n_columns++] = (struct column){ title, kind };
}

void page_add_row(struct page *page, const struct row *row)
{
	if (op_reserve(page->rows, page->capacity, page->n_rows + 1))
		page->rows[page->n_rows++] = *row;
	else
		page->failed = true;
}

const char *page_text(struct page *page, const char *format, ...)
{
	OP_SCOPED(op_drop_memory) char *text = NULL;
	const char *kept = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	if (text)
		kept = op_arena_text(&page->arena, text);
	page->failed |= !kept;
	return kept ?: "";
}

static const char *grouped(struct page *page, uint64_t value)
{
	char digits[PP_NUMBER_BYTES], text[2 * PP_NUMBER_BYTES], *at = text;
	size_t len = strlen(pp_format_count(value, digits));

	for (size_t i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	return page_text(page, "%.*s", (int)(at - text), text);
}

const char *page_figure(struct page *page, uint64_t value, const char *unit)
{
	char bytes[16];

	if (!strcmp(unit, "bytes"))
		return page_text(page, "%s", op_format_bytes(value, bytes));
	if (strcmp(unit, "ns") != 0)
		return grouped(page, value);
	if (value >= OP_NS_PER_S)
		return page_text(page, "%.2f s", (double)value / OP_NS_PER_S);
	if (value >= OP_NS_PER_MS)
		return page_text(page, "%.2f ms", (double)value / OP_NS_PER_MS);
	if (value >= OP_NS_PER_US)
		return page_text(page, "%.2f us", (double)value / OP_NS_PER_US);
	return page_text(page, "%u ns", (unsigned)value);
}

const char *page_percent(struct page *page, double percent)
{
	if (percent <= 0)
		return "";
	return percent < 0.05 ? "<0.1%" : page_text(page, "%.1f%%", percent);
}

size_t page_wrap(const char *text, size_t width)
{
	size_t len = strnlen(text, width + 1);
	const char *blank = len > width ? memrchr(text, ' ', len) : NULL;

	return blank && blank > text ? (size_t)(blank - text) : OP_MIN(len, width);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return OP_COMPARE(b->percent, a->percent) ?: strcmp(a->name, b->name) ?:
						     OP_COMPARE(a->key, b->key);
}

void page_sort(struct page *page, size_t first)
{
	if (first < page->n_rows)
		op_sort(page->rows + first, page->n_rows - first, sizeof(*page->rows),
			compare_rows);
}

void page_filter(struct page *page, const char *text)
{
	size_t n_kept = 0;

	for (size_t i = 0; i < page->n_rows; i++) {
		const struct row *row = &page->rows[i];
		bool matches = row->kind == ROW_HEADING;

		for (size_t c = 0; c < page->n_columns; c++)
			matches |= page->columns[c].kind >= COLUMN_LABEL &&
				   strcasestr(row->cells[c] ?: "", text);
		if (matches)
			page->rows[n_kept++] = *row;
	}
	if (page->n_rows && !n_kept)
		page->remark = page_text(page, "Nothing here has \"%s\" in its name.", text);
	page->n_rows = n_kept;
}
