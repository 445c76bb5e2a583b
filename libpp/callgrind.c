// SPDX-License-Identifier: GPL-2.0-or-later
/* Valgrind's callgrind format. In a differential, the old side has events of its own. */
#include <inttypes.h>
#include <string.h>

#include "libpp/costs.h"
#include "libpp/format.h"
#include "libutil/scoped.h"

#define UNKNOWN "???"
#define OLD_PREFIX "old_"

/* A name is spelt out at its first use, and goes by its number afterwards. */
struct names {
	struct op_strings texts;
	struct op_map index;
};

struct writer {
	FILE *out;
	struct op_buffer text;
	struct names objects, files;
	const char *file; /* That which lines refer to just now. */
	struct pp_profile *profile;
	size_t width, n_before; /* The side's series, and those of the other that come first. */
	uint64_t *totals;
	/* Functions go by index, because KCachegrind takes one number for one function. */
	size_t first_number;
	bool *is_spelt_out;
	bool *has_namesake;
};

static void release_writer(struct writer *writer)
{
	struct names *all[] = { &writer->objects, &writer->files };

	for (size_t i = 0; i < OP_COUNT(all); i++) {
		op_strings_release(&all[i]->texts);
		op_map_release(&all[i]->index);
	}
	op_buffer_release(&writer->text);
	free(writer->totals);
	free(writer->is_spelt_out);
	free(writer->has_namesake);
}

static void add_name(struct writer *writer, struct names *names, const char *key, const char *name)
{
	uint64_t hash = op_hash_text(0, name);
	struct op_map_probe probe = op_map_probe(&names->index, hash);
	struct op_buffer *text = &writer->text;

	for (uintptr_t found; (found = op_map_next(&probe));) {
		if (!strcmp(names->texts.items[found - 1], name)) {
			op_buffer_printf(text, "%s=(%" PRIuPTR ")\n", key, found);
			return;
		}
	}
	text->failed |= !op_strings_add(&names->texts, name) ||
			!op_map_add(&names->index, hash, names->texts.count);
	op_buffer_printf(text, "%s=(%zu) ", key, names->texts.count);
	pp_add_escaped(text, *name ? name : UNKNOWN, 0);
	op_buffer_add_text(text, "\n");
}

struct function {
	const char *object;
	const char *file;
	uint32_t line;
};

static struct function describe(const struct pp_profile *profile, uint32_t index)
{
	const struct pp_symbol *symbol;

	if (index >= profile->n_symbols)
		return (struct function){ profile->images[index - profile->n_symbols]->name,
					  .file = UNKNOWN };
	symbol = profile->symbols[index];
	return (struct function){ symbol->image->name, symbol->file ?: UNKNOWN, symbol->line };
}

static void spell_function(struct writer *writer, uint32_t index)
{
	struct pp_profile *profile = writer->profile;
	struct op_buffer *text = &writer->text;
	struct pp_symbol *symbol;
	const char *name;

	if (index >= profile->n_symbols) {
		op_buffer_add_text(text, "[program ");
		pp_add_escaped(text, profile->images[index - profile->n_symbols]->short_name, 0);
		op_buffer_add_text(text, "]");
		return;
	}
	symbol = profile->symbols[index];
	name = pp_export_name(profile, symbol);
	pp_add_escaped(text, *name ? name : UNKNOWN, 0);
	if (writer->has_namesake[index] && symbol->kind == PP_SYMBOL_NAMED) {
		op_buffer_printf(text, " (line %" PRIu32 ")", symbol->line);
	} else if (writer->has_namesake[index]) {
		op_buffer_add_text(text, " (");
		pp_add_escaped(text, symbol->image->short_name, 0);
		op_buffer_printf(text, "+0x%" PRIx64 ")", symbol->address);
	}
}

static void add_function(struct writer *writer, const char *key, uint32_t index)
{
	op_buffer_printf(&writer->text, "%s=(%zu)", key, writer->first_number + index);
	if (!writer->is_spelt_out[index]) {
		op_buffer_add_text(&writer->text, " ");
		spell_function(writer, index);
	}
	writer->is_spelt_out[index] = true;
	op_buffer_add_text(&writer->text, "\n");
}

static void set_file(struct writer *writer, const char *key, const char *file)
{
	add_name(writer, &writer->files, key, file);
	writer->file = file;
}

static void begin_function(struct writer *writer, uint32_t index)
{
	struct function function = describe(writer->profile, index);

	op_buffer_add_text(&writer->text, "\n");
	add_name(writer, &writer->objects, "ob", function.object);
	set_file(writer, "fl", function.file);
	add_function(writer, "fn", index);
}

static void add_call(struct writer *writer, const struct pp_cost *cost)
{
	struct function callee = describe(writer->profile, cost->callee);

	add_name(writer, &writer->objects, "cob", callee.object);
	/* callgrind_annotate shortens the one path but not the other, and sees two functions. */
	if (strcmp(callee.file, writer->file) != 0)
		add_name(writer, &writer->files, "cfi", callee.file);
	add_function(writer, "cfn", cost->callee);
	/* It also takes the cost of 0 calls for the caller's own. */
	op_buffer_printf(&writer->text, "calls=%" PRIu64 " %" PRIu32 "\n", cost->n_calls ?: 1,
			 callee.line);
}

static void add_numbers(struct op_buffer *text, const uint64_t *values, size_t count)
{
	char number[PP_NUMBER_BYTES];

	for (size_t i = 0; i < count; i++) {
		op_buffer_add_text(text, " ");
		op_buffer_add_text(text, pp_format_count(values[i], number));
	}
	op_buffer_add_text(text, "\n");
}

