// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/source.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "libdb/session.h"
#include "libpp/source_parts.h"
#include "libutil/account.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MAX_LISTINGS 1000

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
bool pp_source_fail_permission(const char *path, struct op_error *err)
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
	owner = getpwuid(op_account_is_root(st.st_uid) ? 0 : st.st_uid);
	group = st.st_mode & S_IRGRP ? getgrgid(st.st_gid) : NULL;
	return op_fail_advising(
		err, "only %s%s%s may read it: use sudo", owner ? owner->pw_name : "its owner",
		group ? " and members of the group " : "", group ? group->gr_name : "");
}

/* A temporary directory would mean nothing to the user. NULL for want of memory. */
static const char *shown_path(struct pp_source *source, const char *path)
{
	const char *inside = pp_archive_inside(&source->archive, path);

	if (inside && source->archive.unpacked.janitor)
		return op_arena_printf(&source->arena, "%s:%s", source->archive_name, inside);
	return op_arena_text(&source->arena, path);
}

static bool list_sessions(const struct pp_source *source, struct op_strings *found)
{
	OP_SCOPED(op_drop_memory) char *samples = pp_source_file(source, ODB_SAMPLES_DIR);
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error err;

	if (samples && !op_list_dir(AT_FDCWD, samples, &names, &err))
		return err.code != OP_ERR_MEMORY;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_memory)
		char *path = pp_archive_resolve(&source->archive, samples, names.items[i]);

		if (path && names.items[i][0] != '.' && is_directory(path) &&
		    !op_strings_add(found, names.items[i]))
			return false;
	}
	return true;
}

static bool fail_missing(struct pp_source *source, const char *session, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer others = { 0 };

	if (!list_sessions(source, &names))
		return op_fail_memory(err);
	for (size_t i = 0; i < names.count; i++)
		op_buffer_printf(&others, " session:%s", names.items[i]);
	op_error_set(err, OP_ERR_NOT_FOUND, "no samples: there is no session %s",
		     shown_path(source, session) ?: session);
	if (others.len)
		op_error_advise(err, "%s%s has%s", source->archive_name ?: source->dir,
				source->archive_name ? "" : "/" ODB_SAMPLES_DIR,
				op_buffer_text(&others));
	if (source->archive_name)
		return false;
	return op_fail_advising(err, "record one with \"operf COMMAND\" or \"opcontrol --start\", "
				     "or give its --session-dir");
}

static bool add_path(struct op_strings *list, const char *dir, const char *name)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(dir, name);

	return path && op_strings_add(list, path);
}

static struct pp_source_entry *add_entry(struct pp_source *source, const char *path,
					 const char *session_name, bool is_old)
{
	const struct pp_source_entry entry = { op_arena_text(&source->arena, path),
					       shown_path(source, path),
					       session_name,
					       is_old,
					       .held = -1,
					       .bounds.end_ns = UINT64_MAX };

	if (!entry.path || !entry.name ||
	    !op_reserve(source->entries, source->capacity, source->n_entries + 1))
		return NULL;
	source->entries[source->n_entries] = entry;
	return &source->entries[source->n_entries++];
}

static void remove_entries_from(struct pp_source *source, size_t first)
{
	for (; source->n_entries > first; source->n_entries--) {
		op_drop_fd(&source->entries[source->n_entries - 1].held);
		odb_pin_close(&source->entries[source->n_entries - 1].pin);
		odb_segment_destroy(source->entries[source->n_entries - 1].ahead);
	}
}

/* A broken link is found too, so that reading it tells of it. NULL with errno set. */
static char *find_file(const struct pp_source *source, const char *session, const char *name)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(session, name);

	if (path && !source->archive.root && op_is_link(path))
		return op_take(path);
	return pp_archive_resolve(&source->archive, session, name);
}

