// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/archive.h"

#include <fcntl.h>

#include "libdb/oprofile_session.h"
#include "libdb/session.h"
#include "libpp/tarball.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* Past this, the tree is no archive, and the user has mistyped. */
#define MAX_SEARCHED_DIRS 20000

static bool holds_samples(const struct pp_archive *archive, const char *dir);

/* tar files that people make usually have the archive's directory as their only top entry. */
static bool enter_only_dir(struct pp_archive *archive, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_drop_memory) char *inner = NULL;
	struct stat st;

	if (!op_list_dir(AT_FDCWD, archive->root, &names, err))
		return false;
	if (names.count != 1 || holds_samples(archive, ODB_SYSTEM_DIR))
		return true;
	inner = op_path_join(archive->root, names.items[0]);
	if (!inner)
		return op_fail_memory(err);
	if (!lstat(inner, &st) && S_ISDIR(st.st_mode)) {
		free(archive->root);
		archive->root = op_take(inner);
	}
	return true;
}

bool pp_archive_open(struct pp_archive *archive, const char *path, const struct op_notices *notices,
		     struct op_error *err)
{
	struct stat st;

	if (stat(path, &st) < 0)
		return op_fail_os(err, "cannot open the archive %s", path);
	if (S_ISDIR(st.st_mode))
		return (archive->root = op_absolute_path(path)) || op_fail_memory(err);
	if (!op_scratch_create(&archive->unpacked, NULL, err))
		return false;
	if (!pp_tarball_unpack(path, archive->unpacked.path, notices, err))
		return op_fail_within(err, "cannot read the archive %s", path);
	archive->root = strdup(archive->unpacked.path);
	return archive->root ? enter_only_dir(archive, err) : op_fail_memory(err);
}

void pp_archive_close(struct pp_archive *archive)
{
	free(op_take(archive->root));
	op_scratch_remove(&archive->unpacked);
	op_strings_release(&archive->session_dirs);
}

const char *pp_archive_inside(const struct pp_archive *archive, const char *path)
{
	const char *rest = archive->root ? op_after_prefix(path, archive->root) : NULL;

	return rest && (!*rest || *rest == '/') ? rest : NULL;
}

char *pp_archive_resolve(const struct pp_archive *archive, const char *dir, const char *name)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(dir, name);
	const char *inside = path ? pp_archive_inside(archive, path) : NULL;

	if (inside)
		return op_path_in_root(archive->root, inside);
	return path && !access(path, F_OK) ? op_take(path) : NULL;
}

static bool is_session(const char *path)
{
	OP_SCOPED(op_strings_release) struct op_strings segments = { 0 };
	struct op_error err;

	if (!odb_session_list(AT_FDCWD, path, &segments, &err))
		return err.os_errno == EACCES;
	return segments.count || oprofile_is_session(path);
}

/*
 * @dir is from the archive's root. What may not be read counts, so that the error is the right one.
 */
static bool holds_samples(const struct pp_archive *archive, const char *dir)
{
	OP_SCOPED(op_drop_memory) char *inner = op_path_join(dir, ODB_SAMPLES_DIR);
	OP_SCOPED(op_drop_memory)
	char *samples = inner ? pp_archive_resolve(archive, archive->root, inner) : NULL;
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error err;

	if (!samples)
		return errno == EACCES;
	if (!op_list_dir(AT_FDCWD, samples, &names, &err))
		return err.os_errno == EACCES;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_memory)
		char *session = pp_archive_resolve(archive, samples, names.items[i]);

		if (session && is_session(session))
			return true;
	}
	return false;
}

static void search(struct pp_archive *archive, const char *path, size_t *budget)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error ignored;
	struct stat st;

	/* No sample file's tree holds a session. */
	if (!*budget || !op_list_dir(AT_FDCWD, path, &names, &ignored) || oprofile_is_session(path))
		return;
	--*budget;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_memory) char *inner = op_path_join(path, names.items[i]);

		if (!inner || lstat(inner, &st) < 0 || !S_ISDIR(st.st_mode))
			continue;
		if (!strcmp(names.items[i], ODB_SAMPLES_DIR) &&
		    !op_strings_add(&archive->session_dirs, path + strlen(archive->root)))
			return;
		search(archive, inner, budget);
	}
}

static const struct op_strings *session_dirs(struct pp_archive *archive)
{
	size_t budget = MAX_SEARCHED_DIRS;

	if (!archive->is_searched)
		search(archive, archive->root, &budget);
	archive->is_searched = true;
	return &archive->session_dirs;
}

static const char *only_session_dir(struct pp_archive *archive, struct op_error *err)
{
	const struct op_strings *dirs = session_dirs(archive);
	OP_SCOPED(op_drop_memory) char *local = op_absolute_path(ODB_LOCAL_DIR);
	const char *found = NULL;

	for (size_t i = 0; i < dirs->count; i++)
		if (local && !strcmp(dirs->items[i], local) && holds_samples(archive, local))
			return dirs->items[i];
	for (size_t i = 0; i < dirs->count; i++) {
		if (!holds_samples(archive, dirs->items[i]))
			continue;
		if (found) {
			op_error_set(err, OP_ERR_INVALID,
				     "it has samples in both %s and %s; choose with --session-dir",
				     found, dirs->items[i]);
			return NULL;
		}
		found = dirs->items[i];
	}
	if (!found)
		op_error_set(err, OP_ERR_NOT_FOUND,
			     "it has no samples; give a directory or file that oparchive made");
	return found;
}

char *pp_archive_session_dir(struct pp_archive *archive, const char *original, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *absolute = original ? op_absolute_path(original) : NULL;
	const char *dir;
	char *path;

	if (original && holds_samples(archive, original))
		dir = original;
	else if (absolute && holds_samples(archive, absolute))
		dir = absolute;
	else if (holds_samples(archive, ODB_SYSTEM_DIR))
		dir = ODB_SYSTEM_DIR;
	else if (!(dir = only_session_dir(archive, err)))
		return NULL;
	path = pp_archive_resolve(archive, archive->root, dir);
	if (!path)
		op_error_set_os(err, "cannot open its %s", dir);
	return path;
}

char *pp_archive_stats(struct pp_archive *archive, const char *name)
{
	const struct op_strings *dirs = session_dirs(archive);
	char path[PATH_MAX], *found = NULL;

	for (size_t i = 0; i < dirs->count && !found; i++)
		if (snprintf(path, sizeof(path), "%s/" ODB_SAMPLES_DIR "/%s/" OPROFILE_STATS_DIR,
			     dirs->items[i], name) < (int)sizeof(path) &&
		    !holds_samples(archive, dirs->items[i]))
			found = pp_archive_resolve(archive, archive->root, path);
	return found;
}
