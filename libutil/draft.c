// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/draft.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

static bool hide_name(const char *path, char hidden[static PATH_MAX])
{
	int dir_len = (int)(op_base_name(path) - path);

	errno = ENAMETOOLONG;
	return snprintf(hidden, PATH_MAX, "%.*s" OP_DRAFT_PREFIX "%d-%" PRIx64, dir_len, path,
			gettid(), op_now_ns()) < PATH_MAX;
}

bool op_draft_open(struct op_draft *draft, int dir, const char *path, mode_t mode,
		   struct op_error *err)
{
	char hidden[PATH_MAX];

	*draft = (struct op_draft){ .dir = dir, .fd = -1 };
	if (hide_name(path, hidden) && op_copy_text(draft->path, sizeof(draft->path), path))
		draft->fd = openat(dir, hidden, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (draft->fd < 0)
		return op_fail_os(err, "cannot create %s", path);
	memcpy(draft->hidden_path, hidden, sizeof(hidden));
	/* Where locks do not work, nobody else can take one either, and the draft is left alone. */
	flock(draft->fd, LOCK_EX | LOCK_NB);
	return true;
}

bool op_draft_open_unnamed(struct op_draft *draft, const char *path, mode_t mode,
			   struct op_error *err)
{
	char parent[PATH_MAX + 1];

	*draft = (struct op_draft){ .dir = AT_FDCWD, .fd = -1, .is_unnamed = true };
	snprintf(parent, sizeof(parent), "%.*s.", (int)(op_base_name(path) - path), path);
	/* Only its link in /proc can give it a name. */
	if (*path && op_copy_text(draft->path, sizeof(draft->path), path) &&
	    !access("/proc/self/fd", X_OK))
		draft->fd = open(parent, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
	return draft->fd >= 0 || op_draft_open(draft, AT_FDCWD, path, mode, err);
}

/* A link cannot replace a file, so it takes the hidden name first. */
static bool link_draft(struct op_draft *draft)
{
	char link[OP_FD_LINK_BYTES], hidden[PATH_MAX];

	op_fd_link(draft->fd, link);
	if (!hide_name(draft->path, hidden) ||
	    linkat(AT_FDCWD, link, draft->dir, hidden, AT_SYMLINK_FOLLOW) < 0)
		return false;
	memcpy(draft->hidden_path, hidden, sizeof(hidden));
	return true;
}

void op_draft_remove_if_abandoned(int dir, const char *name)
{
	OP_SCOPED(op_drop_fd)
	int fd = op_after_prefix(name, OP_DRAFT_PREFIX)
			 ? op_open_regular(dir, name, O_NOFOLLOW, NULL)
			 : -1;
	struct stat st;

	/* A new and empty one may be between its creation and its lock. */
	if (fd >= 0 && !fstat(fd, &st) &&
	    (st.st_size ||
	     op_timespec_ns(st.st_mtim) + 60 * OP_NS_PER_S < op_clock_ns(CLOCK_REALTIME)) &&
	    !flock(fd, LOCK_EX | LOCK_NB))
		unlinkat(dir, name, 0);
}

static bool sync_parent(int dir, const char *path)
{
	OP_SCOPED(op_drop_fd) int fd = -1;
	char parent[PATH_MAX + 1];

	snprintf(parent, sizeof(parent), "%.*s.", (int)(op_base_name(path) - path), path);
	fd = openat(dir, parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Some file systems cannot sync a directory, and a write-only one cannot be opened. */
	return fd < 0 ? errno == EACCES : !fsync(fd) || errno == EINVAL;
}

bool op_draft_commit(struct op_draft *draft, bool durable, struct op_error *err)
{
	if ((durable && fdatasync(draft->fd) < 0) || (draft->is_unnamed && !link_draft(draft)) ||
	    renameat(draft->dir, draft->hidden_path, draft->dir, draft->path) < 0)
		return op_fail_os(err, "cannot write %s", draft->path);
	draft->hidden_path[0] = '\0';
	if (durable && !sync_parent(draft->dir, draft->path))
		return op_fail_os(err, "cannot sync the directory of %s", draft->path);
	return true;
}

void op_draft_close(struct op_draft *draft)
{
	if (draft->hidden_path[0])
		unlinkat(draft->dir, draft->hidden_path, 0);
	if (draft->path[0])
		op_drop_fd(&draft->fd);
	draft->hidden_path[0] = '\0';
}

bool op_write_file(int dir, const char *path, mode_t mode, const void *bytes, size_t len,
		   struct op_error *err)
{
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };

	if (!op_draft_open(&draft, dir, path, mode, err))
		return false;
	if (!op_write_all(draft.fd, bytes, len))
		return op_fail_os(err, "cannot write %s", path);
	return op_draft_commit(&draft, true, err);
}