/* Fails with OP_ERR_BUSY if it is an epoch that has gone since it was listed. */
static bool add_file(struct pp_source *source, const char *session, const char *session_name,
		     const struct odb_listed *file, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = find_file(source, session, file->name);
	struct pp_source_entry *entry = path ? add_entry(source, path, session_name, false) : NULL;

	if (!path && errno != ENOENT)
		return op_fail_os(err, "cannot open %s/%s", session, file->name);
	if (path && !entry)
		return op_fail_memory(err);
	if (entry)
		entry->bounds = file->bounds;
	source->has_epochs |= file->epochs.series != 0;
	if (!file->epochs.series || source->archive.root)
		return true;
	/* Reading it will tell of any other failure. */
	if (entry &&
	    (odb_pin_open(&entry->pin, AT_FDCWD, path) || errno != ENOENT || op_is_link(path)))
		return true;
	return op_fail(err, OP_ERR_BUSY, "%s/%s has gone; run the command again", session,
		       file->name);
}

static bool add_files(struct pp_source *source, const char *session, const char *session_name,
		      struct op_error *err)
{
	OP_SCOPED(odb_listing_release) struct odb_listing listing = { 0 };

	if (!odb_listing_read(&listing, AT_FDCWD, session, err))
		return false;
	for (const struct odb_listed *file = listing.files; file < listing.files + listing.count;
	     file++) {
		if (file->replacement)
			continue;
		if (!pp_range_may_take(&source->range, file->bounds))
			pp_coverage_leave(&source->coverage, &source->range, file->bounds);
		else if (!add_file(source, session, session_name, file, err))
			return false;
	}
	return true;
}

static bool add_entries(struct pp_source *source, const char *session, const char *typed,
			struct op_error *err)
{
	const char *name = op_arena_text(&source->arena, strchr(typed, '/') || typed[0] == '.'
								 ? op_base_name(session)
								 : typed);
	size_t first;

	if (!name || (oprofile_is_session(session) && !add_entry(source, session, name, true)))
		return op_fail_memory(err);
	first = source->n_entries;
	for (int attempt = 1; !add_files(source, session, name, err); attempt++) {
		if (err->code != OP_ERR_BUSY || attempt == MAX_LISTINGS)
			return false;
		remove_entries_from(source, first);
	}
	return true;
}

/* A path that the user gives is the archive's, if it has one such. NULL with errno set. */
static char *find_session(const struct pp_source *source, const char *wanted, bool is_path)
{
	const struct pp_archive *archive = &source->archive;
	char *found;

	if (!archive->root)
		return op_absolute_path(wanted);
	found = op_path_in_root(archive->root,
				is_path ? wanted : pp_archive_inside(archive, wanted) ?: wanted);
	return found || !is_path ? found : op_absolute_path(wanted);
}

static bool add_session(struct pp_source *source, const char *name, struct op_error *err)
{
	const bool is_path = name[0] == '/' || name[0] == '.';
	const char *wanted = is_path ? name
				     : op_arena_printf(&source->arena, "%s/" ODB_SAMPLES_DIR "/%s",
						       source->dir, name);
	OP_SCOPED(op_drop_memory)
	char *path = wanted ? find_session(source, wanted, is_path) : NULL;

	if (!wanted)
		return op_fail_memory(err);
	if (path && op_strings_contain(&source->sessions, path))
		return true;
	if (!path)
		op_error_set_os(err, "cannot open %s", wanted);
	if (!path || !add_entries(source, path, name, err)) {
		if (err->os_errno == EACCES)
			return pp_source_fail_permission(path ?: wanted, err);
		return err->os_errno == ENOENT && fail_missing(source, path ?: wanted, err);
	}
	op_buffer_printf(&source->name, "%s%s", source->name.len ? ", " : "",
			 shown_path(source, path) ?: path);
	if (!op_strings_add(&source->sessions, path) ||
	    (is_path && !add_path(&source->kept_dirs, path, "../../" ODB_IMAGES_DIR)))
		return op_fail_memory(err);
	return true;
}

static bool add_sessions(struct pp_source *source, const struct pp_spec *spec, struct op_error *err)
{
	const struct op_strings *names = &spec->items[PP_TAG_SESSION];
	OP_SCOPED(op_strings_release) struct op_strings all = { 0 };
	const bool takes_all = source->options.takes_all_sessions;

	if (!add_path(&source->kept_dirs, source->dir, ODB_IMAGES_DIR) ||
	    (!names->count && (takes_all || source->archive_name) && !list_sessions(source, &all)))
		return op_fail_memory(err);
	/* Whoever is sent an archive of one session should not need its name. */
	if (all.count == 1 || (all.count && takes_all))
		names = &all;
	for (size_t i = 0; i < OP_MAX(names->count, 1); i++) {
		const char *name = names->count ? names->items[i] : ODB_CURRENT;

		if (!op_strings_contain(&spec->items[PP_TAG_SESSION_EXCLUDE], name) &&
		    !add_session(source, name, err))
			return false;
	}
	if (!source->sessions.count)
		return op_fail(err, OP_ERR_INVALID, "session-exclude: leaves no session to read");
	return *op_buffer_text(&source->name) || op_fail_memory(err);
}

