// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/debug_info.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

#include "libimage/inlines.h"
#include "libimage/line_table.h"
#include "libutil/array.h"

struct unit_details {
	struct line_table lines;
	bool inlines_opened;
	struct inlines inlines; /* Its unit is NULL if the split unit is missing. */
	struct companion split_file;
	struct unit split;
};

struct indexed_unit {
	struct unit unit;
	struct unit_details *details; /* NULL until an address falls in it. */
};

struct debug_info {
	struct sources *sources;
	struct elf_file *file;
	struct dwarf_file dwarf;
	struct companion shared;
	struct package package;
	struct indexed_unit *units;
	size_t n_units;
	size_t capacity;
	struct spans index; /* Of @units. */
	bool warned;
};

/* Once for each image: whatever is wrong with one unit is usually wrong with many. */
static void warn(struct debug_info *info, const char *lost, const struct op_error *err)
{
	if (!info->warned)
		op_warn(info->sources->notices, "%s of %s are missing: %s", lost,
			info->sources->path, err->text);
	info->warned = true;
}

static struct code_bounds bounds_of(const struct elf_file *file)
{
	struct code_bounds bounds = { .start = UINT64_MAX };

	for (size_t i = 1; i < file->n_sections; i++) {
		const GElf_Shdr *header = &file->sections[i].header;

		if (elf_section_is_code(&file->sections[i]) && header->sh_size) {
			bounds.start = OP_MIN(bounds.start, header->sh_addr);
			bounds.end = OP_MAX(bounds.end, header->sh_addr + header->sh_size);
		}
	}
	return bounds;
}

/* In strict DWARF 2, a unit cannot tell of code that it has outside .text. Its functions do. */
static bool add_functions(struct unit *unit, uint32_t value, struct spans *index)
{
	Dwarf_Die child;

	if (unit->version > 2 || dwarf_hasattr(&unit->root, DW_AT_ranges))
		return true;
	for (int status = dwarf_child(&unit->root, &child); !status;
	     status = dwarf_siblingof(&child, &child))
		if (dwarf_tag(&child) == DW_TAG_subprogram &&
		    !unit_add_ranges(unit, &child, value, index))
			return false;
	return true;
}

/* From the units themselves, because clang writes no .debug_aranges and a program may mix both. */
static bool index_units(struct debug_info *info, struct op_error *err)
{
	const struct code_bounds bounds = bounds_of(info->file);
	Dwarf_CU *cu = NULL;
	int status;

	while (errno = 0,
	       !(status = dwarf_get_units(info->dwarf.dwarf, cu, &cu, NULL, NULL, NULL, NULL))) {
		const size_t before = info->index.count;
		struct unit unit;

		if (!unit_init(&unit, &info->dwarf, cu, bounds))
			continue;
		if (!op_reserve(info->units, info->capacity, info->n_units + 1) ||
		    !unit_add_ranges(&unit, &unit.root, (uint32_t)info->n_units, &info->index) ||
		    !add_functions(&unit, (uint32_t)info->n_units, &info->index))
			return op_fail_memory(err);
		if (info->index.count > before)
			info->units[info->n_units++] = (struct indexed_unit){ .unit = unit };
	}
	if (status < 0 && errno == ENOMEM)
		return op_fail_memory(err);
	if (status < 0) {
		op_error_set(err, OP_ERR_CORRUPT, "its DWARF is damaged");
		warn(info, "some lines", err);
	}
	return spans_seal(&info->index) || op_fail_memory(err);
}

static bool load(struct debug_info *info, struct op_error *err)
{
	if (!dwarf_file_load(&info->dwarf, info->file, false, err) ||
	    !dwarf_file_begin(&info->dwarf, false, err))
		return false;
	if (!companion_open_shared(info->sources, info->file, &info->shared, err))
		warn(info, "inlined functions", err);
	else if (info->shared.file)
		dwarf_setalt(info->dwarf.dwarf, info->shared.dwarf.dwarf);
	return index_units(info, err);
}

struct debug_info *debug_info_open(struct sources *sources, struct elf_file *file)
{
	struct debug_info *info = calloc(1, sizeof(*info));
	struct op_error err;

