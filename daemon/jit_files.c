// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/jit_files.h"

#include <fcntl.h>

#include "agents/jit/format.h"
#include "daemon/procfs.h"
#include "libdb/session.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* A file's time lags by up to a tick of the kernel's. */
#define FILE_TIME_LAG_NS (10 * OP_NS_PER_MS)
/* Two readings of when one process started differ by less. */
#define SAME_START_NS (30 * OP_NS_PER_MS)
#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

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
				     .first_owner = geteuid(),
				     .owner = geteuid(),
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

/* Opens /proc/PID, unless that is another process by now. */
static int open_process(const struct jit_files *files)
{
	OP_SCOPED(op_drop_fd) int dir = -1;
	struct procfs_status status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u", files->pid);
	dir = open(path, DIRECTORY_FLAGS);
	if (dir < 0 || !procfs_read_status(files->pid, files->pid, &status) ||
	    status.start_ns > files->start_ns + SAME_START_NS)
		return -1;
	return op_take_fd(&dir);
}

bool jit_files_have_process(const struct jit_files *files)
{
	OP_SCOPED(op_drop_fd) int dir = open_process(files);

	return dir >= 0;
}

static void set_clock(struct jit_files *files)
{
	int64_t own_ns = procfs_clock_offset_ns();
	uint64_t real_ns = op_clock_ns(CLOCK_REALTIME);

	files->clock.real_shift_ns = (int64_t)(op_now_ns() - real_ns) - own_ns;
	files->clock.monotonic_shift_ns = -procfs_clock_offset_of(files->pid);
	files->start_real_ns = real_ns - (op_clock_ns(CLOCK_BOOTTIME) - files->start_ns);
}

static bool move_to(int *held, int dir, const char *path)
{
	int fd = openat(dir, path, DIRECTORY_FLAGS);

	if (fd < 0)
		return false;
	op_drop_fd(held);
	*held = fd;
	return true;
}

/* Of a process that was never met, all that can be assumed is that it was like us. */
static bool meet_process(struct jit_files *files)
{
	OP_SCOPED(op_buffer_release) struct op_buffer status = { 0 };
	OP_SCOPED(op_drop_fd) int dir = open_process(files);
	const bool is_first = !files->inner_pid;
	struct op_error ignored;
	bool has_root = false;

	if (is_first) {
		files->inner_pid = files->pid;
		set_clock(files);
	}
	if (dir >= 0 && op_read_file(dir, "status", OP_MIB, &status, &ignored)) {
		const char *text = (const char *)status.bytes;

		/* The last of its user IDs is the one that its files get. */
		files->owner = last_number(text, "\nUid:", files->owner);
		files->inner_pid = last_number(text, "\nNStgid:", files->pid);
		has_root = move_to(&files->root, dir, "root");
		move_to(&files->cwd, dir, "cwd");
	}
	if (is_first)
		files->first_owner = files->owner;
	if (files->root < 0 && files->inner_pid == files->pid)
		move_to(&files->root, AT_FDCWD, "/");
	/* Once a namespace has gone, its root leads past what was mounted in it. */
	if (has_root || files->tmp < 0)
		move_to(&files->tmp, files->root, "tmp");
	return dir >= 0;
}

/* Opens a regular file by a path that has no link in it. */
static int open_without_links(int base, const char *path, struct stat *st)
{
	OP_SCOPED(op_drop_memory) char *copy = strdup(path);
	OP_SCOPED(op_drop_fd) int dir = -1;
	char *rest = copy, *name;

	if (!copy)
		return -1;
	while ((name = strsep(&rest, "/")) && rest) {
		int next = openat(dir < 0 ? base : dir, *name ? name : ".",
				  DIRECTORY_FLAGS | O_NOFOLLOW);

		op_drop_fd(&dir);
		dir = next;
		if (dir < 0)
			return -1;
	}
	return op_open_regular(dir < 0 ? base : dir, name, O_NOFOLLOW, st);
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
	if (errno == ENOENT || errno == EBADF)
		return NULL;
	if (errno == EINVAL || errno == ELOOP || errno == ENOTDIR)
		return "it is not a regular file, or is reached through a link";
	return errno == EACCES ? "it may not be read" : "it cannot be opened";
}

/* @shown is what goes before @path for people. If @inode is not 0, only that one will do. */
static void try_file(struct jit_files *files, unsigned place, int base, const char *shown,
		     const char *path, uint64_t inode)
{
	struct stat st = { 0 };
	OP_SCOPED(op_drop_fd) int fd = open_without_links(base, path, &st);
	const char *fault = fd < 0 ? explain_failure() : find_fault(files, &st);
	struct jit_file *file;

	if (fd >= 0 && (is_held(files, &st) || (inode && (uint32_t)inode != (uint32_t)st.st_ino)))
		return;
	/* An earlier process with this pid left it. This one may yet write it afresh. */
	if (fd >= 0 && op_timespec_ns(st.st_mtim) + FILE_TIME_LAG_NS < files->start_real_ns)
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
	file->device = st.st_dev;
	file->inode = st.st_ino;
	files->count++;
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
		OP_SCOPED(op_drop_fd) int our_root = open("/", DIRECTORY_FLAGS);

		try_file(files, OP_COUNT(places), files->root, "", marker->image.path,
			 marker->inode);
		try_file(files, OP_COUNT(places), our_root, "", marker->image.path, marker->inode);
	}
	for (const struct place *place = places; place < places + OP_COUNT(places); place++) {
		char path[64];

		snprintf(path, sizeof(path), "%s%u%s", place->before, files->inner_pid,
			 place->after);
		if (place->base != IN_ROOT || !faccessat(files->root, path + 1, F_OK, 0))
			try_file(files, place - places, bases[place->base], shown[place->base],
				 path, 0);
	}
	return lives;
}
