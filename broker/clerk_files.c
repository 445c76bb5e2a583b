// SPDX-License-Identifier: GPL-2.0-or-later
/* A clerk's work on files. It hands out only the kinds that a profiler needs. */
#include <elf.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>

#include "broker/clerk.h"
#include "libutil/draft.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* 0 where the kernel does not tell. */
static uint64_t mount_of(int dir, const char *path)
{
	struct statx st = { 0 };

	statx(dir, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &st);
	return st.stx_mask & STATX_MNT_ID ? st.stx_mnt_id : 0;
}

/* Only root can have given a process in our user namespace its root directory. */
static bool is_on_roots_mount(int fd, const struct message *message)
{
	const uint64_t mount = mount_of(fd, "");
	struct stat ours, its;
	char path[32];

	/* A kernel that does not tell is too old to let users mount overlays. */
	if (!mount || mount == message->roots_mount || mount == mount_of(AT_FDCWD, "/"))
		return true;
	snprintf(path, sizeof(path), "/proc/%d/ns/user", message->pid);
	if (stat(path, &its) < 0 || stat("/proc/self/ns/user", &ours) < 0 ||
	    its.st_ino != ours.st_ino)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/root", message->pid);
	return mount == mount_of(AT_FDCWD, path);
}

/* A user can serve FUSE, and hide it under an overlay. Even close() would wait for the server. */
static bool may_be_users(const struct clerk *clerk, int fd, const struct message *message,
			 const struct broker_file *file)
{
	return clerk->is_apart &&
	       (file->fs_type == FUSE_MAGIC ||
		(file->fs_type == OVERLAYFS_SUPER_MAGIC && !is_on_roots_mount(fd, message)));
}

static bool examine(int fd, struct broker_file *file)
{
	long generation = 0;
	struct statfs fs;

	if (fd < 0 || fstatfs(fd, &fs) < 0)
		return false;
	file->fs_type = (uint32_t)fs.f_type;
	if (!ioctl(fd, FS_IOC_GETVERSION, &generation))
		file->generation = (uint32_t)generation;
	file->is_public = op_is_public(fd);
	return true;
}

static bool is_elf(int fd)
{
	char magic[SELFMAG] = "";

	if (pread(fd, magic, sizeof(magic), 0) < 0)
		return false;
	errno = ENOEXEC;
	return !memcmp(magic, ELFMAG, SELFMAG);
}

static int copy(int fd, const struct stat *st, uint64_t max_bytes)
{
	OP_SCOPED(op_drop_fd) int made = -1;

	errno = EFBIG;
	if ((uint64_t)st->st_size > max_bytes || (made = clerk_wrap("", 0)) < 0)
		return -1;
	errno = ENODATA;
	for (off_t at = 0; at < st->st_size;)
		if (sendfile(made, fd, &at, (size_t)(st->st_size - at)) <= 0)
			return -1;
	return futimens(made, (struct timespec[]){ st->st_atim, st->st_mtim }) ? -1
									       : op_take_fd(&made);
}

int clerk_open_binary(const struct clerk *clerk, const struct message *message, int dir,
		      struct broker_file *ret)
{
	OP_SCOPED(op_drop_fd)
	int fd = op_open_regular(dir, message->path, message->number & O_NOFOLLOW, &ret->st);

	if (!examine(fd, ret) || !is_elf(fd))
		return -1;
	if (message->verb == VERB_COPY_BINARY)
		return copy(fd, &ret->st, message->bytes);
	if (!may_be_users(clerk, fd, message, ret))
		return op_take_fd(&fd);
	errno = EREMOTE;
	return -1;
}

