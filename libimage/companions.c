// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/companions.h"

#include <dwarf.h>

#include "libutil/path.h"
#include "libutil/scoped.h"

/* The columns of a package's index. Version 2 gives the last number another meaning. */
enum {
	COLUMN_INFO = 1,
	COLUMN_ABBREV = 3,
	COLUMN_STR_OFFSETS = 6,
	COLUMN_RNGLISTS = 8
};

void companion_close(struct companion *companion)
{
	dwarf_file_close(&companion->dwarf);
	elf_file_close(companion->file);
	*companion = (struct companion){ 0 };
}

static struct op_id make_id(const void *bytes, size_t len)
{
	struct op_id id = { .kind = OP_ID_BUILD, .len = (uint8_t)len };

	if (!bytes || !len || len > OP_ID_MAX_BYTES)
		return (struct op_id){ 0 };
	memcpy(id.bytes, bytes, len);
	return id;
}

/* The file's name and ID from GNU's link, or from DWARF 5's, which both ends of the link have. */
static const char *read_shared_link(struct elf_file *file, struct op_id *id)
{
	struct op_cursor in = elf_file_raw(file, elf_file_section(file, ".gnu_debugaltlink"));
	struct op_error ignored;
	const char *name;
	uint64_t len;

	if (op_cursor_left(&in)) {
		name = op_cursor_string(&in);
		len = op_cursor_left(&in);
	} else {
		if (!elf_file_contents(file, elf_file_section(file, ".debug_sup"), &in, &ignored))
			return NULL;
		op_cursor_bytes(&in, 3); /* Its version, and which end this is. */
		name = op_cursor_string(&in);
		len = op_cursor_uleb(&in);
	}
	*id = make_id(op_cursor_bytes(&in, len), len);
	return id->len ? name : NULL;
}

static bool open_shared(const struct op_strings *found, const struct op_id *id,
			struct companion *ret)
{
	struct op_error ignored;

	for (size_t i = 0; i < found->count; i++) {
		if (elf_file_open(found->items[i], &ret->file, &ignored)) {
			ret->id = ret->file->build_id;
			if (!ret->id.len)
				read_shared_link(ret->file, &ret->id);
			if (op_id_equal(&ret->id, id))
				return true;
		}
		companion_close(ret);
	}
	return false;
}

/*
 * A relative name is from the directory that the debug file was in, which may not be where it is.
 */
static void find_relative(struct sources *sources, const struct elf_file *debug, const char *name,
			  struct op_strings *found)
{
	const char *path = sources->path;

	if (debug->path)
		finder_find_beside(sources->finder, found, debug->path, "%s", name);
	if (path[0] == '/')
		finder_find_checked(sources->finder, found, "%.*s%s",
				    (int)(op_base_name(path) - path), path, name);
}

bool companion_open_shared(struct sources *sources, struct elf_file *debug, struct companion *ret,
			   struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };
	struct image_finder *finder = sources->finder;
	struct op_id id;
	const char *name = read_shared_link(debug, &id);

	if (!name)
		return true;
	finder_find_kept(finder, &found, &id, IMAGE_KEPT_DEBUG);
	finder_find_by_build_id(finder, &found, &id, ".debug");
	if (name[0] == '/')
		finder_find_checked(finder, &found, "%s", name);
	find_relative(sources, debug, name[0] == '/' ? op_base_name(name) : name, &found);
	finder_find_in_trees(finder, &found, op_base_name(name));
	if (!open_shared(&found, &id, ret)) {
		op_strings_release(&found);
		server_fetch(finder_server(finder),
			     (struct server_request){ SERVER_DEBUG_FILE, &id, name }, &found);
		if (!open_shared(&found, &id, ret))
			return op_fail(err, OP_ERR_NOT_FOUND,
				       "its dwz file %s is missing or from another build; "
				       "give its directory with --image-path",
				       name);
	}
	if (dwarf_file_load(&ret->dwarf, ret->file, false, err) &&
	    dwarf_file_begin(&ret->dwarf, false, err))
		return true;
	op_error_prefix(err, "%s", ret->file->path);
	companion_close(ret);
	return false;
}

const char *companion_split_name(const struct unit *unit)
{
	Dwarf_Die root = unit->root;

	return dwarf_die_string(&root, unit->version < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name);
}

