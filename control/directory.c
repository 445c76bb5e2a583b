// SPDX-License-Identifier: GPL-2.0-or-later
#include "control/directory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "control/approach.h"
#include "control/kept.h"
#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define PREVIOUS "previous"
#define SHIFTED_OUT DIRECTORY_DISCARDED_PREFIX PREVIOUS

int directory_open_own(int dir, const char *name, int flags, mode_t mode)
{
	OP_SCOPED(op_drop_fd)
	int fd = openat(dir, name, flags | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	errno = S_ISREG(st.st_mode) ? EMLINK : EINVAL;
	return S_ISREG(st.st_mode) && st.st_nlink == 1 ? op_take_fd(&fd) : -1;
}

int directory_open_lock(int dir, const char *path, const char *name, struct op_error *err)
{
	const int fd = directory_open_own(dir, name, O_RDWR, 0600);

	if (fd < 0 && (errno == ELOOP || errno == EMLINK || errno == EINVAL))
		op_error_set(err, OP_ERR_INVALID, "%s/%s is a link or a special file; remove it",
			     path, name);
	else if (fd < 0)
		op_error_set_os(err, "cannot write to the session directory %s", path);
	return fd;
}

static bool take_lock(struct directory *directory, struct op_error *err)
{
	char pid[32] = "";

	directory->lock = directory_open_lock(directory->fd, directory->path, DIRECTORY_LOCK, err);
	if (directory->lock < 0)
		return false;
	if (flock(directory->lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		op_drop_fd(&directory->lock);
		if (!op_read_line(directory->fd, DIRECTORY_LOCK, pid, sizeof(pid)))
			pid[0] = '\0';
		return op_fail(err, OP_ERR_BUSY, "%s is in use by the profiler with pid %s",
			       directory->path, *pid ? pid : "unknown");
	}
	/* The pid is for people and old scripts, so a full disk must not stop a reset. */
	if (!ftruncate(directory->lock, 0))
		dprintf(directory->lock, "%d\n", getpid());
	return true;
}

static bool open_parts(struct directory *directory, mode_t mode, struct op_error *err)
{
	directory->fd = approach_open(AT_FDCWD, directory->path, mode, err);
	if (directory->fd < 0)
		return false;
	if (!take_lock(directory, err))
		return false;
	directory->samples = approach_open(directory->fd, ODB_SAMPLES_DIR, 0777, err);
	if (directory->samples >= 0)
		directory->images = approach_open(directory->fd, ODB_IMAGES_DIR, 0777, err);
	return directory->images >= 0 || op_fail_within(err, "%s", directory->path);
}

bool directory_open(struct directory *directory, const char *path, mode_t mode,
		    struct op_error *err)
{
	*directory = (struct directory){ strdup(path), -1, -1, -1, -1, false, false };
	if (!directory->path)
		return op_fail_memory(err);
	if (open_parts(directory, mode, err))
		return true;
	directory_close(directory);
	return op_fail_advising(err, "choose another with --session-dir");
}

bool directory_create(struct directory *directory, const char *path, struct op_error *err)
{
	if (mkdir(path, 0777) < 0 && errno != EEXIST) {
		op_error_set_os(err, "cannot create the session directory %s", path);
		return op_fail_advising(err, "name one that you may write to with --session-dir");
	}
	return directory_open(directory, path, 0, err);
}

void directory_close(struct directory *directory)
{
	if (!directory->path)
		return;
	/* The file stays, empty: removing it would let two processes lock two files. */
	if (directory->lock >= 0 && ftruncate(directory->lock, 0) < 0)
		errno = 0;
	op_drop_fd(&directory->lock);
	op_drop_fd(&directory->images);
	op_drop_fd(&directory->samples);
	op_drop_fd(&directory->fd);
	free(op_take(directory->path));
}

bool directory_is_deleted(const struct directory *directory)
{
	struct stat lock, samples;

	return !fstat(directory->lock, &lock) && !fstat(directory->samples, &samples) &&
	       (!lock.st_nlink || !samples.st_nlink);
}

bool directory_sync(const struct directory *directory, struct op_error *err)
{
	if ((fsync(directory->samples) < 0 || fsync(directory->fd) < 0) && errno != EINVAL)
		return op_fail_os(err, "cannot write %s to disk", directory->path);
	return true;
}

int directory_open_current(const struct directory *directory, struct op_error *err)
{
	int fd = approach_open(directory->samples, ODB_CURRENT, 0777, err);

	/* It fails only where there are no modes, or the owner could undo it. */
	if (fd >= 0 && directory->is_private)
		fchmod(fd, 0700);
	if (fd < 0)
		op_error_prefix(err, "%s/" ODB_SAMPLES_DIR, directory->path);
	return fd;
}

static bool move(const struct directory *directory, const char *from, const char *to,
		 struct op_error *err)
{
	if (renameat(directory->samples, from, directory->samples, to) < 0 && errno != ENOENT)
		return op_fail_os(err, "cannot rename the session %s in %s", from, directory->path);
	return true;
}

bool directory_save(const struct directory *directory, const char *name, struct op_error *err)
{
	struct stat st;

	if (!*name || *name == '.' || strchr(name, '/') || !strcmp(name, ODB_CURRENT))
		return op_fail(
			err, OP_ERR_INVALID,
			"a session cannot be named \"%.300s\"; choose a name without \"/\" that "
			"does not start with \".\" and is not \"" ODB_CURRENT "\"",
			name);
	if (strlen(name) > NAME_MAX)
		return op_fail(err, OP_ERR_LIMIT, "a session's name may have at most %d bytes",
			       NAME_MAX);
	if (!fstatat(directory->samples, name, &st, AT_SYMLINK_NOFOLLOW))
		return op_fail(err, OP_ERR_INVALID,
			       "%s/" ODB_SAMPLES_DIR "/%s already exists; choose another name",
			       directory->path, name);
	return move(directory, ODB_CURRENT, name, err);
}

bool directory_discard(const struct directory *directory, const char *name, struct op_error *err)
{
	char hidden[64];

	snprintf(hidden, sizeof(hidden), DIRECTORY_DISCARDED_PREFIX "%" PRIu64,
		 op_clock_ns(CLOCK_REALTIME));
	return move(directory, name, hidden, err);
}

bool directory_shift(struct directory *directory, struct op_error *err)
{
	if (!directory_discard(directory, SHIFTED_OUT, err))
		return false;
	directory->is_shifted = !faccessat(directory->samples, ODB_CURRENT, F_OK, 0);
	if (!directory->is_shifted)
		return true;
	return move(directory, PREVIOUS, SHIFTED_OUT, err) &&
	       move(directory, ODB_CURRENT, PREVIOUS, err);
}

void directory_unshift(const struct directory *directory)
{
	struct op_error ignored;

	if (op_remove_tree(directory->samples, ODB_CURRENT, &ignored) && directory->is_shifted &&
	    move(directory, PREVIOUS, ODB_CURRENT, &ignored))
		move(directory, SHIFTED_OUT, PREVIOUS, &ignored);
}

static bool remove_discarded(const struct directory *directory, const char *name,
			     struct op_error *err)
{
	if (op_remove_tree(directory->samples, name, err))
		return true;
	if (err->os_errno == EACCES)
		op_error_advise(err,
				"it is another user's, so use sudo to remove %s/" ODB_SAMPLES_DIR
				"/" DIRECTORY_DISCARDED_PREFIX "*",
				directory->path);
	return false;
}

bool directory_clean(const struct directory *directory, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings sessions = { 0 };
	OP_SCOPED(catalog_release) struct catalog catalog = { 0 };
	bool all_removed = true;

	if (!op_list_dir(directory->samples, ".", &sessions, err))
		return false;
	for (size_t i = 0; i < sessions.count; i++)
		if (op_after_prefix(sessions.items[i], DIRECTORY_DISCARDED_PREFIX) &&
		    !remove_discarded(directory, sessions.items[i], err))
			all_removed = false;
	return kept_sweep(directory, &catalog, NULL, err) && all_removed;
}
