// SPDX-License-Identifier: GPL-2.0-or-later
/* The memory reports as CSV and JSON. Both have the same fields. */
#include <inttypes.h>

#include "libpp/memory.h"
#include "libutil/escape.h"
#include "libutil/scoped.h"

static const char *const figure_names[PP_N_FIGURES] = {
	[PP_FIGURE_BLOCKS] = "blocks",
	[PP_FIGURE_BYTES] = "bytes",
	[PP_FIGURE_REALLOCATIONS] = "reallocations",
	[PP_FIGURE_SHORT_LIVED] = "short_lived",
	[PP_FIGURE_LIFESPAN] = "mean_lifespan_ns",
	[PP_FIGURE_PEAK] = "at_peak",
	[PP_FIGURE_LEAKED] = "leaked",
	[PP_FIGURE_LEAKED_BLOCKS] = "leaked_blocks",
	[PP_FIGURE_FREED] = "freed_blocks",
};

struct writer {
	const struct pp_report *report;
	FILE *file;
	bool is_json;
	struct op_buffer out;
	bool needs_comma;
};

static void release_writer(struct writer *writer)
{
	op_buffer_release(&writer->out);
}

/* @name is NULL within an array. */
static void start_field(struct writer *writer, const char *name)
{
	op_buffer_add_text(&writer->out, writer->needs_comma ? "," : "");
	if (writer->is_json && name)
		op_buffer_printf(&writer->out, "\"%s\":", name);
	writer->needs_comma = true;
}

static void put_number(struct writer *writer, const char *name, uint64_t number)
{
	start_field(writer, name);
	op_buffer_printf(&writer->out, "%" PRIu64, number);
}

static void put_text(struct writer *writer, const char *name, const char *text)
{
	start_field(writer, name);
	(writer->is_json ? op_add_json : op_add_csv)(&writer->out, text ?: "");
}

static void open_json(struct writer *writer, const char *name, const char *bracket)
{
	start_field(writer, name);
	op_buffer_add_text(&writer->out, bracket);
	writer->needs_comma = false;
}

static void close_json(struct writer *writer, const char *bracket)
{
	op_buffer_add_text(&writer->out, bracket);
	writer->needs_comma = true;
}

static void start_row(struct writer *writer, enum odb_resource resource)
{
	if (writer->is_json)
		open_json(writer, NULL, "\n{");
	else
		put_text(writer, NULL, odb_resource_name(resource));
}

static void end_row(struct writer *writer)
{
	op_buffer_add_text(&writer->out, writer->is_json ? "}" : "\n");
	writer->needs_comma = writer->is_json;
	pp_flush(&writer->out, writer->file, false);
}

static void put_figures(struct writer *writer, const struct pp_allocation *item)
{
	for (size_t i = 0; i < PP_N_FIGURES; i++)
		put_number(writer, figure_names[i], item->figures[i]);
}

static void put_frame(struct writer *writer, const struct pp_frame *frame)
{
	put_text(writer, "function", pp_symbol_name(writer->report->profile, frame->symbol));
	put_text(writer, "image", frame->symbol->image->name);
	put_text(writer, "file", frame->file);
	put_number(writer, "line", frame->line);
}

/* From the inside out. CSV has the names in one field, a line each. */
static void put_stack(struct writer *writer, const struct pp_allocation *item)
{
	struct pp_profile *profile = writer->report->profile;
	OP_SCOPED(op_buffer_release) struct op_buffer names = { 0 };
	struct pp_frame_walk walk = { item->place, item->caller, 0 };

	if (writer->is_json)
		open_json(writer, "stack", "[");
	for (const struct pp_frame *frame; (frame = pp_next_frame(profile, &walk));) {
		if (!writer->is_json) {
			op_buffer_printf(&names, "%s%s", names.len ? "\n" : "",
					 pp_symbol_name(profile, frame->symbol));
			continue;
		}
		open_json(writer, NULL, "{");
		put_frame(writer, frame);
		close_json(writer, "}");
	}
	if (writer->is_json)
		close_json(writer, "]");
	else
		put_text(writer, NULL, op_buffer_text(&names));
	start_field(writer, "truncated");
	op_buffer_add_text(&writer->out, walk.caller == ODB_NODE_TRUNCATED ? "true" : "false");
	writer->out.failed |= names.failed;
}

static void put_rows(struct writer *writer, const struct pp_allocations *all)
{
	const struct pp_memory_view *view = writer->report->memory;

	for (size_t i = 0; view->layout == PP_MEMORY_SIZES && i < all->n_sizes; i++) {
		start_row(writer, all->resource);
		put_number(writer, "least", all->sizes[i].least);
		put_number(writer, "most", all->sizes[i].most);
		put_number(writer, "blocks", all->sizes[i].blocks);
		put_number(writer, "bytes", all->sizes[i].bytes);
		end_row(writer);
	}
	for (size_t i = 0; view->layout != PP_MEMORY_SIZES && i < all->count; i++) {
		if (!pp_memory_shows(view, all, &all->items[i]))
			continue;
		start_row(writer, all->resource);
		put_figures(writer, &all->items[i]);
		if (view->layout == PP_MEMORY_ALLOCATORS)
			put_frame(writer, all->items[i].frame);
		else
			put_stack(writer, &all->items[i]);
		end_row(writer);
	}
}

static void put_titles(struct writer *writer)
{
	enum pp_memory_layout layout = writer->report->memory->layout;

	op_buffer_add_text(&writer->out, "resource");
	for (size_t i = 0; layout != PP_MEMORY_SIZES && i < PP_N_FIGURES; i++)
		op_buffer_printf(&writer->out, ",%s", figure_names[i]);
	op_buffer_add_text(&writer->out, layout == PP_MEMORY_SIZES ? ",least,most,blocks,bytes\n"
					 : layout == PP_MEMORY_ALLOCATORS
						 ? ",function,image,file,line\n"
						 : ",stack,truncated\n");
}

static void put_resource(struct writer *writer, const struct pp_allocations *all)
{
	if (!writer->is_json) {
		put_rows(writer, all);
		return;
	}
	open_json(writer, odb_resource_name(all->resource), "{");
	put_number(writer, "sample_bytes", all->sample_bytes);
	put_number(writer, "processes", all->n_processes);
	open_json(writer, "total", "{");
	put_figures(writer, &all->total);
	close_json(writer, "}");
	open_json(writer, "rows", "[");
	put_rows(writer, all);
	close_json(writer, "]}\n");
}

static bool write_data(const struct pp_report *report, bool is_json, FILE *out,
		       struct op_error *err)
{
	OP_SCOPED(release_writer) struct writer writer = { report, out, .is_json = is_json };
	unsigned resources;

	if (!pp_memory_resources(report, &resources, err))
		return false;
	if (is_json)
		open_json(&writer, NULL, "{");
	else if (!report->style.no_header)
		put_titles(&writer);
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++) {
		OP_SCOPED(pp_allocations_release) struct pp_allocations all = { 0 };

		if (!(resources >> resource & 1))
			continue;
		if (!pp_memory_gather(report, resource, &all))
			return op_fail_memory(err);
		put_resource(&writer, &all);
	}
	if (is_json)
		close_json(&writer, "}\n");
	pp_flush(&writer.out, out, true);
	return !writer.out.failed || op_fail_memory(err);
}

bool pp_write_memory_csv(const struct pp_report *report, FILE *out, struct op_error *err)
{
	return write_data(report, false, out, err);
}

bool pp_write_memory_json(const struct pp_report *report, FILE *out, struct op_error *err)
{
	return write_data(report, true, out, err);
}