	if (info) {
		*info = (struct debug_info){ .sources = sources, .file = file };
		if (load(info, &err))
			return info;
	}
	op_warn(sources->notices, "cannot read the lines in %s: %s",
		file->path ? file->path : sources->path, info ? err.text : "out of memory");
	debug_info_close(info);
	return NULL;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	for (size_t i = 0; i < info->n_units; i++) {
		struct unit_details *details = info->units[i].details;

		if (details) {
			line_table_release(&details->lines);
			inlines_release(&details->inlines);
			companion_close(&details->split_file);
		}
		free(details);
	}
	free(info->units);
	spans_release(&info->index);
	dwarf_file_close(&info->dwarf);
	companion_close(&info->shared);
	companion_close(&info->package.all);
	free(info);
}

static bool read_lines(struct debug_info *info, struct indexed_unit *unit)
{
	struct op_error err;

	if (unit->details)
		return true;
	unit->details = calloc(1, sizeof(*unit->details));
	if (!unit->details)
		op_error_set(&err, OP_ERR_MEMORY, "out of memory");
	if (!unit->details || !line_table_read(&unit->details->lines, &unit->unit,
					       info->shared.dwarf.parts[DWARF_STR], &err))
		warn(info, "some lines", &err);
	return unit->details;
}

/* Several units may claim an inline function's one copy. The linker kept the first one's. */
static struct indexed_unit *find_line(struct debug_info *info, uint64_t address,
				      struct image_location *ret)
{
	const struct span *span = spans_lowest(&info->index, address);

	for (const struct span *next = spans_first(&info->index, address); span;) {
		struct indexed_unit *unit = &info->units[span->value];

		errno = 0;
		if (read_lines(info, unit) &&
		    line_table_find(&unit->details->lines, address, ret)) {
			if (!ret->file && errno == ENOMEM)
				warn(info, "some lines",
				     &(struct op_error){ .text = "out of memory" });
			return unit;
		}
		span = next;
		next = next ? spans_next(&info->index, next, address) : NULL;
	}
	return NULL;
}

bool debug_info_line(struct debug_info *info, uint64_t address, struct image_location *ret)
{
	return find_line(info, address, ret);
}

static void open_inlines(struct debug_info *info, struct indexed_unit *unit)
{
	struct unit_details *details = unit->details;
	struct op_error err;

	if (details->inlines_opened)
		return;
	details->inlines_opened = true;
	if (!companion_split_name(&unit->unit))
		details->inlines.unit = &unit->unit;
	else if (companion_open_split(info->sources, info->file, &unit->unit, &info->package,
				      &details->split_file, &details->split, &err))
		details->inlines.unit = &details->split;
	else
		warn(info, "inlined functions", &err);
}

size_t debug_info_locations(struct debug_info *info, uint64_t address, struct image_location *out,
			    size_t capacity)
{
	struct indexed_unit *unit = capacity ? find_line(info, address, out) : NULL;
	struct inline_walk walk = { 0 };
	const struct inlined_call *call;
	struct op_error err;
	size_t last = 0;

	if (!unit)
		return 0;
	open_inlines(info, unit);
	if (unit->details->inlines.unit &&
	    !inlines_at(&unit->details->inlines, address, &walk, &err))
		warn(info, "some inlined functions", &err);
	/*
	 * A call without a name or without room gives way to its caller, so the symbol stays last.
	 */
	while ((call = inlines_next(&walk))) {
		if (call->function && last + 1 < capacity)
			out[last++].function = call->function;
		out[last] = (struct image_location){
			.file = line_table_file(&unit->details->lines, call->file),
			.line = call->line,
		};
	}
	return last + 1;
}

bool debug_info_companions(struct debug_info *info,
			   bool (*each)(void *context, const struct elf_file *file,
					const struct op_id *id, const char *suffix),
			   void *context)
{
	const struct companion *shared = &info->shared, *package = &info->package.all;

	for (size_t i = 0; i < info->n_units; i++) {
		struct indexed_unit *unit = &info->units[i];
		const struct companion *split;

		if (!companion_split_name(&unit->unit) || !read_lines(info, unit))
			continue;
		open_inlines(info, unit);
		split = &unit->details->split_file;
		if (split->file && !each(context, split->file, &split->id, FINDER_KEPT_DWO))
			return false;
	}
	return (!shared->file || each(context, shared->file, &shared->id, IMAGE_KEPT_DEBUG)) &&
	       (!package->file ||
		each(context, package->file, &info->sources->id, FINDER_KEPT_DWP));
}
