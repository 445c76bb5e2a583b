// SPDX-License-Identifier: GPL-2.0-or-later
/* Says what an annotation could not show, briefly: a system has thousands of such functions. */
#include "libpp/annotation.h"
#include "libpp/source.h"
#include "libpp/views.h"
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

void pp_warn_of_functions(const struct pp_annotation *annotation, const struct pp_rows *functions,
			  const char *problem, const char *remedy)
{
	OP_SCOPED(op_buffer_release) struct op_buffer list = { 0 };
	struct pp_profile *profile = annotation->profile;

	if (!functions->count)
		return;
	for (size_t i = 0; i < OP_MIN(functions->count, MAX_NAMED); i++) {
		struct pp_row *row = functions->items[i];

		op_buffer_printf(&list, "\n%8.2f%%  %.*s", share_of(profile, &row, 1), NAME_BYTES,
				 pp_symbol_name(profile, row->at.symbol));
		if (row->at.symbol->kind == PP_SYMBOL_FUNCTION)
			op_buffer_printf(&list, " (%.*s)", NAME_BYTES / 2,
					 row->at.symbol->image->short_name);
	}
	if (functions->count > MAX_NAMED)
		op_buffer_printf(&list, "\n           and %zu more", functions->count - MAX_NAMED);
	op_warn(profile->options.notices, "%s for %.2f%% of the samples; %s%s", problem,
		share_of(profile, functions->items, functions->count), remedy,
		op_buffer_text(&list));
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

/* The file of one of its samples that was sought in vain, or NULL. */
static const struct pp_source_file *lost_source(struct pp_annotation *annotation,
						const struct pp_row *row)
{
	for (size_t i = 0; i < row->parts.count; i++) {
		const char *name = row->parts.items[i]->at.file;
		const struct pp_source_file *file =
			name ? pp_source_files_get(&annotation->sources, row->at.symbol->image,
						   name)
			     : NULL;

		if (file && file->was_sought && !file->path)
			return file;
	}
	return NULL;
}

bool pp_warn_of_source_gaps(struct pp_annotation *annotation, struct op_error *err)
{
	OP_SCOPED(drop_rows) struct pp_rows no_lines = { 0 }, no_source = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer remedy = { 0 };
	const struct pp_rows *rows = &annotation->listing->rows;
	bool in_archive = pp_source_search(annotation->profile->source)->archive;

	for (size_t i = 0; i < rows->count; i++) {
		struct pp_row *row = rows->items[i];
		const struct pp_source_file *lost = lost_source(annotation, row);

		if (lost && !no_source.count)
			op_buffer_printf(&remedy,
					 "use --search-dirs%s to find files such as %.200s",
					 in_archive ? " (an archive is not left otherwise)"
						    : " and --base-dirs",
					 lost->name);
		/* No compiler gives lines to the linker's stubs. */
		if ((lost && !pp_rows_add(&no_source, row)) ||
		    (!has_lines(row) && !op_ends_with(row->at.symbol->name, "@plt") &&
		     !annotation->options->include_files.count &&
		     pp_reaches_threshold(annotation->listing, &row->self) &&
		     !pp_rows_add(&no_lines, row)))
			return op_fail_memory(err);
	}
	pp_warn_of_functions(annotation, &no_lines, "no debug information",
			     "compile with -g, install debug packages or set DEBUGINFOD_URLS");
	pp_warn_of_functions(annotation, &no_source, "some or all source is missing",
			     op_buffer_text(&remedy));
	pp_source_files_warn(&annotation->sources);
	return true;
}
