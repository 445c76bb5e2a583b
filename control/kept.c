// SPDX-License-Identifier: GPL-2.0-or-later
#include "control/kept.h"

#include <fcntl.h>
#include <string.h>

#include "libdb/session.h"
#include "libimage/keep.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

static bool is_kept_name(const char *name)
{
	size_t id_len = strspn(name, "0123456789abcdefh");

	return id_len >= 8 && (!name[id_len] || !strcmp(name + id_len, IMAGE_KEPT_NAMES) ||
			       !strcmp(name + id_len, IMAGE_KEPT_DEBUG) ||
			       !strcmp(name + id_len, IMAGE_KEPT_SYMBOLS));
}

bool kept_measure(const struct directory *directory, struct op_map *bytes, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };

	if (!op_list_dir(directory->images, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		const uint64_t key = kept_key(names.items[i]);
		const uintptr_t so_far = op_map_get(bytes, key);
		const uintptr_t more = op_tree_bytes(directory->images, names.items[i]);

		if (so_far)
			op_map_remove(bytes, key, so_far);
		if (so_far + more && !op_map_add(bytes, key, so_far + more))
			return op_fail_memory(err);
	}
	return true;
}

static bool add_key(struct op_map *set, uint64_t key)
{
	return op_map_get(set, key) || op_map_add(set, key, 1);
}

/* False if something could not be read, so that what it needs is not known. */
static bool add_needs(int samples, const char *session, struct catalog *catalog,
		      struct op_map *needed)
{
	OP_SCOPED(op_drop_fd)
	int dir = openat(samples, session, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OP_SCOPED(odb_listing_release) struct odb_listing listing = { 0 };
	struct op_error ignored;

	if (dir < 0)
		return errno == ENOTDIR;
	if (!odb_listing_read(&listing, dir, ".", &ignored))
		return false;
	for (size_t i = 0; i < listing.count; i++) {
		const struct segment_facts *facts =
			catalog_look(catalog, dir, listing.files[i].name);

		/* One damaged epoch among thousands must not stop the cleaning for a week. */
		if (!facts || facts->is_forbidden ||
		    (facts->is_damaged && !listing.files[i].epochs.series))
			return false;
		for (size_t image = 0; image < facts->n_images; image++)
			if (!add_key(needed, facts->image_keys[image]))
				return false;
	}
	return true;
}

static bool find_needs(const struct directory *directory, struct catalog *catalog,
		       struct op_map *needed)
{
	OP_SCOPED(op_strings_release) struct op_strings sessions = { 0 };
	OP_SCOPED(op_strings_release) struct op_strings afterwards = { 0 };
	struct op_error ignored;

	if (!op_list_dir(directory->samples, ".", &sessions, &ignored))
		return false;
	for (size_t i = 0; i < sessions.count; i++)
		if (!op_after_prefix(sessions.items[i], DIRECTORY_DISCARDED_PREFIX) &&
		    !add_needs(directory->samples, sessions.items[i], catalog, needed))
			return false;
	if (!op_list_dir(directory->samples, ".", &afterwards, &ignored))
		return false;
	/* A session that was saved meanwhile has not been read. */
	for (size_t i = 0; i < afterwards.count; i++)
		if (!op_strings_contain(&sessions, afterwards.items[i]))
			return false;
	return true;
}

bool kept_sweep(const struct directory *directory, struct catalog *catalog, struct op_map *idle,
		struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_map_release) struct op_map needed = { 0 };
	OP_SCOPED(op_map_release) struct op_map was_idle = { 0 };
	bool are_known;

	if (idle) {
		was_idle = *idle;
		*idle = (struct op_map){ 0 };
	}
	/* A file is kept only after a segment has named it, so those listed first can be judged. */
	if (!op_list_dir(directory->images, ".", &names, err))
		return false;
	are_known = find_needs(directory, catalog, &needed);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];

		op_draft_remove_if_abandoned(directory->images, name);
		if (!are_known || !is_kept_name(name) || op_map_get(&needed, kept_key(name)))
			continue;
		if (!idle || op_map_get(&was_idle, kept_key(name)))
			unlinkat(directory->images, name, 0);
		else if (!add_key(idle, kept_key(name)))
			return op_fail_memory(err);
	}
	return true;
}
