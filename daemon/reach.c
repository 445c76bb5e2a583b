// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reach.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "libimage/debug_link.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_VDSO_BYTES OP_MIB
#define PATIENCE_MS 250
/* For a disk, which may have to seek, and for a whole file from a server. */
#define LONG_PATIENCE_MS 1000

enum route {
	BY_MAPPING,
	BY_ITS_ROOT,
	BY_PROGRAM,
	BY_OUR_ROOT,
	N_ROUTES
};

static bool is_same_inode(const struct broker_file *file, const struct mapping_report *mapping)
{
	/* These two give stat() a device of their own, and overlays may tag the inode. */
	if (file->st.st_dev != mapping->device || file->st.st_ino != mapping->inode)
		return (uint32_t)file->st.st_ino == (uint32_t)mapping->inode &&
		       (file->fs_type == OVERLAYFS_SUPER_MAGIC ||
			file->fs_type == BTRFS_SUPER_MAGIC);
	return !mapping->inode_generation || !file->generation ||
	       file->generation == (uint32_t)mapping->inode_generation;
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

/* The file that the broker has just examined, and would not hand over. */
static int copy_remote(struct broker_path where, struct reached *ret)
{
	struct broker_file again;
	OP_SCOPED(op_drop_fd) int fd = -1;

	where.patience_ms = LONG_PATIENCE_MS;
	fd = broker_copy_binary(&where, ret->room_bytes, &again);
	if (fd < 0)
		return -1;
	ret->is_copy = true;
	errno = ENOENT;
	return op_is_same_file(&again.st, &ret->file.st) &&
			       again.st.st_size == ret->file.st.st_size &&
			       op_timespec_ns(again.st.st_ctim) ==
				       op_timespec_ns(ret->file.st.st_ctim)
		       ? op_take_fd(&fd)
		       : -1;
}

static void name_route(enum route route, const struct mapping_report *mapping, char *path,
		       size_t capacity)
{
	if (route == BY_MAPPING)
		snprintf(path, capacity, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
			 mapping->start, mapping->end);
	else if (route == BY_ITS_ROOT)
		snprintf(path, capacity, "/proc/%u/root%s", mapping->pid, mapping->path);
	else if (route == BY_PROGRAM)
		snprintf(path, capacity, "/proc/%u/exe", mapping->pid);
	else
		op_copy_text(path, capacity, mapping->path);
}

int reach_mapped_file(const struct mapping_report *mapping, uint64_t seen_real_ns,
		      uint64_t doubt_ns, struct reached *ret)
{
	char path[PATH_MAX + 32];
	const struct broker_path where = { .dir = AT_FDCWD,
					   .path = path,
					   .pid = mapping->pid,
					   .patience_ms = major(mapping->device) ? LONG_PATIENCE_MS
										 : PATIENCE_MS };

	for (enum route route = 0; route < N_ROUTES; route++) {
		OP_SCOPED(op_drop_fd) int fd = -1;
		int error;

		name_route(route, mapping, path, sizeof(path));
		fd = broker_open_binary(&where, &ret->file);
		error = fd < 0 ? errno : 0;
		if (error == EMFILE || error == ETIME)
			return -1;
		if ((error && error != ENOEXEC && error != EREMOTE) ||
		    !is_same_inode(&ret->file, mapping))
			continue;
		if (has_changed_since(&ret->file.st, seen_real_ns, doubt_ns, route))
			break;
		errno = error;
		return error == EREMOTE ? copy_remote(where, ret) : op_take_fd(&fd);
	}
	errno = ENOENT;
	return -1;
}

/* The name is the binary's owner's to choose, so it must not lead to another user's file. */
static int open_linked(struct broker_path where, const char *path, const struct stat *binary,
		       struct reached *ret)
{
	const struct stat *st = &ret->file.st;
	OP_SCOPED(op_drop_fd) int fd = -1;
	struct stat ours;

	where.path = path + 1;
	fd = broker_open_binary(&where, &ret->file);
	if (fd < 0 && errno != EREMOTE)
		return -1;
	if (st->st_uid != binary->st_uid || op_is_same_file(st, binary) ||
	    (op_after_prefix(path, IMAGE_DEBUG_DIR) && !strstr(path, "/..") && !stat(path, &ours) &&
	     op_is_same_file(st, &ours))) {
		errno = ENOENT;
		return -1;
	}
	return fd < 0 ? copy_remote(where, ret) : op_take_fd(&fd);
}

int reach_debug_file(const struct mapping_report *mapping, int fd, const struct stat *st,
		     const struct op_id *id, uint32_t *crc, struct reached *ret)
{
	static const struct {
		const char *before_dir, *after_dir;
	} places[] = { { "", ".debug/" }, { IMAGE_DEBUG_DIR, "" }, { "", "" } };
	const int dir_len = (int)(op_base_name(mapping->path) - mapping->path);
	char path[2 * PATH_MAX], hex[OP_ID_TEXT_BYTES];
	struct broker_path where = { .dir = AT_FDCWD,
				     .path = path,
				     .pid = mapping->pid,
				     .flags = O_NOFOLLOW,
				     .patience_ms = LONG_PATIENCE_MS };
	OP_SCOPED(op_drop_fd) int root = -1;
	struct debug_link link;

	if (mapping->path[0] != '/' || !debug_link_read(fd, &link)) {
		errno = ENOENT;
		return -1;
	}
	*crc = link.crc;
	snprintf(path, sizeof(path), "/proc/%u/root", mapping->pid);
	root = broker_open_place(&where, NULL);
	if (root < 0 && errno != ETIME)
		root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root < 0)
		return -1;
	where.dir = root;
	for (size_t i = 0; i < OP_COUNT(places); i++) {
		int found;

		snprintf(path, sizeof(path), "%s%.*s%s%s", places[i].before_dir, dir_len,
			 mapping->path, places[i].after_dir, link.name);
		found = open_linked(where, path, st, ret);
		if (found >= 0 || errno == ETIME)
			return found;
	}
	if (id->kind != OP_ID_BUILD)
		return -1;
	op_id_format(id, hex);
	snprintf(path, sizeof(path), IMAGE_DEBUG_DIR "/.build-id/%.2s/%s.debug", hex, hex + 2);
	return open_linked(where, path, st, ret);
}

int reach_vdso(const struct mapping_report *mapping)
{
	uint64_t len = mapping->end - mapping->start, own = getauxval(AT_SYSINFO_EHDR);
	/* Ours is the same as any of our word size, and cannot have gone or been tampered with. */
	bool like_ours = own && (mapping->start > UINT32_MAX) == (own > UINT32_MAX);
	OP_SCOPED(op_drop_fd) int copy = -1;

	errno = ENOENT;
	if (len > MAX_VDSO_BYTES)
		return -1;
	if (!like_ours) {
		copy = broker_read_memory(mapping->pid, mapping->start, len);
		return copy >= 0 && lseek(copy, 0, SEEK_END) == (off_t)len ? op_take_fd(&copy) : -1;
	}
	copy = memfd_create("vdso", MFD_CLOEXEC);
	/* The kernel does the reading, so a wrong length is an error and not a fault. */
	return copy >= 0 && op_write_all(copy, (const void *)(uintptr_t)own, len)
		       ? op_take_fd(&copy)
		       : -1;
}
