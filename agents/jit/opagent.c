// SPDX-License-Identifier: LGPL-2.1-or-later
/* A record is one write to a file in append mode, which is all that threads need between them. */
#include "agents/jit/opagent.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "agents/jit/format.h"
#include "libutil/clock.h"
#include "libutil/compiler.h"
#include "libutil/hash.h"
#include "libutil/scoped.h"
#include "libutil/task_stat.h"

#define MAX_PARTS 3
#define NAME_BYTES 24

#if defined(__x86_64__)
#define TARGET "elf64-x86-64"
#elif defined(__aarch64__)
#define TARGET "elf64-littleaarch64"
#else
#define TARGET "unknown"
#endif

struct agent {
	atomic_int fd;
	atomic_int pid; /* Whose dump it is. */
	_Atomic uint64_t inode, device;
};

/* Each is the pid of a process, since a parent's state counts for nothing in its child. */
static atomic_int opener; /* One of its threads is opening the dump. */
static atomic_int torn;	  /* A record was cut short, so nothing after it could be found. */

static void begin_opening(pid_t pid)
{
	while (atomic_exchange(&opener, pid) == pid)
		sched_yield();
}

/* 0 without /proc. */
static uint64_t start_ticks(void)
{
	OP_SCOPED(op_drop_fd) int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
	char text[512] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return 0;
	return op_stat_number(text, OP_STAT_START_TICKS);
}

/*
 * The same in every copy of this library in a process, but not after an exec, nor in an earlier
 * process with this pid. The kernel's random words are libc's secrets, and their sum gives away
 * neither.
 */
static uint32_t identify_run(void)
{
	const void *random = (const void *)getauxval(AT_RANDOM);
	uint64_t words[2] = { 0 };

	if (random)
		memcpy(words, random, sizeof(words));
	return (uint32_t)op_hash_mix(op_hash_mix(0, words[0] + words[1]), start_ticks()) ?: 1;
}

/* All users share these directories, as they share /tmp. */
static int open_shared_dir(int parent, const char *name)
{
	bool is_new = !mkdirat(parent, name, 0777);
	int dir = is_new || errno == EEXIST
			  ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
			  : -1;

	if (dir >= 0 && is_new && fchmod(dir, S_ISVTX | 0777) < 0)
		op_drop_fd(&dir);
	return dir;
}

static int open_dump(bool afresh)
{
	const int flags = O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
	OP_SCOPED(op_drop_fd) int top = open_shared_dir(AT_FDCWD, "/tmp/" AGENT_TOP_DIR);
	OP_SCOPED(op_drop_fd) int dir = top < 0 ? -1 : open_shared_dir(top, AGENT_DUMP_DIR);
	char name[NAME_BYTES];

	snprintf(name, sizeof(name), "%d.dump", getpid());
	/* A profiler may still be reading the file that an earlier process left. */
	if (dir < 0 || (afresh && unlinkat(dir, name, 0) < 0 && errno != ENOENT))
		return -1;
	return openat(dir, name, afresh ? flags | O_CREAT | O_EXCL : flags, 0600);
}

static bool write_parts(int fd, const struct iovec *parts, int count, size_t bytes)
{
	ssize_t written = TEMP_FAILURE_RETRY(writev(fd, parts, count));

	if (written < 0 || (size_t)written == bytes)
		return written >= 0;
	torn = getpid();
	errno = ENOSPC;
	return false;
}

/* The dump that another handle of this run has started, open or closed by now; otherwise -1. */
static int join_dump(uint32_t run)
{
	OP_SCOPED(op_drop_fd) int fd = open_dump(false);
	struct agent_header header;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || st.st_nlink != 1 ||
	    (st.st_uid != geteuid() && st.st_uid != getuid()) ||
	    pread(fd, &header, sizeof(header), 0) != sizeof(header) || header.run != run)
		return -1;
	return op_take_fd(&fd);
}

static int create_dump(uint32_t run)
{
	struct {
		struct agent_header fixed;
		char target[OP_ROUND_UP(sizeof(TARGET), 8)];
		char tag[8];
	} header = { .fixed = { .magic = AGENT_MAGIC,
				.version = AGENT_VERSION,
				.bytes = sizeof(header),
				.run = run,
				.seconds = op_clock_ns(CLOCK_REALTIME) / OP_NS_PER_S },
		     .target = TARGET };
	OP_SCOPED(op_drop_fd) int fd = open_dump(true);

	memcpy(header.tag, AGENT_FINE_TAG, sizeof(header.tag));
	if (fd < 0 ||
	    !write_parts(fd, &(struct iovec){ &header, sizeof(header) }, 1, sizeof(header)))
		return -1;
	torn = 0;
	return op_take_fd(&fd);
}

static bool start_dump(struct agent *agent)
{
	const uint32_t run = identify_run();
	OP_SCOPED(op_drop_fd) int fd = join_dump(run);
	struct stat st;

	if (fd < 0)
		fd = create_dump(run);
	if (fd < 0 || fstat(fd, &st) < 0)
		return false;
	agent->inode = st.st_ino;
	agent->device = st.st_dev;
	agent->fd = op_take_fd(&fd);
	agent->pid = getpid();
	return true;
}

