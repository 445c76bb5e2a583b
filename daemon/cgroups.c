// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/cgroups.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/*
 * Nothing tells when a cgroup is removed. Past this many, all are forgotten and looked up afresh.
 */
#define MAX_PATHS 65536
#define WALK_INTERVAL_NS OP_NS_PER_S
/* A user who has been given a cgroup can fill it with any number of others. */
#define MAX_WALK_NS (500 * OP_NS_PER_MS)
#define WALK_SHARE 20
#define MAX_LIST_BYTES (64 * OP_MIB)

void cgroups_init(struct cgroups *cgroups)
{
	OP_SCOPED(op_drop_file) FILE *mounts = fopen("/proc/self/mounts", "re");
	char storage[2 * PATH_MAX];
	struct mntent entry;

	*cgroups = (struct cgroups){ 0 };
	/* The controller is in the unified hierarchy unless an old one has claimed it. */
	while (mounts && getmntent_r(mounts, &entry, storage, sizeof(storage))) {
		bool claims = !strcmp(entry.mnt_type, "cgroup") && hasmntopt(&entry, "perf_event");

		if (claims || (!cgroups->mount[0] && !strcmp(entry.mnt_type, "cgroup2")))
			op_copy_text(cgroups->mount, sizeof(cgroups->mount), entry.mnt_dir);
		if (claims)
			break;
	}
}

void cgroups_release(struct cgroups *cgroups)
{
	op_map_for_each(slot, &cgroups->paths)
		free((char *)slot->value);
	op_map_release(&cgroups->paths);
}

static int open_cgroup(const char *path)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_readable(AT_FDCWD, path, O_DIRECTORY);
	struct statfs fs;

	if (fd < 0 || fstatfs(fd, &fs) < 0)
		return -1;
	errno = ENOENT;
	return fs.f_type == CGROUP2_SUPER_MAGIC || fs.f_type == CGROUP_SUPER_MAGIC ? op_take_fd(&fd)
										   : -1;
}

int cgroups_open(const struct cgroups *cgroups, const char *path, struct op_error *err)
{
	int fd = *path == '/' ? open_cgroup(path) : -1;
	char below_mount[2 * PATH_MAX];

	if (fd >= 0)
		return fd;
	if (!cgroups->mount[0]) {
		op_error_set(err, OP_ERR_UNSUPPORTED,
			     "--cgroup needs a cgroup file system; mount one with "
			     "\"mount -t cgroup2 none /sys/fs/cgroup\"");
		return -1;
	}
	snprintf(below_mount, sizeof(below_mount), "%s/%s", cgroups->mount, path);
	fd = open_cgroup(below_mount);
	if (fd < 0) {
		op_error_set_os(err, "cannot open the cgroup %s", path);
		op_error_advise(
			err,
			"give --cgroup a directory under %s, a path from /proc/PID/cgroup, or none",
			cgroups->mount);
	}
	return fd;
}

void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path)
{
	char *copy = op_map_get(&cgroups->paths, id) ? NULL : strdup(path);

	if (cgroups->paths.count >= MAX_PATHS)
		cgroups_release(cgroups);
	if (copy && !op_map_add(&cgroups->paths, id, (uintptr_t)copy))
		free(copy);
}

static bool is_child(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
	       strcmp(entry->d_name, "..") != 0;
}

/*
 * A cgroup's ID is its directory's inode number. @path has room for PATH_MAX bytes. It ends at the
 * time of the next walk.
 */
static void walk(struct cgroups *cgroups, char *path, size_t mount_len)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_readable(AT_FDCWD, path, O_DIRECTORY);
	OP_SCOPED(op_drop_dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	size_t len = strlen(path);

	if (dir)
		op_take_fd(&fd);
	for (struct dirent *entry;
	     dir && op_now_ns() < cgroups->next_walk_ns && (entry = readdir(dir));) {
		if (!is_child(entry) || snprintf(path + len, PATH_MAX - len, "/%s",
						 entry->d_name) >= (int)(PATH_MAX - len))
			continue;
		cgroups_add(cgroups, entry->d_ino, path + mount_len);
		walk(cgroups, path, mount_len);
	}
}

const char *cgroups_path(struct cgroups *cgroups, uint64_t id)
{
	char path[PATH_MAX];
	struct stat root;

	if (!id || op_map_get(&cgroups->paths, id) || op_now_ns() < cgroups->next_walk_ns)
		return op_map_get_pointer(&cgroups->paths, id);
	if (!stat(cgroups->mount, &root) && root.st_ino == id) {
		cgroups_add(cgroups, id, "/");
	} else {
		const uint64_t start_ns = op_now_ns();

		memcpy(path, cgroups->mount, sizeof(path));
		cgroups->next_walk_ns = start_ns + MAX_WALK_NS;
		walk(cgroups, path, strlen(path));
		cgroups->next_walk_ns =
			start_ns + WALK_INTERVAL_NS + WALK_SHARE * (op_now_ns() - start_ns);
	}
	return op_map_get_pointer(&cgroups->paths, id);
}

static void list_threads(int parent, const char *name, void (*note)(void *, uint32_t, uint64_t),
			 void *context)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_readable(parent, name, O_DIRECTORY);
	OP_SCOPED(op_buffer_release) struct op_buffer list = { 0 };
	OP_SCOPED(op_drop_dir) DIR *dir = NULL;
	struct op_error ignored;
	struct stat st;
	uint32_t tid;

	if (fd < 0 || fstat(fd, &st) < 0 ||
	    (!op_read_file(fd, "cgroup.threads", MAX_LIST_BYTES, &list, &ignored) &&
	     !op_read_file(fd, "tasks", MAX_LIST_BYTES, &list, &ignored)))
		return;
	/* A thread outside our pid namespace is listed as 0. */
	for (char *rest = (char *)list.bytes, *line; (line = strsep(&rest, "\n"));)
		if ((tid = strtoul(line, NULL, 10)))
			note(context, tid, st.st_ino);
	dir = fdopendir(fd);
	if (dir)
		op_take_fd(&fd);
	for (struct dirent *entry; dir && (entry = readdir(dir));)
		if (is_child(entry))
			list_threads(dirfd(dir), entry->d_name, note, context);
}

void cgroups_list_threads(const struct cgroups *cgroups, int fd,
			  void (*note)(void *context, uint32_t tid, uint64_t id), void *context)
{
	list_threads(fd, fd < 0 ? cgroups->mount : ".", note, context);
}
