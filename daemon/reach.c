// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reach.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "libimage/debug_link.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_VDSO_BYTES OP_MIB

enum route {
	BY_MAPPING,
	BY_ITS_ROOT,
	BY_PROGRAM,
	BY_OUR_ROOT,
	N_ROUTES
};

static bool is_same_inode(int fd, const struct stat *st, const struct mapping_report *mapping)
{
	struct statfs fs;
	long generation = 0;

	if (st->st_dev != mapping->device || st->st_ino != mapping->inode) {
		/* These two give stat() a device of their own, and overlays may tag the inode. */
		if ((uint32_t)st->st_ino != (uint32_t)mapping->inode || fstatfs(fd, &fs) < 0)
			return false;
		return fs.f_type == OVERLAYFS_SUPER_MAGIC ||
		       (uint32_t)fs.f_type == BTRFS_SUPER_MAGIC;
	}
	return !mapping->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == (uint32_t)mapping->inode_generation;
}

/*
 * A later change time may be a mere rename or unlink. Give that the benefit of the doubt only while
 * the process lives: afterwards it may be "cp -p" over the file, or a new file on the same inode.
 */
static bool has_changed_since(const struct stat *st, uint64_t real_ns, uint64_t doubt_ns,
			      enum route route)
{
	uint64_t changed_ns = op_timespec_ns(st->st_ctim);

	if (route == BY_OUR_ROOT)
		real_ns -= doubt_ns;
	/* A time in the future comes from a file server's clock, and tells nothing. */
	if (changed_ns <= real_ns || changed_ns > op_clock_ns(CLOCK_REALTIME))
		return false;
	return route == BY_OUR_ROOT || op_timespec_ns(st->st_mtim) > real_ns;
}

static int open_by(enum route route, const struct mapping_report *mapping, struct stat *st)
{
	char path[PATH_MAX + 32];

	if (route == BY_MAPPING)
		snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64,
			 mapping->pid, mapping->start, mapping->end);
	else if (route == BY_ITS_ROOT)
		snprintf(path, sizeof(path), "/proc/%u/root%s", mapping->pid, mapping->path);
	else if (route == BY_PROGRAM)
		snprintf(path, sizeof(path), "/proc/%u/exe", mapping->pid);
	return op_open_regular(AT_FDCWD, route == BY_OUR_ROOT ? mapping->path : path, 0, st);
}

int reach_mapped_file(const struct mapping_report *mapping, uint64_t seen_real_ns,
		      uint64_t doubt_ns, struct stat *st)
{
	for (enum route route = 0; route < N_ROUTES; route++) {
		OP_SCOPED(op_drop_fd) int fd = open_by(route, mapping, st);

		if (fd < 0 && errno == EMFILE)
			return -1;
		if (fd < 0 || !is_same_inode(fd, st, mapping))
			continue;
		if (has_changed_since(st, seen_real_ns, doubt_ns, route))
			break;
		return op_take_fd(&fd);
	}
	errno = ENOENT;
	return -1;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The name is the binary's owner's to choose, so it must not lead to another user's file. */
static int open_linked(int root, const char *path, const struct stat *binary)
{
	struct stat st, ours;
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(root, path + 1, O_NOFOLLOW, &st);

	if (fd < 0 || st.st_uid != binary->st_uid || is_same_file(&st, binary))
		return -1;
	if (op_after_prefix(path, IMAGE_DEBUG_DIR) && !stat(path, &ours) &&
	    is_same_file(&st, &ours))
		return -1;
	return op_take_fd(&fd);
}

int reach_debug_file(const struct mapping_report *mapping, int fd, const struct stat *st,
		     const struct op_id *id, uint32_t *crc)
{
	static const struct {
		const char *before_dir, *after_dir;
	} places[] = { { "", ".debug/" }, { IMAGE_DEBUG_DIR, "" }, { "", "" } };
	const int dir_len = (int)(op_base_name(mapping->path) - mapping->path);
	OP_SCOPED(op_drop_fd) int root = -1;
	char path[2 * PATH_MAX], hex[OP_ID_TEXT_BYTES];
	struct debug_link link;
	int found = -1;

	if (mapping->path[0] != '/' || !debug_link_read(fd, &link))
		return -1;
	*crc = link.crc;
	snprintf(path, sizeof(path), "/proc/%u/root", mapping->pid);
	root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root < 0)
		root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	for (size_t i = 0; i < OP_COUNT(places) && found < 0; i++) {
		snprintf(path, sizeof(path), "%s%.*s%s%s", places[i].before_dir, dir_len,
			 mapping->path, places[i].after_dir, link.name);
		found = open_linked(root, path, st);
	}
	if (found >= 0 || id->kind != OP_ID_BUILD)
		return found;
	op_id_format(id, hex);
	snprintf(path, sizeof(path), IMAGE_DEBUG_DIR "/.build-id/%.2s/%s.debug", hex, hex + 2);
	return open_linked(root, path, st);
}

int reach_vdso(const struct mapping_report *mapping)
{
	uint64_t len = mapping->end - mapping->start, own = getauxval(AT_SYSINFO_EHDR);
	/* Ours is the same as any of our word size, and cannot have gone or been tampered with. */
	bool like_ours = own && (mapping->start > UINT32_MAX) == (own > UINT32_MAX);
	OP_SCOPED(op_drop_memory) void *bytes = len <= MAX_VDSO_BYTES ? malloc(len) : NULL;
	OP_SCOPED(op_drop_fd) int copy = memfd_create("vdso", MFD_CLOEXEC);
	OP_SCOPED(op_drop_fd) int memory = -1;
	char path[32];

	if (!bytes || copy < 0)
		return -1;
	if (like_ours) {
		/* The kernel does the reading, so a wrong length is an error and not a fault. */
		return op_write_all(copy, (const void *)(uintptr_t)own, len) ? op_take_fd(&copy)
									     : -1;
	}
	snprintf(path, sizeof(path), "/proc/%u/mem", mapping->pid);
	memory = open(path, O_RDONLY | O_CLOEXEC);
	if (memory < 0 || !op_read_at(memory, bytes, len, mapping->start) ||
	    !op_write_all(copy, bytes, len))
		return -1;
	return op_take_fd(&copy);
}
