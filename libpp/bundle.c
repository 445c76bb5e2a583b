// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/bundle.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "libdb/session.h"
#include "libpp/tarball.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define ALL_READ (S_IRGRP | S_IROTH)
#define ALL_ENTER (S_IXGRP | S_IXOTH)
#define SESSIONS ODB_SYSTEM_DIR "/" ODB_SAMPLES_DIR

/* Without it, an archive looks like the root directory of a machine that has been profiled. */
#define ARCHIVE_MARK ODB_SYSTEM_DIR "/archive"

static bool fail_taken(const struct pp_bundle *bundle, struct op_error *err)
{
	return op_fail(err, OP_ERR_INVALID, "%s exists%s; remove it, or choose another name",
		       bundle->name, bundle->is_tar ? "" : " and is not an empty directory");
}

static bool fail_writing(const struct pp_bundle *bundle, struct op_error *err)
{
	return op_fail_os(err, "cannot write %s", bundle->name);
}

static bool stat_place(const char *top, const char *place, struct stat *st)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(top, place);

	return path && !lstat(path, st);
}

static bool check_target(struct pp_bundle *bundle, bool is_archive, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct stat st;

	if (lstat(bundle->target, &st) < 0)
		return errno == ENOENT || fail_writing(bundle, err);
	if (bundle->is_tar || !S_ISDIR(st.st_mode))
		return fail_taken(bundle, err);
	bundle->fills_dir = true;
	bundle->updates =
		is_archive && stat_place(bundle->target, ARCHIVE_MARK, &st) && S_ISREG(st.st_mode);
	return op_list_dir(AT_FDCWD, bundle->target, &names, err) &&
	       (!names.count || bundle->updates || fail_taken(bundle, err));
}

/* The work is done on the target's file system, so that one rename can end it. */
static bool create_scratch(struct pp_bundle *bundle, struct op_error *err)
{
	char dir[PATH_MAX];
	struct stat st;

	op_copy_text(dir, sizeof(dir), bundle->target);
	while (dir[0] && stat(dir, &st) < 0)
		*strrchr(dir, '/') = '\0';
	return op_scratch_create(&bundle->scratch, dir[0] ? dir : "/", err);
}

static bool make_parents(char *path, struct op_error *err)
{
	char *slash = strrchr(path, '/');
	bool ok;

	*slash = '\0';
	ok = !*path || op_make_dirs(path, ACCESSPERMS, err);
	*slash = '/';
	return ok;
}

static bool mark_archive(const struct pp_bundle *bundle, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(bundle->tree, ARCHIVE_MARK);
	OP_SCOPED(op_drop_fd) int fd = -1;

	if (!path)
		return op_fail_memory(err);
	if (!make_parents(path, err))
		return false;
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR | ALL_READ);
	return fd >= 0 || fail_writing(bundle, err);
}

bool pp_bundle_open(struct pp_bundle *bundle, const char *path, bool is_archive,
		    struct op_error *err)
{
	bundle->name = path;
	bundle->is_tar = op_ends_with(path, PP_TARBALL_SUFFIX);
	bundle->target = op_absolute_path(path);
	if (!bundle->target)
		return op_fail_memory(err);
	if (!*path || bundle->target[0] != '/' || !bundle->target[1])
		return op_fail(err, OP_ERR_INVALID, "cannot write to \"%s\"; name a new directory",
			       path);
	if (bundle->is_tar && !pp_tarball_check(err))
		return op_fail_within(err, "cannot write %s", path);
	if (!check_target(bundle, is_archive, err) || !create_scratch(bundle, err))
		return false;
	snprintf(bundle->tree, sizeof(bundle->tree), "%s/tree", bundle->scratch.path);
	if (mkdir(bundle->tree, ACCESSPERMS) < 0)
		return fail_writing(bundle, err);
	return !is_archive || mark_archive(bundle, err);
}

void pp_bundle_close(struct pp_bundle *bundle)
{
	op_scratch_remove(&bundle->scratch);
	free(op_take(bundle->target));
	free(op_take(bundle->secret));
}

bool pp_bundle_is_free(const struct pp_bundle *bundle, const char *place)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(bundle->tree, place);
	struct stat st;

	return path && *op_base_name(path) && lstat(path, &st) < 0 && errno == ENOENT;
}

static bool keeps_a_session(const struct pp_bundle *bundle)
{
	OP_SCOPED(op_drop_memory) char *old = op_path_join(bundle->target, SESSIONS);
	OP_SCOPED(op_drop_memory) char *new = op_path_join(bundle->tree, SESSIONS);
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error err;
	struct stat st;

	if (!old || !new)
		return true;
	if (!op_list_dir(AT_FDCWD, old, &names, &err))
		return err.os_errno != ENOENT;
	for (size_t i = 0; i < names.count; i++)
		if (stat_place(old, names.items[i], &st) && S_ISDIR(st.st_mode) &&
		    !stat_place(new, names.items[i], &st))
			return true;
	return false;
}

