// SPDX-License-Identifier: GPL-2.0-or-later
/* Says what an annotation could not show, briefly: a system has thousands of such functions. */
#include <string.h>

#include "libpp/annotation.h"
#include "libpp/demangle.h"
#include "libpp/source.h"
#include "libpp/views.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_NAMED 5
#define NAME_BYTES 100

static double share_of(const struct pp_profile *profile, struct pp_row *const *rows, size_t count)
{
	double most = 0;

	for (size_t c = 0; count && c < profile->n_classes; c++) {
		uint64_t sum = 0;

		for (size_t i = 0; i < count; i++)
			sum = pp_class_combine(&profile->classes[c], sum,
					       rows[i]->self.now[c].value);
		most = OP_MAX(most, pp_percent(sum, rows[0]->self.now[c].whole));
	}
	return most;
}

struct hot_function {
	struct pp_row *row;
	double share;
};

/* The rows are in the order of the first class, but a function may be hot in any. */
static void find_hottest(const struct pp_profile *profile, const struct pp_rows *functions,
			 struct hot_function hottest[static MAX_NAMED + 1])
{
	for (size_t i = 0; i < functions->count; i++) {
		double share = share_of(profile, &functions->items[i], 1);
		size_t at = OP_MIN(i, MAX_NAMED);

		for (; at && hottest[at - 1].share < share; at--)
			hottest[at] = hottest[at - 1];
		hottest[at] = (struct hot_function){ functions->items[i], share };
	}
}

static void add_function(struct op_buffer *list, struct pp_profile *profile,
			 struct pp_symbol *symbol, double share)
{
	OP_SCOPED(op_buffer_release) struct op_buffer outline = { 0 };
	const char *name = pp_symbol_name(profile, symbol);

	if (strlen(name) > NAME_BYTES && symbol->kind == PP_SYMBOL_FUNCTION) {
		pp_add_abbreviated(&outline, name, NAME_BYTES, "...");
		name = op_buffer_text(&outline);
	}
	op_buffer_printf(list, "\n%8.2f%%  %.*s", share, NAME_BYTES, name);
	if (symbol->kind == PP_SYMBOL_FUNCTION)
		op_buffer_printf(list, " (%.*s)", NAME_BYTES / 2, symbol->image->short_name);
}

void pp_warn_of_functions(const struct pp_annotation *annotation, const struct pp_rows *functions,
			  const char *problem, const char *remedy)
{
	OP_SCOPED(op_buffer_release) struct op_buffer list = { 0 };
	struct pp_profile *profile = annotation->profile;
	struct hot_function hottest[MAX_NAMED + 1] = { 0 };

	if (!functions->count)
		return;
	find_hottest(profile, functions, hottest);
	for (size_t i = 0; i < OP_MIN(functions->count, MAX_NAMED); i++)
		add_function(&list, profile, hottest[i].row->at.symbol, hottest[i].share);
	if (functions->count > MAX_NAMED)
		op_buffer_printf(&list, "\n           and %zu more", functions->count - MAX_NAMED);
	op_warn(profile->options.notices, "%s for %.2f%% of the samples%s; %s%s", problem,
		share_of(profile, functions->items, functions->count),
		profile->n_classes > 1 ? " in one column" : "", remedy, op_buffer_text(&list));
}

static void drop_rows(struct pp_rows *rows)
{
	free(rows->items);
}

static bool has_lines(const struct pp_row *row)
{
	for (size_t i = 0; i < row->parts.count; i++)
		if (row->parts.items[i]->at.file)
			return true;
	return row->at.file;
}

/* The file that @part counts for, if that was sought in vain. */
static const struct pp_source_file *lost_source(struct pp_annotation *annotation,
						const struct pp_row *part)
{
	const struct pp_symbol *symbol = part->at.symbol;
	const char *name = annotation->options->call_sites ? symbol->file : part->at.file;
	const struct pp_source_file *file =
		name ? pp_source_files_get(&annotation->sources, symbol->image, name) : NULL;

	return file && file->was_sought && !file->path ? file : NULL;
}

/* Adds a row with those of @row's samples that have no source, if there are any. */
static bool add_lost(struct pp_annotation *annotation, struct pp_rows *rows,
		     const struct pp_row *row)
{
	struct pp_row lost = { .at = row->at }, *copy;
	uint64_t most = 0;

	for (size_t i = 0; i < row->parts.count; i++) {
		const struct pp_row *part = row->parts.items[i];
		const struct pp_source_file *file = lost_source(annotation, part);

		if (file &&
		    !pp_annotation_add(annotation, &annotation->arena, &lost.self.now, part))
			return false;
		if (file && part->self.now->value >= most) {
			most = part->self.now->value;
			lost.at.file = file->name;
		}
	}
	if (!lost.self.now)
		return true;
	copy = op_arena_array(&annotation->arena, 1, sizeof(*copy));
	return copy && pp_rows_add(rows, memcpy(copy, &lost, sizeof(lost)));
}

static int compare_rows(const void *left, const void *right)
{
	const struct pp_row *a = *(struct pp_row *const *)left, *b = *(struct pp_row *const *)right;

	return OP_COMPARE(b->self.now->value, a->self.now->value)
		       ?: OP_COMPARE(a->at.symbol->index, b->at.symbol->index);
}

/* No compiler gives lines to the linker's stubs. */
static bool lacks_lines(const struct pp_annotation *annotation, const struct pp_row *row)
{
	return !has_lines(row) && row->at.symbol->kind != PP_SYMBOL_NAMED &&
	       !op_ends_with(row->at.symbol->name, "@plt") &&
	       !annotation->options->include_files.count &&
	       pp_reaches_threshold(annotation->listing, &row->self);
}

bool pp_warn_of_source_gaps(struct pp_annotation *annotation, struct op_error *err)
{
	OP_SCOPED(drop_rows) struct pp_rows no_lines = { 0 }, no_source = { 0 };
	const struct pp_rows *rows = &annotation->listing->rows;
	bool in_archive = pp_source_search(annotation->profile->source)->archive;
	char remedy[400];

	for (size_t i = 0; i < rows->count; i++)
		if (!add_lost(annotation, &no_source, rows->items[i]) ||
		    (lacks_lines(annotation, rows->items[i]) &&
		     !pp_rows_add(&no_lines, rows->items[i])))
			return op_fail_memory(err);
	pp_warn_of_functions(annotation, &no_lines, "no debug information",
			     "compile with -g, install debug packages or set DEBUGINFOD_URLS");
	if (no_source.count) {
		op_sort(no_source.items, no_source.count, sizeof(*no_source.items), compare_rows);
		snprintf(remedy, sizeof(remedy), "to find files such as %.200s, use %s",
			 no_source.items[0]->at.file,
			 in_archive ? "\"oparchive --source\", or --search-dirs=/ for this host's"
				    : "--search-dirs and --base-dirs, or DEBUGINFOD_URLS");
		pp_warn_of_functions(annotation, &no_source, "source is missing", remedy);
	}
	pp_source_files_warn(&annotation->sources);
	return true;
}
