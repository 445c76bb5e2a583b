// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/jit_files.h"

#include <fcntl.h>

#include "agents/jit/format.h"
#include "broker/broker.h"
#include "daemon/procfs.h"
#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* A file's time lags by up to a tick of the kernel's. */
#define FILE_TIME_LAG_NS (10 * OP_NS_PER_MS)
/* Searches have a thread of their own. */
#define PATIENCE_MS 2000

enum base {
	IN_ROOT,
	IN_TMP,
	IN_CWD
};

/* Where a file may be without a word from its writer. Its pid goes between the two texts. */
static const struct place {
	enum base base;
	const char *before, *after;
} places[] = {
	{ IN_TMP, AGENT_TOP_DIR "/" AGENT_DUMP_DIR "/", ".dump" },
	{ IN_ROOT, ODB_SYSTEM_DIR "/" AGENT_DUMP_DIR "/", ".dump" },
	{ IN_TMP, "perf-", ".map" },
	{ IN_TMP, "jit-", ".dump" },
	{ IN_CWD, "jit-", ".dump" },
};

void jit_files_init(struct jit_files *files, uint32_t pid, uint64_t start_ns,
		    const struct op_notices *notices)
{
	*files = (struct jit_files){ .pid = pid,
				     .start_ns = start_ns,
				     .first_owner = broker_user(),
				     .owner = broker_user(),
				     .root = -1,
				     .tmp = -1,
				     .cwd = -1,
				     .notices = notices };
}

void jit_files_release(struct jit_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		close(files->items[i].fd);
		free(files->items[i].path);
	}
	op_drop_fd(&files->root);
	op_drop_fd(&files->tmp);
	op_drop_fd(&files->cwd);
}

bool jit_is_marker(const char *path)
{
	return op_ends_with(path, ".dump") && op_after_prefix(op_base_name(path), "jit-");
}

/* The last number on a line of a process's status. */
static uint32_t last_number(const char *status, const char *label, uint32_t fallback)
{
	const char *line = strstr(status, label);
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return tab ? strtoul(tab, NULL, 10) : fallback;
}

bool jit_files_have_process(const struct jit_files *files)
{
	struct procfs_status status;

	return procfs_read_status(files->pid, files->pid, &status) &&
	       status.start_ns <= files->start_ns + PROCFS_SAME_START_NS;
}

static void set_clock(struct jit_files *files)
{
	int64_t own_ns = procfs_clock_offset_ns();
	uint64_t real_ns = op_clock_ns(CLOCK_REALTIME);

	files->clock.real_shift_ns = (int64_t)(op_now_ns() - real_ns) - own_ns;
	files->clock.monotonic_shift_ns = -procfs_clock_offset_of(files->pid);
	files->start_real_ns = real_ns - (op_clock_ns(CLOCK_BOOTTIME) - files->start_ns);
}

static int note_wait(struct jit_files *files, int fd)
{
	if (fd < 0 && errno == ETIME) {
		files->is_abandoned = true;
		op_warn(files->notices,
			"process %u, or its file system, does not answer; its JIT code may have no names",
			files->pid);
	}
	return fd;
}

static int open_place(struct jit_files *files, int dir, const char *path, struct broker_file *ret)
{
	const struct broker_path where = { dir, path, files->pid, 0, PATIENCE_MS, 0 };

	return files->is_abandoned ? -1 : note_wait(files, broker_open_place(&where, ret));
}

static bool move_to(struct jit_files *files, int *held, int dir, const char *path)
{
	struct broker_file found;
	int fd = open_place(files, dir, path, &found);

	if (fd < 0)
		return false;
	if (held == &files->root)
		files->roots_mount = found.roots_mount;
	op_drop_fd(held);
	*held = fd;
	return true;
}

/* Opens /proc/PID and reads its status, unless that is another process by now. */
static int open_process(struct jit_files *files, struct op_buffer *status)
{
	OP_SCOPED(op_drop_fd) int dir = -1;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u", files->pid);
	dir = open_place(files, AT_FDCWD, path, NULL);
	if (dir < 0)
		return -1;
	errno = 0;
	if (!broker_read_text(BROKER_STATUS, files->pid, 0, status) ||
	    !jit_files_have_process(files))
		return note_wait(files, -1);
	return op_take_fd(&dir);
}

