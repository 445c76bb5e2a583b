// SPDX-License-Identifier: GPL-2.0-or-later
/* The pictures as files of their own, and the figures of fragmentation as text. */
#include "libpp/memory_pictures.h"

#include <inttypes.h>

#include "libutil/scoped.h"
#include "libutil/text.h"

static bool open_log(struct pp_block_log *log, const struct pp_report *report, struct op_error *err)
{
	bool needs_timeline = report->memory->layout == PP_MEMORY_LIFETIMES ||
			      report->memory->moment == PP_AT_PEAK;

	if (!pp_block_log_open(log, report->profile, report->spec, report->memory->pid, err))
		return false;
	if (!log->segment || (needs_timeline && !log->timeline.n_chunks))
		return op_fail(
			err, OP_ERR_NOT_FOUND,
			"this session does not say %s; record with \"opmem --timeline\"%s",
			report->memory->layout == PP_MEMORY_LIFETIMES ? "when each block lived"
								      : "where each block lay",
			needs_timeline ? ""
				       : ", or run \"opmem --snapshot\" while the program runs");
	if (log->n_others)
		op_inform(report->profile->options.notices,
			  "this is process %" PRIu64
			  ", the busiest of %zu; choose another with --pid or image:",
			  log->pid, log->n_others + 1);
	return true;
}

static bool build_maps(struct pp_heap_map maps[static ODB_N_RESOURCES], struct pp_block_log *log,
		       const struct pp_report *report, unsigned *resources, struct op_error *err)
{
	size_t moment = report->memory->moment;

	if (!open_log(log, report, err))
		return false;
	if (moment != PP_AT_PEAK && moment > log->n_snapshots)
		return op_fail(err, OP_ERR_NOT_FOUND,
			       "process %" PRIu64 " has no snapshot %zu: it has %zu", log->pid,
			       moment, log->n_snapshots);
	if (log->is_partial)
		op_warn(report->profile->options.notices,
			"not every block was recorded, and the others look like holes");
	if (!pp_heap_maps_build(maps, log, moment == PP_AT_PEAK ? 0 : moment ?: log->n_snapshots, err))
		return false;
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++)
		if (!maps[resource].n_blocks)
			*resources &= ~(1U << resource);
	return *resources || op_fail(err, OP_ERR_NOT_FOUND, "nothing was allocated at that moment");
}

static void add_map_text(struct op_buffer *out, const struct pp_heap_map *map)
{
	const struct pp_waste *total = &map->total;

	op_buffer_printf(out, "%s: %.1f%% waste ", pp_resource_words(map->resource)->title,
			 pp_waste_percent(total));
	pp_add_moment(out, map);
	op_buffer_printf(out, "\n%-16s  %-10s  %-12s  %-12s  %-12s  %-8s  %-12s  waste %%\n",
			 "region", "blocks", "used", "span", "pages", "holes", "largest-hole");
	for (size_t i = 0; i <= map->n_regions; i++) {
		const struct pp_waste *waste = i < map->n_regions ? &map->regions[i].waste : total;
		char name[24] = "total";

		if (i < map->n_regions)
			snprintf(name, sizeof(name), "%#" PRIx64,
				 map->blocks[map->regions[i].first].address);
		op_buffer_printf(out,
				 "%-16s  %-10" PRIu64 "  %-12" PRIu64 "  %-12" PRIu64
				 "  %-12" PRIu64 "  %-8" PRIu64 "  %-12" PRIu64 "  %.1f\n",
				 name, waste->n_blocks, waste->used_bytes, waste->span_bytes,
				 waste->page_bytes, waste->n_holes, waste->largest_hole_bytes,
				 pp_waste_percent(waste));
	}
}

bool pp_write_fragmentation_text(const struct pp_report *report, unsigned resources, FILE *out,
				 struct op_error *err)
{
	OP_SCOPED(pp_block_log_close) struct pp_block_log log = { 0 };
	OP_SCOPED(pp_heap_maps_release) struct pp_heap_map maps[ODB_N_RESOURCES] = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	if (!build_maps(maps, &log, report, &resources, err))
		return false;
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++) {
		if (!(resources >> resource & 1))
			continue;
		op_buffer_add_text(&text, text.len ? "\n" : "");
		add_map_text(&text, &maps[resource]);
	}
	pp_flush(&text, out, true);
	return !text.failed || op_fail_memory(err);
}

static void draw_process(struct pp_drawing *drawing, const struct pp_block_log *log)
{
	drawing->height += 10;
	pp_add_process(&drawing->text, log);
	pp_draw_line_of_text(drawing, PP_PEN_FAINT);
}

static bool draw_maps(struct pp_drawing *drawing, const struct pp_report *report,
		      unsigned resources, struct op_error *err)
{
	OP_SCOPED(pp_block_log_close) struct pp_block_log log = { 0 };
	OP_SCOPED(pp_heap_maps_release) struct pp_heap_map maps[ODB_N_RESOURCES] = { 0 };

	if (!build_maps(maps, &log, report, &resources, err))
		return false;
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++)
		if (resources >> resource & 1)
			pp_draw_heap_map(drawing, &maps[resource]);
	draw_process(drawing, &log);
	return true;
}

static bool draw_lifetimes(struct pp_drawing *drawing, const struct pp_report *report,
			   unsigned resources, struct op_error *err)
{
	const struct pp_memory_view *view = report->memory;
	OP_SCOPED(pp_block_log_close) struct pp_block_log log = { 0 };
	OP_SCOPED(pp_lifetimes_release) struct pp_lifetimes all[ODB_N_RESOURCES] = { 0 };
	OP_SCOPED(op_drop_memory)
	bool *is_wrapper = pp_find_wrappers(report->profile, &view->wrappers);
	const struct pp_lifetime_options options = { view->by_stack, view->start_ns, view->end_ns,
						     is_wrapper,     PP_PLOT_WIDTH,  0 };

	if (!is_wrapper)
		return op_fail_memory(err);
	if (!open_log(&log, report, err) || !pp_lifetimes_build(all, &log, &options, err))
		return false;
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++)
		if (resources >> resource & 1 && all[resource].n_blocks)
			pp_draw_lifetimes(drawing, &all[resource], &log, is_wrapper);
	draw_process(drawing, &log);
	return true;
}

static bool draw_sizes(struct pp_drawing *drawing, const struct pp_report *report,
		       unsigned resources, struct op_error *err)
{
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++) {
		OP_SCOPED(pp_allocations_release) struct pp_allocations all = { 0 };

		if (!(resources >> resource & 1))
			continue;
		if (!pp_allocations_gather(&all, report->profile, resource))
			return op_fail_memory(err);
		pp_draw_sizes(drawing, &all);
	}
	return true;
}

bool pp_write_memory_svg(const struct pp_report *report, FILE *out, struct op_error *err)
{
	enum pp_memory_layout layout = report->memory->layout;
	OP_SCOPED(pp_drawing_release) struct pp_drawing drawing = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer file = { 0 };
	unsigned resources;

	if (!pp_memory_resources(report, &resources, err) ||
	    !(layout == PP_MEMORY_SIZES	      ? draw_sizes
	      : layout == PP_MEMORY_LIFETIMES ? draw_lifetimes
					      : draw_maps)(&drawing, report, resources, err))
		return false;
	pp_drawing_finish(&drawing, true, &file);
	pp_flush(&file, out, true);
	return !file.failed || op_fail_memory(err);
}