bool pp_bundle_must_spare(const struct pp_bundle *bundle, const char *place, const char *original)
{
	struct stat old, new;

	if (!bundle->updates || !stat_place(bundle->target, place, &old) ||
	    stat(original, &new) < 0)
		return false;
	return (old.st_size != new.st_size || old.st_mtim.tv_sec != new.st_mtim.tv_sec ||
		old.st_mtim.tv_nsec != new.st_mtim.tv_nsec) &&
	       keeps_a_session(bundle);
}

static bool is_in_target(const struct pp_bundle *bundle, const char *original)
{
	OP_SCOPED(op_drop_memory) char *path = realpath(original, NULL);
	const char *rest = path ? op_after_prefix(path, bundle->target) : NULL;

	return rest && *rest == '/';
}

static bool is_public_tree(const char *path)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error ignored;
	struct stat st;

	if (!op_allows_all(path, ALL_READ, &st))
		return false;
	if (!S_ISDIR(st.st_mode))
		return true;
	if (!op_allows_all(path, ALL_ENTER, &st) || !op_list_dir(AT_FDCWD, path, &names, &ignored))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_memory) char *inner = op_path_join(path, names.items[i]);

		if (!inner || !is_public_tree(inner))
			return false;
	}
	return true;
}

/* The directories that the original and the target share shield both alike. */
static bool is_public(const struct pp_bundle *bundle, const char *original)
{
	OP_SCOPED(op_drop_memory) char *path = realpath(original, NULL);
	struct stat st;

	if (!path || !is_public_tree(path))
		return false;
	for (;;) {
		const char *rest;

		*strrchr(path, '/') = '\0';
		rest = op_after_prefix(bundle->target, path);
		if (rest && *rest == '/')
			return true;
		if (!op_allows_all(path, ALL_ENTER, &st))
			return false;
	}
}

int pp_bundle_create_file(struct pp_bundle *bundle, const char *place, const char *original,
			  struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(bundle->tree, place);
	const bool is_secret = !is_public(bundle, original);
	mode_t mode = S_IRUSR | S_IWUSR | ALL_READ;
	struct stat st;
	int fd = -1;

	if (bundle->updates && op_after_prefix(place, SESSIONS) && is_in_target(bundle, original)) {
		op_error_set(err, OP_ERR_INVALID,
			     "%s holds the samples that are being copied; choose another name",
			     bundle->name);
		return -1;
	}
	if (!stat(original, &st) && S_ISREG(st.st_mode))
		mode = (st.st_mode & (S_IRWXU | ALL_READ | ALL_ENTER)) | S_IRUSR;
	if (is_secret && !bundle->secret)
		bundle->secret = strdup(original);
	if (!path || (is_secret && !bundle->secret)) {
		op_error_set(err, OP_ERR_MEMORY, "out of memory");
		return -1;
	}
	if (make_parents(path, err))
		fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			  is_secret ? mode & S_IRWXU : mode);
	else
		errno = err->os_errno ?: err->code == OP_ERR_MEMORY ? ENOMEM : ENOTDIR;
	if (fd < 0)
		fail_writing(bundle, err);
	return fd;
}

/* Some file systems find out that they are full only now. */
bool pp_bundle_finish_file(const struct pp_bundle *bundle, int fd, struct op_error *err)
{
	return bundle->is_tar || !fdatasync(fd) || fail_writing(bundle, err);
}

bool pp_bundle_copy(struct pp_bundle *bundle, const char *place, const char *original,
		    struct op_error *err)
{
	struct stat st;
	OP_SCOPED(op_drop_fd) int from = op_open_regular(AT_FDCWD, original, 0, &st), to = -1;

	if (from < 0) {
		op_error_set_os(err, "cannot open %s", original);
		if (err->os_errno == ENOENT || err->os_errno == EACCES || err->os_errno == EINVAL)
			err->code = OP_ERR_NOT_FOUND;
		return false;
	}
	to = pp_bundle_create_file(bundle, place, original, err);
	if (to < 0)
		return false;
	if (!op_copy_contents(from, to) ||
	    futimens(to, (struct timespec[]){ st.st_atim, st.st_mtim }) < 0)
		return op_fail_os(err, "cannot copy %s to %s", original, bundle->name);
	return pp_bundle_finish_file(bundle, to, err);
}

static bool rename_to_new(const char *from, const char *to)
{
	struct stat st;

	if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE))
		return true;
	if (errno != EINVAL && errno != ENOSYS)
		return false;
	errno = EEXIST;
	return lstat(to, &st) < 0 && !rename(from, to);
}

static bool move_entry(const char *from_dir, const char *to_dir, const char *name)
{
	OP_SCOPED(op_drop_memory)
	char *from = op_path_join(from_dir, name);
	OP_SCOPED(op_drop_memory) char *to = op_path_join(to_dir, name);

	return from && to && rename_to_new(from, to);
}

