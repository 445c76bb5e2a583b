// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/tree_index.h"

#include <string.h>
#include <sys/stat.h>

#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/strings.h"
#include "libutil/text.h"

void tree_index_release(struct tree_index *index)
{
	op_map_release(&index->paths);
	op_arena_release(&index->arena);
}

static const char *key_of(const char *name, char key[static NAME_MAX + 1])
{
	static const char *const module_ends[] = { ".ko", ".ko.gz", ".ko.xz", ".ko.zst",
						   ".ko.debug" };

	op_copy_text(key, NAME_MAX + 1, name);
	for (size_t i = 0; i < OP_COUNT(module_ends); i++) {
		if (!op_ends_with(key, module_ends[i]))
			continue;
		key[strlen(key) - strlen(module_ends[i]) + strlen(".ko")] = '\0';
		for (char *at = key; (at = strpbrk(at, "-,"));)
			*at = '_';
		break;
	}
	return key;
}

static bool is_directory(const struct dirent *entry, const char *path)
{
	struct stat st;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_DIR;
	return !lstat(path, &st) && S_ISDIR(st.st_mode);
}

static bool add_entries(struct tree_index *index, DIR *listing, const char *dir,
			struct op_strings *pending)
{
	const struct dirent *entry;
	char key[NAME_MAX + 1];

	while ((entry = readdir(listing))) {
		const char *path;

		if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
			continue;
		path = op_arena_printf(&index->arena, "%s/%s", dir, entry->d_name);
		if (!path)
			return false;
		if (is_directory(entry, path)
			    ? !op_strings_add(pending, path)
			    : !op_map_add(&index->paths,
					  op_hash_text(0, key_of(entry->d_name, key)),
					  (uintptr_t)path))
			return false;
	}
	return true;
}

bool tree_index_add(struct tree_index *index, const char *dir, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings pending = { 0 };
	OP_SCOPED(op_drop_memory) char *top = op_absolute_path(dir);

	if (!top || !op_strings_add(&pending, top))
		return op_fail_memory(err);
	for (size_t i = 0; i < pending.count; i++) {
		OP_SCOPED(op_drop_dir) DIR *listing = opendir(pending.items[i]);

		if (!listing && !i)
			return op_fail_os(err, "cannot search %s", dir);
		if (listing && !add_entries(index, listing, pending.items[i], &pending))
			return op_fail_memory(err);
	}
	return true;
}

void tree_index_search(const struct tree_index *index, const char *name, struct tree_search *search)
{
	search->probe = op_map_probe(&index->paths, op_hash_text(0, key_of(name, search->key)));
}

const char *tree_index_next(struct tree_search *search)
{
	char key[NAME_MAX + 1];
	const char *path;

	while ((path = op_map_next_pointer(&search->probe)))
		if (!strcmp(key_of(op_base_name(path), key), search->key))
			break;
	return path;
}