static void add_cost(struct writer *writer, const struct pp_cost *cost)
{
	const char *home = describe(writer->profile, cost->function).file;
	const char *file = cost->file ?: home;

	if (strcmp(file, writer->file) != 0)
		set_file(writer, strcmp(file, home) != 0 ? "fi" : "fe", file);
	if (cost->callee != PP_NO_CALLEE)
		add_call(writer, cost);
	op_buffer_printf(&writer->text, "%" PRIu32, cost->line);
	for (size_t i = 0; i < writer->n_before; i++)
		op_buffer_add_text(&writer->text, " 0");
	add_numbers(&writer->text, cost->values, writer->width);
	for (size_t i = 0; cost->callee == PP_NO_CALLEE && i < writer->width; i++)
		writer->totals[writer->n_before + i] += cost->values[i];
}

/* callgrind_annotate goes by name and file alone, and would add up two such functions. */
static bool find_namesakes(struct writer *writer, const struct pp_costs *costs)
{
	struct pp_profile *profile = writer->profile;
	OP_SCOPED(op_map_release) struct op_map seen = { 0 };

	free(writer->has_namesake);
	writer->has_namesake = calloc(profile->n_symbols, sizeof(*writer->has_namesake));
	for (size_t i = 0; writer->has_namesake && i < costs->count; i++) {
		uint32_t index = costs->items[i]->function;
		uint64_t hash;
		uintptr_t first;

		if (index >= profile->n_symbols)
			break;
		hash = op_hash_text(0, pp_export_name(profile, profile->symbols[index]));
		hash = op_hash_text(hash, profile->symbols[index]->file);
		first = op_map_get(&seen, hash);
		if (!first && !op_map_add(&seen, hash, index + 1))
			return false;
		if (first && first != index + 1)
			writer->has_namesake[first - 1] = writer->has_namesake[index] = true;
	}
	return writer->has_namesake;
}

static bool write_side(struct writer *writer, const struct pp_export *export, size_t n_before)
{
	OP_SCOPED(pp_costs_release) struct pp_costs costs = { 0 };
	size_t n_functions = export->profile->n_symbols + export->profile->n_images;

	writer->profile = export->profile;
	writer->n_before = n_before;
	free(writer->is_spelt_out);
	writer->is_spelt_out = calloc(n_functions, sizeof(*writer->is_spelt_out));
	if (!writer->is_spelt_out || !pp_costs_build(&costs, export) ||
	    !find_namesakes(writer, &costs))
		return false;
	for (size_t i = 0; i < costs.count; i++) {
		uint32_t function = costs.items[i]->function;
		const char *home = describe(export->profile, function).file;

		if (!i || function != costs.items[i - 1]->function)
			begin_function(writer, function);
		add_cost(writer, costs.items[i]);
		if ((i + 1 == costs.count || function != costs.items[i + 1]->function) &&
		    strcmp(writer->file, home) != 0)
			set_file(writer, "fe", home);
		pp_flush(&writer->text, writer->out, false);
	}
	writer->first_number += n_functions;
	return true;
}

static void describe_events(struct op_buffer *text, const struct pp_export *export, bool is_old)
{
	for (const struct pp_series *series = export->series;
	     series < export->series + export->n_series; series++) {
		const struct odb_metric *metric = &series->class->metric;

		op_buffer_printf(text, "event: %s%s : %s", is_old ? OLD_PREFIX : "", series->name,
				 is_old ? "Old " : "");
		pp_add_escaped(text, metric->name, 0);
		if (series->column) {
			op_buffer_add_text(text, " ");
			pp_add_escaped(text, metric->columns[series->column].name, 0);
		}
		op_buffer_add_text(text, " (");
		pp_add_escaped(text, series->is_samples ? ODB_COLUMN_SAMPLES : series->unit, 0);
		op_buffer_add_text(text, ")\n");
	}
}

static void add_head(struct op_buffer *text, const struct pp_export *now,
		     const struct pp_export *old)
{
	op_buffer_add_text(text, "# callgrind format\nversion: 1\ncreator: opscope " PACKAGE_VERSION
				 "\ncmd: ");
	pp_add_escaped(text, *now->profile->origin.command ? now->profile->origin.command : "?", 0);
	op_buffer_add_text(text, "\npositions: line\n");
	describe_events(text, now, false);
	describe_events(text, old, true);
	op_buffer_add_text(text, "events:");
	for (size_t i = 0; i < now->n_series; i++)
		op_buffer_printf(text, " %s", now->series[i].name);
	for (size_t i = 0; i < old->n_series; i++)
		op_buffer_printf(text, " " OLD_PREFIX "%s", old->series[i].name);
	op_buffer_add_text(text, "\n");
}

bool pp_write_callgrind(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(pp_export_release) struct pp_export now = { 0 }, old = { 0 };
	OP_SCOPED(release_writer) struct writer writer = { .out = out, .first_number = 1 };

	if (!pp_export_prepare(report, &now, &old, err))
		return false;
	writer.width = now.n_series;
	writer.totals = calloc(now.n_series + old.n_series, sizeof(*writer.totals));
	add_head(&writer.text, &now, &old);
	if (!writer.totals || !write_side(&writer, &now, 0) ||
	    (report->old && !write_side(&writer, &old, now.n_series)))
		return op_fail_memory(err);
	op_buffer_add_text(&writer.text, "\ntotals:");
	add_numbers(&writer.text, writer.totals, now.n_series + old.n_series);
	pp_flush(&writer.text, out, true);
	return !writer.text.failed || op_fail_memory(err);
}