/* Of a process that was never met, all that can be assumed is that it was like us. */
static bool meet_process(struct jit_files *files)
{
	OP_SCOPED(op_buffer_release) struct op_buffer status = { 0 };
	OP_SCOPED(op_drop_fd) int dir = open_process(files, &status);
	const bool is_first = !files->inner_pid;
	bool has_root = false;

	if (is_first) {
		files->inner_pid = files->pid;
		set_clock(files);
	}
	if (dir >= 0) {
		const char *text = (const char *)status.bytes;

		/* The last of its user IDs is the one that its files get. */
		files->owner = last_number(text, "\nUid:", files->owner);
		files->inner_pid = last_number(text, "\nNStgid:", files->pid);
		has_root = move_to(files, &files->root, dir, "root");
		move_to(files, &files->cwd, dir, "cwd");
	}
	if (is_first)
		files->first_owner = files->owner;
	if (files->root < 0 && files->inner_pid == files->pid)
		move_to(files, &files->root, AT_FDCWD, "/");
	/* Once a namespace has gone, its root leads past what was mounted in it. */
	if (files->root >= 0 && (has_root || files->tmp < 0))
		move_to(files, &files->tmp, files->root, "tmp");
	return dir >= 0;
}

static bool is_held(const struct jit_files *files, const struct stat *st)
{
	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].device == st->st_dev && files->items[i].inode == st->st_ino)
			return true;
	return false;
}

/* A process may have given up root's rights since, but must not get root's secrets read. */
static const char *find_fault(const struct jit_files *files, const struct stat *st)
{
	if (st->st_uid != files->owner && st->st_uid != files->first_owner &&
	    (st->st_uid || !(st->st_mode & S_IROTH)))
		return "it belongs to another user";
	if (st->st_nlink > 1)
		return "it has a second link";
	if (files->count == JIT_MAX_FILES)
		return "the process has too many dumps";
	return NULL;
}

static const char *explain_failure(void)
{
	if (errno == ENOENT || errno == ETIME)
		return NULL;
	if (errno == EINVAL || errno == ELOOP || errno == ENOTDIR)
		return "it is not a regular file, or is reached through a link";
	if (errno == EREMOTE)
		return "a user may be serving its file system";
	return errno == EACCES ? "it may not be read" : "it cannot be opened";
}

/* @shown is what goes before @path for people. If @inode is not 0, only that one will do. */
static void try_file(struct jit_files *files, unsigned place, int base, const char *shown,
		     const char *path, uint64_t inode)
{
	const struct broker_path where = { base, path,	      files->pid,
					   0,	 PATIENCE_MS, files->roots_mount };
	OP_SCOPED(op_drop_fd) int fd = -1;
	struct broker_file found;
	const struct stat *st = &found.st;
	struct jit_file *file;
	const char *fault;

	if (base < 0 || files->is_abandoned)
		return;
	fd = broker_open_dump(&where, &found);
	fault = fd < 0 ? explain_failure() : find_fault(files, st);
	note_wait(files, fd);
	if (fd >= 0 && (is_held(files, st) || (inode && (uint32_t)inode != (uint32_t)st->st_ino)))
		return;
	/* An earlier process with this pid left it. This one may yet write it afresh. */
	if (fd >= 0 && op_timespec_ns(st->st_mtim) + FILE_TIME_LAG_NS < files->start_real_ns)
		return;
	if (fault && !(files->refused >> place & 1))
		op_warn(files->notices, "%s%s is not used for the JIT code of process %u: %s",
			shown, path, files->pid, fault);
	files->refused |= (unsigned)!!fault << place;
	if (fault || fd < 0)
		return;
	file = &files->items[files->count];
	if (asprintf(&file->path, "%s%s", shown, path) < 0)
		return;
	file->fd = op_take_fd(&fd);
	file->device = st->st_dev;
	file->inode = st->st_ino;
	file->is_public = found.is_public;
	files->count++;
}

/* Few have that directory, and a link on the way to where it would be is nothing to warn of. */
static bool has_system_dumps(struct jit_files *files)
{
	OP_SCOPED(op_drop_fd)
	int dir = files->root < 0 ? -1
				  : open_place(files, files->root,
					       "." ODB_SYSTEM_DIR "/" AGENT_DUMP_DIR, NULL);

	return dir >= 0;
}

bool jit_files_search(struct jit_files *files, const struct code *marker)
{
	static const char *const shown[] = { [IN_ROOT] = "", [IN_TMP] = "/tmp/", [IN_CWD] = "./" };
	const bool lives = meet_process(files);
	const int bases[] = {
		[IN_ROOT] = files->root, [IN_TMP] = files->tmp, [IN_CWD] = files->cwd
	};

	if (marker) {
		/* For a process under chroot, /proc gives the path as we see it. */
		OP_SCOPED(op_drop_fd) int our_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

		try_file(files, OP_COUNT(places), files->root, "", marker->image.path,
			 marker->inode);
		try_file(files, OP_COUNT(places), our_root, "", marker->image.path, marker->inode);
	}
	for (const struct place *place = places; place < places + OP_COUNT(places); place++) {
		char path[64];

		snprintf(path, sizeof(path), "%s%u%s", place->before, files->inner_pid,
			 place->after);
		if (place->base != IN_ROOT || has_system_dumps(files))
			try_file(files, place - places, bases[place->base], shown[place->base],
				 path, 0);
	}
	return lives;
}