/* libdw misses a version 4 skeleton's ID if it has children, as Rust's do. */
static uint64_t split_id(const struct unit *unit)
{
	Dwarf_Die root = unit->root;
	uint64_t id = 0;

	if (unit->version < 5)
		return dwarf_die_number(&root, DW_AT_GNU_dwo_id);
	dwarf_cu_info(root.cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

static bool take_unit(struct companion *from, const struct unit *skeleton, struct unit *unit)
{
	struct op_error ignored;
	Dwarf_CU *cu = NULL;

	if (!dwarf_file_begin(&from->dwarf, true, &ignored))
		return false;
	while (!dwarf_get_units(from->dwarf.dwarf, cu, &cu, NULL, NULL, NULL, NULL))
		if (unit_init_split(unit, &from->dwarf, cu, skeleton) &&
		    split_id(unit) == split_id(skeleton))
			return true;
	return false;
}

static uint64_t cell(struct op_cursor table, uint64_t index, size_t each)
{
	op_cursor_bytes(&table, index * each);
	return op_cursor_uint(&table, each);
}

/* The row of @id in the index's hash table, from 1; or 0. */
static uint64_t find_row(struct op_cursor ids, struct op_cursor rows, uint64_t slots, uint64_t id)
{
	for (uint64_t i = 0, slot = id; i < slots; i++, slot += id >> 32 | 1) {
		const uint64_t row = cell(rows, slot & (slots - 1), 4);

		if (!row || cell(ids, slot & (slots - 1), 8) == id)
			return row;
	}
	return 0;
}

/* Narrows the sections of a package to the share of one unit. */
static bool narrow_to_unit(struct op_cursor index, uint64_t id, struct dwarf_file *dwarf)
{
	const uint64_t version = op_cursor_u32(&index), columns = op_cursor_u32(&index);
	const uint64_t units = op_cursor_u32(&index), slots = op_cursor_u32(&index);
	const struct op_cursor ids = op_cursor_slice(&index, slots * 8);
	const struct op_cursor rows = op_cursor_slice(&index, slots * 4);
	const struct op_cursor kinds = op_cursor_slice(&index, columns * 4);
	const struct op_cursor offsets = op_cursor_slice(&index, units * columns * 4);
	const uint64_t row = index.failed ? 0 : find_row(ids, rows, slots, id);

	for (uint64_t i = 0; row && i < columns; i++) {
		const uint64_t kind = cell(kinds, i, 4), at = (row - 1) * columns + i;
		enum dwarf_part part = DWARF_RNGLISTS;
		struct op_cursor rest;

		if (kind == COLUMN_INFO)
			part = DWARF_INFO;
		else if (kind == COLUMN_ABBREV)
			part = DWARF_ABBREV;
		else if (kind == COLUMN_STR_OFFSETS)
			part = DWARF_STR_OFFSETS;
		else if (kind != COLUMN_RNGLISTS || version != 5)
			continue;
		rest = dwarf_file_at(dwarf, part, cell(offsets, at, 4));
		dwarf->parts[part] = op_cursor_slice(&rest, cell(index, at, 4));
	}
	return row;
}

static bool load_split(const char *path, struct companion *ret)
{
	struct op_error ignored;

	return elf_file_open(path, &ret->file, &ignored) &&
	       dwarf_file_load(&ret->dwarf, ret->file, true, &ignored);
}

/* A package has no ID of its own, so the right one is that which has the unit @id. */
static void find_package(struct sources *sources, const struct elf_file *debug, uint64_t id,
			 struct package *package)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };
	struct companion *all = &package->all;
	char name[PATH_MAX];

	package->searched = true;
	snprintf(name, sizeof(name), "%s.dwp", op_base_name(sources->path));
	finder_find_kept(sources->finder, &found, &sources->id, FINDER_KEPT_DWP);
	find_relative(sources, debug, name, &found);
	finder_find_in_trees(sources->finder, &found, name);
	for (size_t i = 0; i < found.count; i++) {
		struct op_error ignored;

		if (load_split(found.items[i], all) &&
		    elf_file_contents(all->file, elf_file_section(all->file, ".debug_cu_index"),
				      &package->index, &ignored)) {
			struct dwarf_file trial = all->dwarf;

			if (narrow_to_unit(package->index, id, &trial))
				return;
		}
		companion_close(all);
	}
}

static void find_split(struct sources *sources, const struct elf_file *debug,
		       const struct unit *skeleton, const struct op_id *id,
		       struct op_strings *found)
{
	const char *name = companion_split_name(skeleton);
	Dwarf_Die root = skeleton->root;
	const char *dir = dwarf_die_string(&root, DW_AT_comp_dir);

	finder_find_kept(sources->finder, found, id, FINDER_KEPT_DWO);
	if (name[0] == '/') {
		finder_find_checked(sources->finder, found, "%s", name);
	} else {
		finder_find_checked(sources->finder, found, "%s/%s", dir ? dir : ".", name);
		find_relative(sources, debug, name, found);
	}
	find_relative(sources, debug, op_base_name(name), found);
	finder_find_in_trees(sources->finder, found, op_base_name(name));
}

bool companion_open_split(struct sources *sources, const struct elf_file *debug,
			  const struct unit *skeleton, struct package *package,
			  struct companion *ret, struct unit *unit, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings found = { 0 };
	const uint64_t number = split_id(skeleton);
	const struct op_id id = make_id(&(uint64_t){ htobe64(number) }, sizeof(number));

	if (!package->searched)
		find_package(sources, debug, number, package);
	ret->dwarf = package->all.dwarf;
	if (package->all.file && narrow_to_unit(package->index, number, &ret->dwarf) &&
	    take_unit(ret, skeleton, unit))
		return true;
	companion_close(ret);
	find_split(sources, debug, skeleton, &id, &found);
	for (size_t i = 0; i < found.count; i++) {
		ret->id = id;
		if (load_split(found.items[i], ret) && take_unit(ret, skeleton, unit))
			return true;
		companion_close(ret);
	}
	return op_fail(err, OP_ERR_NOT_FOUND,
		       "%s is missing or from another build; give its directory with --image-path",
		       companion_split_name(skeleton));
}