/* The samples are in "samples" or "var", which sort last, so no reader sees them alone. */
static bool fill_dir(const struct pp_bundle *bundle, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	sigset_t all, before;
	size_t n_moved = 0;
	bool ok;

	if (!op_list_dir(AT_FDCWD, bundle->tree, &names, err))
		return false;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	while (n_moved < names.count &&
	       move_entry(bundle->tree, bundle->target, names.items[n_moved]))
		n_moved++;
	ok = n_moved == names.count || fail_writing(bundle, err);
	while (!ok && n_moved--)
		move_entry(bundle->target, bundle->tree, names.items[n_moved]);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ok;
}

/* The old one goes with the scratch directory, so that none of its segments is counted again. */
static bool replace_session(const struct pp_bundle *bundle, const char *from, const char *to)
{
	OP_SCOPED(op_drop_memory) char *aside = NULL;

	if (asprintf(&aside, "%s/old-%s", bundle->scratch.path, op_base_name(to)) < 0) {
		aside = NULL;
		return false;
	}
	if (rename(to, aside) < 0)
		return false;
	if (!rename(from, to))
		return true;
	rename_to_new(aside, to);
	return false;
}

/* Moves what is at @place into the earlier archive or, unless @acts, checks that it could. */
static bool update(const struct pp_bundle *bundle, const char *place, bool acts,
		   struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *from = op_path_join(bundle->tree, place);
	OP_SCOPED(op_drop_memory) char *to = op_path_join(bundle->target, place);
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	const bool is_top = !place[1];
	struct stat new, old;

	if (!from || !to)
		return op_fail_memory(err);
	if (lstat(to, &old) < 0)
		return (errno == ENOENT && (!acts || rename_to_new(from, to))) ||
		       fail_writing(bundle, err);
	if (lstat(from, &new) < 0 || (S_ISDIR(old.st_mode) && access(to, W_OK) < 0))
		return fail_writing(bundle, err);
	if ((old.st_mode ^ new.st_mode) & S_IFMT)
		return op_fail(err, OP_ERR_INVALID,
			       "%s is in the way; remove it, or choose another name", to);
	if (!S_ISDIR(new.st_mode))
		return !acts || !rename(from, to) || fail_writing(bundle, err);
	if (op_after_prefix(place, SESSIONS "/"))
		return !acts || replace_session(bundle, from, to) || fail_writing(bundle, err);
	if (acts && bundle->secret && !is_top && chmod(to, old.st_mode & S_IRWXU) < 0)
		return fail_writing(bundle, err);
	if (!op_list_dir(AT_FDCWD, from, &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OP_SCOPED(op_drop_memory) char *inner = op_path_join(place, names.items[i]);

		if (inner ? !update(bundle, inner, acts, err) : !op_fail_memory(err))
			return false;
	}
	return true;
}

static bool update_dir(const struct pp_bundle *bundle, struct op_error *err)
{
	sigset_t all, before;
	bool ok;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	ok = update(bundle, "/", false, err) && update(bundle, "/", true, err);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ok;
}

static bool write_tar(const struct pp_bundle *bundle, const char *path, struct op_error *err)
{
	OP_SCOPED(op_drop_fd)
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		      S_IRUSR | S_IWUSR | (bundle->secret ? 0 : ALL_READ));

	if (fd < 0)
		return fail_writing(bundle, err);
	if (!pp_tarball_pack(bundle->tree, fd, err))
		return op_fail_within(err, "cannot write %s", bundle->name);
	return !fdatasync(fd) || fail_writing(bundle, err);
}

/* The names of files tell things too. */
static bool hide_names(const struct pp_bundle *bundle, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	OP_SCOPED(op_drop_fd) int dir = open(bundle->tree, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0 || fchmod(dir, S_IRWXU) < 0)
		return fail_writing(bundle, err);
	if (bundle->fills_dir && !op_list_dir(dir, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		struct stat st;

		if (fstatat(dir, names.items[i], &st, 0) < 0 ||
		    fchmodat(dir, names.items[i], st.st_mode & S_IRWXU, 0) < 0)
			return fail_writing(bundle, err);
	}
	return true;
}

bool pp_bundle_commit(struct pp_bundle *bundle, const struct op_notices *notices,
		      struct op_error *err)
{
	char tar[sizeof(bundle->tree)];

	snprintf(tar, sizeof(tar), "%s/tar", bundle->scratch.path);
	if (bundle->is_tar ? !write_tar(bundle, tar, err)
			   : bundle->secret && !hide_names(bundle, err))
		return false;
	if (bundle->fills_dir ? !(bundle->updates ? update_dir : fill_dir)(bundle, err)
			      : !make_parents(bundle->target, err))
		return false;
	if (!bundle->fills_dir &&
	    !rename_to_new(bundle->is_tar ? tar : bundle->tree, bundle->target))
		return errno == EEXIST ? fail_taken(bundle, err) : fail_writing(bundle, err);
	if (bundle->secret)
		op_inform(notices, "only you can read %s, because not everyone can read %s",
			  bundle->name, bundle->secret);
	return true;
}