static bool find_dir(struct pp_source *source, const char *given, struct op_error *err)
{
	if (!source->archive_name)
		return (source->dir = strdup(given ?: pp_default_session_dir())) ||
		       op_fail_memory(err);
	if (!pp_archive_open(&source->archive, source->archive_name, source->search.notices, err))
		return false;
	source->search.archive = source->archive.root;
	source->dir = pp_archive_session_dir(&source->archive, given, err);
	return source->dir ||
	       op_fail_within(err, "cannot read the archive %s", source->archive_name);
}

static bool find_segments(struct pp_source *source, const struct pp_spec *spec,
			  struct op_error *err)
{
	const char *dir = pp_spec_value(spec, PP_TAG_SESSION_DIR);

	if (!pp_spec_value(spec, PP_TAG_FLEET)) {
		if (pp_spec_value(spec, PP_TAG_LABEL))
			return op_fail(err, OP_ERR_INVALID,
				       "only a fleet has labels; give opreport --fleet=URL");
		return find_dir(source, dir, err) && add_sessions(source, spec, err);
	}
	if (dir || source->archive_name || pp_spec_value(spec, PP_TAG_SESSION))
		return op_fail(err, OP_ERR_INVALID,
			       "a fleet has no sessions; select with host:, label:, since: and "
			       "until:, or compare as in { session:current } { fleet:URL }");
	op_buffer_add_text(&source->name, "the fleet");
	return *op_buffer_text(&source->name) || op_fail_memory(err);
}

bool pp_source_open(const struct pp_spec *spec, const struct pp_source_options *options,
		    const struct op_notices *notices, struct pp_source **ret, struct op_error *err)
{
	struct pp_source *source = calloc(1, sizeof(*source));

	if (!source)
		return op_fail_memory(err);
	if (options)
		source->options = *options;
	source->range = spec->range;
	source->archive_name = pp_spec_value(spec, PP_TAG_ARCHIVE);
	source->search = (struct image_search){
		.kept_dirs = &source->kept_dirs,
		.root = pp_spec_value(spec, PP_TAG_ROOT),
		.trees = &spec->items[PP_TAG_IMAGE_PATH],
		.notices = notices,
	};
	if (!find_segments(source, spec, err)) {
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
	remove_entries_from(source, 0);
	free(source->entries);
	free(source->dir);
	op_strings_release(&source->sessions);
	op_strings_release(&source->kept_dirs);
	op_strings_release(&source->trees);
	op_buffer_release(&source->name);
	op_scratch_remove(&source->made);
	pp_archive_close(&source->archive);
	op_arena_release(&source->arena);
	free(source);
}

size_t pp_source_count(const struct pp_source *source)
{
	return source->n_entries;
}

bool pp_source_has_epochs(const struct pp_source *source)
{
	return source->has_epochs;
}

const struct pp_coverage *pp_source_coverage(const struct pp_source *source)
{
	return &source->coverage;
}

struct pp_segment_home pp_source_home(const struct pp_source *source, size_t index)
{
	const struct pp_source_entry *entry = &source->entries[index];

	return (struct pp_segment_home){ entry->path, entry->session_name };
}

char *pp_source_file(const struct pp_source *source, const char *name)
{
	return pp_archive_resolve(&source->archive, source->dir, name);
}

const char *pp_source_segment_name(const struct pp_source *source, size_t index)
{
	return source->entries[index].name;
}

const char *pp_source_name(const struct pp_source *source)
{
	return (const char *)source->name.bytes;
}

const struct image_search *pp_source_search(const struct pp_source *source)
{
	return &source->search;
}

const struct op_strings *pp_source_sessions(const struct pp_source *source)
{
	return &source->sessions;
}