static int open_without_links(int base, const char *path, struct stat *st)
{
	OP_SCOPED(op_drop_memory) char *parts = strdup(path);
	OP_SCOPED(op_drop_fd) int dir = -1;
	char *rest = parts, *name;

	if (!parts)
		return -1;
	while ((name = strsep(&rest, "/")) && rest) {
		int next = openat(dir < 0 ? base : dir, *name ? name : ".",
				  O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		op_drop_fd(&dir);
		dir = next;
		if (dir < 0)
			return -1;
	}
	return op_open_regular(dir < 0 ? base : dir, name, O_NOFOLLOW, st);
}

int clerk_open_dump(const struct clerk *clerk, const struct message *message, int dir,
		    struct broker_file *ret)
{
	OP_SCOPED(op_drop_fd) int fd = -1;

	errno = EPERM;
	if (op_ends_with(message->path, ".dump") || op_ends_with(message->path, ".map"))
		fd = open_without_links(dir, message->path, &ret->st);
	if (!examine(fd, ret))
		return -1;
	if (!may_be_users(clerk, fd, message, ret))
		return op_take_fd(&fd);
	errno = EREMOTE;
	return -1;
}

int clerk_open_place(const struct message *message, int dir, struct broker_file *ret)
{
	const int fd = openat(dir, message->path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 && is_on_roots_mount(fd, message))
		ret->roots_mount = mount_of(fd, "");
	return fd;
}

static bool is_granted(const struct clerk *clerk, int fd)
{
	char path[PATH_MAX], granted[PATH_MAX];
	struct statfs fs;

	if (!fstatfs(fd, &fs) && (fs.f_type == CGROUP_SUPER_MAGIC ||
				  fs.f_type == CGROUP2_SUPER_MAGIC || fs.f_type == TRACEFS_MAGIC))
		return true;
	if (!op_path_of(fd, path))
		return false;
	for (size_t i = 0; i < clerk->granted->count; i++) {
		const char *rest = realpath(clerk->granted->items[i], granted)
					   ? op_after_prefix(path, granted)
					   : NULL;

		if (rest && (!*rest || *rest == '/'))
			return true;
	}
	return false;
}

int clerk_open_granted(const struct clerk *clerk, const char *path, int dir)
{
	OP_SCOPED(op_drop_fd) int place = openat(dir, path, O_PATH | O_CLOEXEC);
	char link[OP_FD_LINK_BYTES];
	int fd;

	if (place < 0)
		return -1;
	if (!is_granted(clerk, place)) {
		errno = EACCES;
		return -1;
	}
	op_fd_link(place, link);
	fd = op_open_regular(AT_FDCWD, link, 0, NULL);
	return fd < 0 && errno == EISDIR ? open(link, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : fd;
}

/* Where this user's sessions share kernel symbols, which are slow to read; -1 if nowhere. */
static int open_cache(const char *name)
{
	const char *base = getenv("XDG_CACHE_HOME");
	OP_SCOPED(op_drop_memory)
	char *parent = base && *base == '/' ? strdup(base) : op_expand_home("~/.cache");
	OP_SCOPED(op_drop_memory) char *path = parent ? op_path_join(parent, "opscope") : NULL;
	OP_SCOPED(op_drop_memory) char *above = parent ? strdup(parent) : NULL;
	OP_SCOPED(op_drop_fd) int dir = -1;
	struct op_error ignored;
	struct stat st;

	errno = EPERM;
	if (!path || !above || *path != '/' || strchr(name, '/'))
		return -1;
	/* Under sudo, HOME may still be another user's. */
	above[op_base_name(above) - above] = '\0';
	if ((stat(parent, &st) < 0 && stat(above, &st) < 0) || st.st_uid != geteuid() ||
	    !op_make_dirs(path, 0700, &ignored))
		return -1;
	dir = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return dir >= 0 && !fstat(dir, &st) && st.st_uid == geteuid() ? op_take_fd(&dir) : -1;
}

int clerk_open_cached(const char *name)
{
	OP_SCOPED(op_drop_fd) int cache = open_cache(name);

	return cache < 0 ? -1 : op_open_regular(cache, name, O_NOFOLLOW, NULL);
}

int clerk_add_to_cache(const char *name, int fd)
{
	OP_SCOPED(op_drop_fd) int cache = open_cache(name);
	OP_SCOPED(op_draft_close) struct op_draft draft = { 0 };
	struct op_error ignored;

	if (cache < 0 || lseek(fd, 0, SEEK_SET) ||
	    !op_draft_open(&draft, cache, name, 0600, &ignored) || !op_copy_contents(fd, draft.fd))
		return -1;
	if (op_draft_commit(&draft, true, &ignored))
		return NO_DESCRIPTOR;
	unlinkat(cache, name, 0);
	return -1;
}
