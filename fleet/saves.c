// SPDX-License-Identifier: GPL-2.0-or-later
#include "fleet/saves.h"

#include <fcntl.h>
#include <string.h>

#include "libdb/listing.h"
#include "libdb/session.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

static bool follow(const struct odb_listing *listing, struct op_map *series)
{
	for (size_t i = 0; i < listing->count; i++) {
		const uint64_t one = listing->files[i].epochs.series;

		if (one && !op_map_get(series, one) && !op_map_add(series, one, true))
			return false;
	}
	return true;
}

static bool holds_any(int samples, const char *name, const struct op_map *series)
{
	OP_SCOPED(odb_listing_release) struct odb_listing listing = { 0 };
	struct op_error ignored;

	if (name[0] == '.' || !strcmp(name, ODB_CURRENT) ||
	    !odb_listing_read(&listing, samples, name, &ignored))
		return false;
	for (size_t i = 0; i < listing.count; i++)
		if (op_map_get(series, listing.files[i].epochs.series))
			return true;
	return false;
}

bool fleet_find_saves(const char *samples, struct op_map *series, struct op_strings *names,
		      struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int dir = open(samples, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OP_SCOPED(odb_listing_release) struct odb_listing current = { 0 };
	OP_SCOPED(op_strings_release) struct op_strings all = { 0 };
	const bool has_current = dir >= 0 && odb_listing_read(&current, dir, ODB_CURRENT, err);

	if (has_current && !follow(&current, series))
		return op_fail_memory(err);
	if (dir < 0 || !series->count || !op_list_dir(dir, ".", &all, err))
		return true;
	for (size_t i = 0; i < all.count; i++)
		if (holds_any(dir, all.items[i], series) && !op_strings_add(names, all.items[i]))
			return op_fail_memory(err);
	return !names->count || !op_strings_contain(&all, ODB_CURRENT) ||
	       op_strings_add(names, ODB_CURRENT) || op_fail_memory(err);
}
