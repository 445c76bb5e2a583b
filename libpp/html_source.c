// SPDX-License-Identifier: GPL-2.0-or-later
/* For the page: the lines around the samples and calls of hot functions, and no others. */
#include <string.h>

#include "libpp/html_parts.h"
#include "libpp/json_parts.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* Of some metric, with callees, unless the view has a threshold. */
#define HOT_PERCENT 0.1
#define CONTEXT_LINES 8
/* Generated code can have all of a file on one line. */
#define MAX_LINE_BYTES 400

struct mark {
	struct pp_source_file *file;
	uint32_t line;
};

struct quoter {
	struct pp_flame *flame;
	double hot_percent;
	bool *is_hot; /* By function. */
	struct mark *marks;
	size_t n_marks, marks_capacity;
	size_t n_quoted; /* Files. */
};

static void release_quoter(struct quoter *quoter)
{
	free(quoter->is_hot);
	free(quoter->marks);
}

/* A function's total, and the node before which its recursive calls are in that already. */
struct heat {
	uint64_t value;
	uint32_t counted_until;
};

static bool find_hot(struct quoter *quoter, size_t metric, size_t column)
{
	const struct pp_flame *flame = quoter->flame;
	const struct pp_class *class = &flame->metrics[metric].sides[PP_SIDE_NEW];
	OP_SCOPED(op_drop_memory) uint64_t *totals = calloc(flame->n_nodes, sizeof(*totals));
	OP_SCOPED(op_drop_memory)
	struct heat *heats = calloc(flame->functions.count, sizeof(*heats));

	if (!totals || !heats)
		return false;
	pp_flame_add_up(flame, PP_SIDE_NEW, metric, column, totals);
	for (size_t i = 1; i < flame->n_nodes; i++) {
		struct heat *heat = &heats[flame->spots[flame->nodes[i].spot].function];

		if (i >= heat->counted_until)
			*heat = (struct heat){ pp_combine(class->metric.columns[column].merge,
							  heat->value, totals[i]),
					       flame->nodes[i].end };
	}
	for (size_t i = 0; i < flame->functions.count; i++)
		quoter->is_hot[i] |=
			heats[i].value &&
			pp_percent(heats[i].value, class->totals[column]) >= quoter->hot_percent;
	return true;
}

static bool add_mark(struct quoter *quoter, struct pp_source_file *file, uint32_t line)
{
	if (!file || !op_reserve(quoter->marks, quoter->marks_capacity, quoter->n_marks + 1))
		return false;
	quoter->marks[quoter->n_marks++] = (struct mark){ file, line };
	return true;
}

static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return OP_COMPARE(a->file->index, b->file->index) ?: OP_COMPARE(a->line, b->line);
}

static bool mark_spot(struct quoter *quoter, const struct pp_spot *spot)
{
	const struct pp_symbol *symbol = quoter->flame->functions.items[spot->function].symbol;

	if (!spot->file || !quoter->is_hot[spot->function])
		return true;
	if (symbol->file &&
	    !add_mark(quoter,
		      pp_source_files_get(&quoter->flame->sources, symbol->image, symbol->file),
		      symbol->line))
		return false;
	return !spot->line || add_mark(quoter, spot->file, spot->line);
}

static bool mark_lines(struct quoter *quoter)
{
	const struct pp_flame *flame = quoter->flame;

	quoter->is_hot = calloc(flame->functions.count, sizeof(*quoter->is_hot));
	if (!quoter->is_hot)
		return false;
	for (size_t m = 0; m < flame->n_metrics; m++) {
		const struct pp_class *class = &flame->metrics[m].sides[PP_SIDE_NEW];

		for (size_t c = 0; c < class->metric.n_columns; c++)
			if (pp_page_offers(class, c) && !find_hot(quoter, m, c))
				return false;
	}
	for (size_t i = 0; i < flame->n_spots; i++)
		if (!mark_spot(quoter, &flame->spots[i]))
			return false;
	op_sort(quoter->marks, quoter->n_marks, sizeof(*quoter->marks), compare_marks);
	return true;
}

static void add_line(struct op_buffer *out, size_t number, const struct pp_source_text *text)
{
	char key[32], line[MAX_LINE_BYTES + 1];
	size_t len = OP_MIN(text->len, MAX_LINE_BYTES);

	snprintf(key, sizeof(key), "%zu", number);
	snprintf(line, sizeof(line), "%.*s", (int)len, text->bytes);
	if (len < text->len)
		memcpy(line + MAX_LINE_BYTES - 3, "...", 4);
	pp_json_text(out, key, line);
}

static void add_lines(struct op_buffer *out, const struct mark *marks, size_t count)
{
	struct pp_source_text text;
	size_t next = 1;

	pp_json_open(out, "lines", "{");
	for (const struct mark *mark = marks; mark < marks + count; mark++) {
		next = OP_MAX(next, (size_t)mark->line - OP_MIN(mark->line, CONTEXT_LINES));
		for (; next <= (size_t)mark->line + CONTEXT_LINES; next++)
			if (pp_source_file_line(mark->file, next, &text))
				add_line(out, next, &text);
	}
	op_buffer_add_text(out, "}");
}

static bool add_file(struct quoter *quoter, struct op_buffer *out, struct pp_source_file *file,
		     const struct mark *marks, size_t n_marks)
{
	if (n_marks && !pp_source_file_read(&quoter->flame->sources, file))
		return false;
	pp_json_open(out, NULL, "{");
	pp_json_text(out, "name", file->name);
	if (n_marks && file->path) {
		add_lines(out, marks, n_marks);
		pp_json_open(out, "isNewer", file->is_newer ? "true" : "false");
		pp_source_file_forget(file);
		quoter->n_quoted++;
	} else if (n_marks) {
		pp_json_text(out, "error", strerror(file->os_errno));
	}
	op_buffer_add_text(out, "}");
	return true;
}

bool pp_page_add_source(struct pp_page *page)
{
	const struct pp_report *report = page->flame.report;
	const struct pp_source_files *sources = &page->flame.sources;
	OP_SCOPED(release_quoter)
	struct quoter quoter = { &page->flame,
				 .hot_percent = report->view->threshold ?: HOT_PERCENT };
	size_t end = 0;

	if (!report->style.no_source && !mark_lines(&quoter))
		return false;
	if (!report->style.no_source)
		pp_json_real(&page->json, "hotPercent", quoter.hot_percent);
	pp_json_count(&page->json, "contextLines", CONTEXT_LINES);
	pp_json_open(&page->json, "files", "[");
	for (size_t i = 0; i < sources->count; i++) {
		size_t first = end;

		while (end < quoter.n_marks && quoter.marks[end].file == sources->items[i])
			end++;
		if (!add_file(&quoter, &page->json, sources->items[i],
			      end > first ? &quoter.marks[first] : NULL, end - first))
			return false;
	}
	op_buffer_add_text(&page->json, "]");
	pp_source_files_warn(sources);
	if (quoter.n_quoted)
		op_inform(report->profile->options.notices,
			  "the page quotes %zu source file%s; --no-source leaves the code out",
			  quoter.n_quoted, quoter.n_quoted == 1 ? "" : "s");
	return true;
}
