// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/source.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "libdb/session.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

struct pp_source {
	struct op_strings sessions; /* Their paths. */
	struct op_strings segments; /* Theirs. */
	struct op_strings kept_dirs;
	struct op_buffer name;
	struct image_search search;
};

static bool is_directory(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISDIR(st.st_mode);
}

const char *pp_default_session_dir(void)
{
	return is_directory(ODB_LOCAL_DIR) ? ODB_LOCAL_DIR : ODB_SYSTEM_DIR;
}

/* What stands in the way is the deepest part of @path that can be seen. */
static bool fail_permission(const char *path, struct op_error *err)
{
	const struct passwd *owner;
	const struct group *group;
	char seen[PATH_MAX], *slash;
	struct stat st;

	op_error_set(err, OP_ERR_PERMISSION, "cannot read %s: permission denied", path);
	snprintf(seen, sizeof(seen), "%s", path);
	while (stat(seen, &st)) {
		slash = strrchr(seen, '/');
		if (!slash)
			return false;
		*slash = '\0';
	}
	owner = getpwuid(st.st_uid);
	group = st.st_mode & S_IRGRP ? getgrgid(st.st_gid) : NULL;
	return op_fail_advising(err,
				"only %s%s%s may read it: use sudo, or have root run "
				"\"opcontrol --group=NAME\" with a group of yours",
				owner ? owner->pw_name : "its owner",
				group ? " and members of the group " : "",
				group ? group->gr_name : "");
}

static bool fail_missing(const char *samples, const char *session, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer others = { 0 };

	if (op_list_dir(AT_FDCWD, samples, &names, err)) {
		for (size_t i = 0; i < names.count; i++) {
			OP_SCOPED(op_drop_memory)
			char *path = op_path_join(samples, names.items[i]);

			if (path && names.items[i][0] != '.' && is_directory(path))
				op_buffer_printf(&others, " session:%s", names.items[i]);
		}
	}
	op_error_set(err, OP_ERR_NOT_FOUND, "no samples: there is no session %s", session);
	if (others.len)
		op_error_advise(err, "%s has%s", samples, op_buffer_text(&others));
	return op_fail_advising(err, "record one with \"operf COMMAND\" or \"opcontrol --start\", "
				     "or give its --session-dir");
}

static bool add_path(struct op_strings *list, const char *dir, const char *name)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(dir, name);

	return path && op_strings_add(list, path);
}

static bool add_session(struct pp_source *source, const char *samples, const char *name,
			struct op_error *err)
{
	bool is_path = name[0] == '/' || name[0] == '.';
	OP_SCOPED(op_drop_memory)
	char *given = is_path ? strdup(name) : op_path_join(samples, name);
	OP_SCOPED(op_drop_memory) char *path = given ? op_absolute_path(given) : NULL;
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };

	if (!path)
		return op_fail_memory(err);
	if (op_strings_contain(&source->sessions, path))
		return true;
	if (!odb_session_list(AT_FDCWD, path, &names, err)) {
		if (err->os_errno == EACCES)
			return fail_permission(path, err);
		return err->os_errno == ENOENT && fail_missing(samples, path, err);
	}
	for (size_t i = 0; i < names.count; i++)
		if (!add_path(&source->segments, path, names.items[i]))
			return op_fail_memory(err);
	op_buffer_printf(&source->name, "%s%s", source->name.len ? ", " : "", path);
	if (!op_strings_add(&source->sessions, path) ||
	    (is_path && !add_path(&source->kept_dirs, path, "../../" ODB_IMAGES_DIR)))
		return op_fail_memory(err);
	return true;
}

static bool add_sessions(struct pp_source *source, const struct pp_spec *spec, struct op_error *err)
{
	const struct op_strings *names = &spec->items[PP_TAG_SESSION];
	const char *dir = pp_spec_value(spec, PP_TAG_SESSION_DIR) ?: pp_default_session_dir();
	OP_SCOPED(op_drop_memory) char *samples = op_path_join(dir, ODB_SAMPLES_DIR);

	if (!samples || !add_path(&source->kept_dirs, dir, ODB_IMAGES_DIR))
		return op_fail_memory(err);
	for (size_t i = 0; i < OP_MAX(names->count, 1); i++) {
		const char *name = names->count ? names->items[i] : ODB_CURRENT;

		if (!op_strings_contain(&spec->items[PP_TAG_SESSION_EXCLUDE], name) &&
		    !add_session(source, samples, name, err))
			return false;
	}
	if (!source->sessions.count)
		return op_fail(err, OP_ERR_INVALID, "session-exclude: leaves no session to read");
	return *op_buffer_text(&source->name) || op_fail_memory(err);
}

bool pp_source_open(const struct pp_spec *spec, const struct op_notices *notices,
		    struct pp_source **ret, struct op_error *err)
{
	struct pp_source *source;

	if (pp_spec_value(spec, PP_TAG_ARCHIVE))
		return op_fail(err, OP_ERR_UNSUPPORTED, "this build cannot read archives");
	source = calloc(1, sizeof(*source));
	if (!source)
		return op_fail_memory(err);
	source->search = (struct image_search){
		.kept_dirs = &source->kept_dirs,
		.root = pp_spec_value(spec, PP_TAG_ROOT),
		.trees = &spec->items[PP_TAG_IMAGE_PATH],
		.notices = notices,
	};
	if (!add_sessions(source, spec, err)) {
		pp_source_close(source);
		return false;
	}
	*ret = source;
	return true;
}

void pp_source_close(struct pp_source *source)
{
	if (!source)
		return;
	op_strings_release(&source->sessions);
	op_strings_release(&source->segments);
	op_strings_release(&source->kept_dirs);
	op_buffer_release(&source->name);
	free(source);
}

size_t pp_source_count(const struct pp_source *source)
{
	return source->segments.count;
}

bool pp_source_read(struct pp_source *source, size_t index, unsigned flags,
		    struct odb_segment **ret, struct op_error *err)
{
	const char *path = source->segments.items[index];

	if (odb_session_read(AT_FDCWD, path, flags, ret, err))
		return true;
	*ret = NULL;
	return err->os_errno == EACCES ? fail_permission(path, err) : err->os_errno == ENOENT;
}

const char *pp_source_segment_name(const struct pp_source *source, size_t index)
{
	return source->segments.items[index];
}

const char *pp_source_name(const struct pp_source *source)
{
	return (const char *)source->name.bytes;
}

const struct image_search *pp_source_search(const struct pp_source *source)
{
	return &source->search;
}
