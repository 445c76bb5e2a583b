// SPDX-License-Identifier: GPL-2.0-or-later
/* What the formats of the memory reports share. */
#include "libpp/memory.h"

#include <inttypes.h>

#include "libutil/path.h"
#include "libutil/text.h"

const struct pp_resource_words *pp_resource_words(enum odb_resource resource)
{
	static const struct pp_resource_words words[ODB_N_RESOURCES] = {
		[ODB_RESOURCE_HEAP] = { "Heap", "block", "blocks", "freed" },
		[ODB_RESOURCE_POOL] = { "Pools", "block", "blocks", "freed" },
		[ODB_RESOURCE_MAPPING] = { "Anonymous mappings", "mapping", "mappings",
					   "unmapped" },
		[ODB_RESOURCE_DESCRIPTOR] = { "File descriptors", "descriptor", "descriptors",
					      "closed" },
	};

	return &words[resource];
}

void pp_add_blocks(struct op_buffer *out, enum odb_resource resource, uint64_t count)
{
	const struct pp_resource_words *words = pp_resource_words(resource);

	op_buffer_printf(out, "%" PRIu64 " %s", count, count == 1 ? words->block : words->blocks);
}

bool pp_memory_resources(const struct pp_report *report, unsigned *ret, struct op_error *err)
{
	unsigned present = pp_profile_resources(report->profile);

	if (!present)
		return op_fail(
			err, OP_ERR_NOT_FOUND,
			"this session has no allocations; record them with \"opmem COMMAND\"");
	*ret = present & (report->memory->resources ?: ODB_ALL_RESOURCES);
	if (report->memory->layout == PP_MEMORY_SIZES ||
	    report->memory->layout == PP_MEMORY_FRAGMENTATION)
		*ret &= ~(1U << ODB_RESOURCE_DESCRIPTOR);
	return *ret || op_fail(err, OP_ERR_NOT_FOUND,
			       "this session has nothing to show of that --resource");
}

enum pp_figure pp_memory_figure(const struct pp_memory_view *view)
{
	if (view->layout == PP_MEMORY_LEAKS)
		return PP_FIGURE_LEAKED;
	return view->layout == PP_MEMORY_PEAK ? PP_FIGURE_PEAK : view->sort;
}

bool pp_memory_gather(const struct pp_report *report, enum odb_resource resource,
		      struct pp_allocations *all)
{
	const struct pp_memory_view *view = report->memory;
	enum pp_figure figure = pp_memory_figure(view);
	size_t n_kept = 0;

	if (!pp_allocations_gather(all, report->profile, resource) ||
	    (view->layout == PP_MEMORY_ALLOCATORS &&
	     !pp_allocations_by_allocator(all, &view->wrappers, view->by_line)))
		return false;
	for (size_t i = 0; i < all->count; i++) {
		const uint64_t *figures = all->items[i].figures;

		if (view->layout == PP_MEMORY_LEAKS
			    ? figures[figure] || figures[PP_FIGURE_LEAKED_BLOCKS]
			    : view->layout != PP_MEMORY_PEAK || figures[figure])
			all->items[n_kept++] = all->items[i];
	}
	all->count = n_kept;
	pp_allocations_sort(all, figure, view->reverse);
	return true;
}

bool pp_memory_shows(const struct pp_memory_view *view, const struct pp_allocations *all,
		     const struct pp_allocation *item)
{
	enum pp_figure figure = pp_memory_figure(view);

	/* These are no shares of anything. */
	if (figure == PP_N_FIGURES || figure == PP_FIGURE_LIFESPAN || !all->total.figures[figure])
		figure = PP_FIGURE_BLOCKS;
	return pp_percent(item->figures[figure], all->total.figures[figure]) >= view->threshold;
}

void pp_add_frame_line(struct op_buffer *out, const struct pp_frame *frame, bool long_filenames)
{
	if (!frame->file || !*frame->file)
		return;
	op_add_printable(out, long_filenames ? frame->file : op_base_name(frame->file));
	op_buffer_printf(out, ":%" PRIu32, frame->line);
}