/* The program may have closed the descriptor, and opened something else in its place. */
static bool is_dump(const struct agent *agent, int fd)
{
	struct stat st;

	return !fstat(fd, &st) && st.st_ino == agent->inode && st.st_dev == agent->device;
}

static bool mend(struct agent *agent, pid_t pid)
{
	OP_SCOPED(op_drop_fd) int fd = -1;

	if (agent->pid != pid) {
		if (is_dump(agent, agent->fd))
			close(agent->fd);
		agent->fd = -1;
		return start_dump(agent);
	}
	if (is_dump(agent, agent->fd))
		return true;
	fd = open_dump(false);
	errno = fd < 0 ? errno : EBADF;
	if (fd < 0 || !is_dump(agent, fd))
		return false;
	agent->fd = op_take_fd(&fd);
	return true;
}

static int current_fd(struct agent *agent)
{
	const pid_t pid = getpid();
	int fd = agent->pid == pid ? agent->fd : -1;

	if (fd >= 0 && is_dump(agent, fd))
		return fd;
	begin_opening(pid);
	fd = mend(agent, pid) ? agent->fd : -1;
	opener = 0;
	return fd;
}

static int fail(int error)
{
	errno = error;
	return -1;
}

static int write_record(struct agent *agent, enum agent_record_type type, const struct iovec *body,
			int count)
{
	const uint64_t trailer[] = { 0, op_now_ns() };
	struct agent_record record = { .type = type,
				       .seconds = op_clock_ns(CLOCK_REALTIME) / OP_NS_PER_S };
	struct iovec parts[MAX_PARTS + 2] = { { &record, sizeof(record) } };
	size_t bytes = sizeof(record), tail_bytes;
	int saved = errno, fd;

	for (int i = 0; i < count; i++) {
		parts[i + 1] = body[i];
		bytes += OP_MIN(body[i].iov_len, AGENT_MAX_RECORD_BYTES);
	}
	tail_bytes = -bytes % 8 + sizeof(trailer[1]);
	parts[count + 1] =
		(struct iovec){ (char *)trailer + sizeof(trailer) - tail_bytes, tail_bytes };
	record.bytes = bytes += tail_bytes;
	if (bytes > AGENT_MAX_RECORD_BYTES)
		return fail(E2BIG);
	fd = current_fd(agent);
	if (fd >= 0 && torn == agent->pid)
		return fail(ENOSPC);
	if (fd < 0 || !write_parts(fd, parts, count + 2, bytes))
		return -1;
	errno = saved;
	return 0;
}

op_agent_t op_open_agent(void)
{
	struct agent *agent = calloc(1, sizeof(*agent));
	bool is_open;

	begin_opening(getpid());
	is_open = agent && start_dump(agent);
	opener = 0;
	if (is_open)
		return agent;
	free(agent);
	return NULL;
}

int op_close_agent(op_agent_t handle)
{
	struct agent *agent = handle;
	int result;

	if (!agent)
		return fail(EINVAL);
	result = agent->pid == getpid() ? write_record(agent, AGENT_CLOSE, NULL, 0) : 0;
	if (is_dump(agent, agent->fd) && close(agent->fd) < 0)
		result = -1;
	free(agent);
	return result;
}

int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size)
{
	struct agent_load load = { .address = vma, .pointer = (uintptr_t)code, .code_bytes = size };
	struct iovec parts[MAX_PARTS] = { { &load, sizeof(load) },
					  { (void *)name, name ? strlen(name) + 1 : 0 },
					  { (void *)code, code ? size : 0 } };

	return agent && name ? write_record(agent, AGENT_LOAD, parts, MAX_PARTS) : fail(EINVAL);
}

int op_write_debug_line_info(op_agent_t agent, const void *code, size_t n_entries,
			     const struct debug_line_info *entries)
{
	struct agent_lines lines = { .pointer = (uintptr_t)code, .count = n_entries };
	struct iovec parts[] = { { &lines, sizeof(lines) }, { NULL, 0 } };
	OP_SCOPED(op_drop_memory) char *packed = NULL;
	char *at;

	if (!agent || (n_entries && !entries))
		return fail(EINVAL);
	if (!n_entries)
		return 0;
	for (size_t i = 0; i < n_entries; i++)
		parts[1].iov_len += 8 + 4 + strlen(entries[i].filename ?: "") + 1;
	parts[1].iov_base = at = packed = malloc(parts[1].iov_len);
	if (!packed)
		return -1;
	for (size_t i = 0; i < n_entries; i++) {
		at = mempcpy(at, &(uint64_t){ entries[i].vma }, 8);
		at = mempcpy(at, &(uint32_t){ entries[i].lineno }, 4);
		at = stpcpy(at, entries[i].filename ?: "") + 1;
	}
	return write_record(agent, AGENT_LINES, parts, OP_COUNT(parts));
}

int op_unload_native_code(op_agent_t agent, uint64_t vma)
{
	return agent ? write_record(agent, AGENT_UNLOAD, &(struct iovec){ &vma, sizeof(vma) }, 1)
		     : fail(EINVAL);
}

int op_major_version(void)
{
	return 1;
}

int op_minor_version(void)
{
	return 0;
}
