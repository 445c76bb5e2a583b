// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/saving.h"

#include <fcntl.h>

#include "libdb/session.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define SAMPLES ODB_LOCAL_DIR "/" ODB_SAMPLES_DIR
#define IMAGES ODB_LOCAL_DIR "/" ODB_IMAGES_DIR

bool saving_check(const char *name, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(SAMPLES, name);

	if (!path)
		return op_fail_memory(err);
	if (!op_make_dirs(SAMPLES, 0777, err) || !op_make_dirs(IMAGES, 0777, err))
		return false;
	if (access(SAMPLES, W_OK) < 0)
		return op_fail_os(err, "cannot write to " SAMPLES);
	return access(path, F_OK) < 0 ||
	       op_fail(err, OP_ERR_INVALID, "%s already exists; choose another name", path);
}

static bool copy_file(int from_dir, const char *name, const char *to, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = op_path_join(to, name);
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	struct stat st, there;
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(from_dir, name, O_NOFOLLOW, &st);

	if (!path)
		return op_fail_memory(err);
	if (fd < 0)
		return errno == ENOENT || op_fail_os(err, "cannot read %s", name);
	/* A kept file is named by its contents, but JIT code grows. */
	if (!stat(path, &there) && there.st_size >= st.st_size)
		return true;
	if (!op_draft_open(&draft, AT_FDCWD, path, st.st_mode & 0666, err))
		return false;
	if (!op_copy_contents(fd, draft.fd))
		return op_fail_os(err, "cannot write %s", path);
	return op_draft_commit(&draft, false, err);
}

static bool copy_files(int dir, const char *to, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };

	if (!op_list_dir(dir, ".", &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++)
		if (names.items[i][0] != '.' && !copy_file(dir, names.items[i], to, err))
			return false;
	return true;
}

static int open_dir(int dir, const char *path)
{
	return openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void put_back(int samples, int session, const char *name)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	struct op_error ignored;
	OP_SCOPED(op_drop_fd) int current = open_dir(samples, ODB_CURRENT);

	if (current < 0 && !renameat(samples, name, samples, ODB_CURRENT))
		return;
	if (current < 0 || !op_list_dir(session, ".", &names, &ignored))
		return;
	for (size_t i = 0; i < names.count; i++)
		renameat(session, names.items[i], current, names.items[i]);
	unlinkat(samples, name, AT_REMOVEDIR);
}

bool saving_copy(const char *from, const char *name, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int dir = open_dir(AT_FDCWD, from);
	OP_SCOPED(op_drop_fd) int samples = open_dir(dir, ODB_SAMPLES_DIR);
	OP_SCOPED(op_drop_fd) int images = open_dir(dir, ODB_IMAGES_DIR);
	OP_SCOPED(op_drop_fd) int session = open_dir(samples, name);
	OP_SCOPED(op_drop_memory) char *path = op_path_join(SAMPLES, name);
	struct op_error ignored;

	if (session < 0)
		return op_fail(err, OP_ERR_NOT_FOUND, "there are no samples to save");
	if (!path || mkdir(path, 0777) < 0) {
		op_error_set_os(err, "cannot create " SAMPLES "/%s", name);
	} else {
		if (copy_files(session, path, err) && copy_files(images, IMAGES, err))
			return true;
		if (!op_remove_tree(AT_FDCWD, path, &ignored))
			op_error_advise(err, "%s is incomplete", path);
	}
	put_back(samples, session, name);
	return false;
}
