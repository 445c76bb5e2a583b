// SPDX-License-Identifier: LGPL-2.1-or-later
/* File descriptors. Those that the C library opens for itself pass no hook. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pty.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/fanotify.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "agents/common/exec.h"
#include "agents/mem/hooks.h"
#include "libutil/text.h"

/* A program that makes up names for ever must not make the profile grow for ever. */
#define MAX_PATHS 8192
#define MAX_PATH_BYTES 1024
#define FD_DIRECTORY "/proc/thread-self/fd/"

static int highest_fd = -1;

/* The child of a vfork() has its parent's memory, but descriptors of its own. */
static bool is_watching(void)
{
	return is_recorded(ODB_RESOURCE_DESCRIPTOR) && getpid() == lane_process_id();
}

static bool admit_path(const char *path)
{
	static uint64_t hashes[2 * MAX_PATHS];
	static uint32_t count;
	uint64_t hash = op_hash_text(0, path) | 1;

	for (size_t at = hash >> 32;; at++) {
		uint64_t *slot = &hashes[at % OP_COUNT(hashes)],
			 found = __atomic_load_n(slot, __ATOMIC_RELAXED);

		if (!found && __atomic_load_n(&count, __ATOMIC_RELAXED) >= MAX_PATHS)
			return false;
		if (!found && __atomic_compare_exchange_n(slot, &found, hash, false,
							  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
		if (found == hash)
			return true;
	}
}

/* The kernel's name for it is absolute, and has followed any links. */
static const char *path_of(int fd, char path[static MAX_PATH_BYTES])
{
	char link[sizeof(FD_DIRECTORY) + 10] = FD_DIRECTORY, *end = link + strlen(FD_DIRECTORY);
	const char *kind;
	ssize_t len;

	for (int rest = fd; rest >= 10; rest /= 10)
		end++;
	for (int rest = fd; end >= link + strlen(FD_DIRECTORY); rest /= 10)
		*end-- = (char)('0' + rest % 10);
	len = readlink(link, path, MAX_PATH_BYTES - 1);
	if (len <= 0)
		return "[unknown file]";
	path[len] = '\0';
	kind = op_after_prefix(path, "anon_inode:");
	if (kind)
		return kind;
	/* "socket:[1234]" and so on. */
	if (*path != '/')
		path[strcspn(path, ":")] = '\0';
	return admit_path(path) ? path : "[other files]";
}

static __attribute__((noinline)) void note_open(int fd, const struct caller *caller)
{
	char path[MAX_PATH_BYTES];
	int saved = errno;

	if (fd > __atomic_load_n(&highest_fd, __ATOMIC_RELAXED))
		__atomic_store_n(&highest_fd, fd, __ATOMIC_RELAXED);
	record_resource(ODB_RESOURCE_DESCRIPTOR, ODB_ROLE_ALLOCATION, fd + 1ULL, 1,
			path_of(fd, path), caller);
	errno = saved;
}

static int opened(int fd, const struct caller *caller)
{
	if (fd >= 0 && is_watching())
		note_open(fd, caller);
	return fd;
}

/* With a @count of 0, only @fd. */
static void closing(int fd, uint64_t count, const struct caller *caller)
{
	if (fd >= 0 && is_watching())
		record_release(ODB_RESOURCE_DESCRIPTOR, fd + 1ULL, count, caller);
}

void descriptors_review(void)
{
	for (int fd = 0; fd <= highest_fd; fd++)
		if (syscall(SYS_fcntl, fd, F_GETFD) < 0)
			closing(fd, 0, NULL);
}

/* A stream in memory has none, and fileno() then sets errno. */
static int fd_of(FILE *stream)
{
	int saved = errno, fd = stream ? fileno(stream) : -1;

	errno = saved;
	return fd;
}

static FILE *opened_stream(FILE *stream, const struct caller *caller)
{
	opened(fd_of(stream), caller);
	return stream;
}

static DIR *opened_directory(DIR *directory, const struct caller *caller)
{
	opened(directory ? dirfd(directory) : -1, caller);
	return directory;
}

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl*) */

/* @after takes the result, and returns it. */
#define HOOK(type, name, parameters, arguments, after)                                             \
	DECLARE_NEXT(name);                                                                        \
	AGENT_EXPORT type name parameters;                                                         \
	type name parameters                                                                       \
	{                                                                                          \
		return after(NEXT(name) arguments, &CALLER);                                       \
	}
#define HOOK_FD(name, parameters, arguments) HOOK(int, name, parameters, arguments, opened)
#define HOOK_STREAM(name, parameters, arguments)                                                   \
	HOOK(FILE *, name, parameters, arguments, opened_stream)

#define HOOK_OPEN(name, parameters, ...)                                                           \
	DECLARE_NEXT(name);                                                                        \
	AGENT_EXPORT int name parameters                                                           \
	{                                                                                          \
		mode_t mode = 0;                                                                   \
		va_list more;                                                                      \
                                                                                                   \
		va_start(more, flags);                                                             \
		if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)                           \
			mode = va_arg(more, mode_t);                                               \
		va_end(more);                                                                      \
		return opened(NEXT(name)(__VA_ARGS__, flags, mode), &CALLER);                      \
	}

#define HOOK_PAIR(name, parameters, arguments)                                                     \
	DECLARE_NEXT(name);                                                                        \
	AGENT_EXPORT int name parameters                                                           \
	{                                                                                          \
		int result = NEXT(name) arguments;                                                 \
                                                                                                   \
		for (int i = 0; !result && i < 2; i++)                                             \
			opened(fds[i], &CALLER);                                                   \
		return result;                                                                     \
	}

#define HOOK_CLOSE(name, parameter, argument, fd)                                                  \
	DECLARE_NEXT(name);                                                                        \
	AGENT_EXPORT int name(parameter)                                                           \
	{                                                                                          \
		closing(fd, 0, &CALLER);                                                           \
		return NEXT(name)(argument);                                                       \
	}

/* The functions that have a second name for large files. */
#define HOOK_LARGE(suffix)                                                                         \
	HOOK_OPEN(open##suffix, (const char *path, int flags, ...), path)                          \
	HOOK_OPEN(openat##suffix, (int dir, const char *path, int flags, ...), dir, path)          \
	HOOK_FD(__open##suffix##_2, (const char *path, int flags), (path, flags))                  \
	HOOK_FD(__openat##suffix##_2, (int dir, const char *path, int flags), (dir, path, flags))  \
	HOOK_FD(creat##suffix, (const char *path, mode_t mode), (path, mode))                      \
	HOOK_FD(mkstemp##suffix, (char *path), (path))                                             \
	HOOK_FD(mkostemp##suffix, (char *path, int flags), (path, flags))                          \
	HOOK_FD(mkstemps##suffix, (char *path, int kept), (path, kept))                            \
	HOOK_FD(mkostemps##suffix, (char *path, int kept, int flags), (path, kept, flags))         \
	HOOK_STREAM(fopen##suffix, (const char *path, const char *mode), (path, mode))             \
	HOOK_STREAM(tmpfile##suffix, (void), ())                                                   \
                                                                                                   \
	DECLARE_NEXT(freopen##suffix);                                                             \
	AGENT_EXPORT FILE *freopen##suffix(const char *path, const char *mode, FILE *stream)       \
	{                                                                                          \
		closing(fd_of(stream), 0, &CALLER);                                                \
		return opened_stream(NEXT(freopen##suffix)(path, mode, stream), &CALLER);          \
	}                                                                                          \
                                                                                                   \
	DECLARE_NEXT(fcntl##suffix);                                                               \
	AGENT_EXPORT int fcntl##suffix(int fd, int command, ...)                                   \
	{                                                                                          \
		va_list more;                                                                      \
		int result;                                                                        \
                                                                                                   \
		va_start(more, command);                                                           \
		result = NEXT(fcntl##suffix)(fd, command, va_arg(more, void *));                   \
		va_end(more);                                                                      \
		return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? opened(result, &CALLER)  \
									: result;                  \
	}

/* clang-format off */
HOOK_LARGE()
HOOK_LARGE(64)
HOOK_FD(dup, (int fd), (fd))
HOOK_FD(socket, (int domain, int type, int protocol), (domain, type, protocol))
HOOK_FD(accept, (int fd, __SOCKADDR_ARG peer, socklen_t *len), (fd, peer, len))
HOOK_FD(accept4, (int fd, __SOCKADDR_ARG peer, socklen_t *len, int flags), (fd, peer, len, flags))
HOOK_FD(eventfd, (unsigned count, int flags), (count, flags))
HOOK_FD(epoll_create, (int size), (size))
HOOK_FD(epoll_create1, (int flags), (flags))
HOOK_FD(timerfd_create, (clockid_t clock, int flags), (clock, flags))
HOOK_FD(inotify_init, (void), ())
HOOK_FD(inotify_init1, (int flags), (flags))
HOOK_FD(memfd_create, (const char *name, unsigned flags), (name, flags))
HOOK_FD(shm_open, (const char *name, int flags, mode_t mode), (name, flags, mode))
HOOK_FD(posix_openpt, (int flags), (flags))
HOOK_FD(getpt, (void), ())
HOOK_FD(fanotify_init, (unsigned flags, unsigned event_flags), (flags, event_flags))
HOOK_FD(open_by_handle_at, (int mount, struct file_handle *handle, int flags), (mount, handle, flags))
#if __GLIBC_PREREQ(2, 36)
HOOK_FD(pidfd_open, (pid_t pid, unsigned flags), (pid, flags))
HOOK_FD(pidfd_getfd, (int pidfd, int fd, unsigned flags), (pidfd, fd, flags))
#endif
HOOK(DIR *, opendir, (const char *path), (path), opened_directory)
HOOK_PAIR(pipe, (int fds[2]), (fds))
HOOK_PAIR(pipe2, (int fds[2], int flags), (fds, flags))
HOOK_PAIR(socketpair, (int domain, int type, int protocol, int fds[2]), (domain, type, protocol, fds))
HOOK_CLOSE(close, int fd, fd, fd)
HOOK_CLOSE(fclose, FILE *stream, stream, fd_of(stream))
HOOK_CLOSE(pclose, FILE *stream, stream, fd_of(stream))
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,cert-dcl*) */

DECLARE_NEXT(closedir);
DECLARE_NEXT(popen);
DECLARE_NEXT(openpty);
DECLARE_NEXT(forkpty);
DECLARE_NEXT(signalfd);
DECLARE_NEXT(dup2);
DECLARE_NEXT(dup3);
DECLARE_NEXT(recvmsg);

AGENT_EXPORT int closedir(DIR *directory)
{
	/* The C library takes NULL here, although it tells the compiler otherwise. */
	DIR *volatile maybe = directory;

	closing(maybe ? dirfd(directory) : -1, 0, &CALLER);
	return NEXT(closedir)(directory);
}

AGENT_EXPORT FILE *popen(const char *command, const char *mode)
{
	agent_check_shell();
	return opened_stream(NEXT(popen)(command, mode), &CALLER);
}

AGENT_EXPORT int openpty(int *master, int *slave, char *name, const struct termios *modes,
			 const struct winsize *size)
{
	int result = NEXT(openpty)(master, slave, name, modes, size);

	if (!result) {
		opened(*master, &CALLER);
		opened(*slave, &CALLER);
	}
	return result;
}

AGENT_EXPORT int forkpty(int *master, char *name, const struct termios *modes,
			 const struct winsize *size)
{
	int pid = NEXT(forkpty)(master, name, modes, size);

	if (pid > 0)
		opened(*master, &CALLER);
	return pid;
}

AGENT_EXPORT int signalfd(int fd, const sigset_t *signals, int flags)
{
	int result = NEXT(signalfd)(fd, signals, flags);

	return fd < 0 ? opened(result, &CALLER) : result;
}

static int replaced(int result, int from, const struct caller *caller)
{
	if (result == from)
		return result;
	closing(result, 0, caller);
	return opened(result, caller);
}

AGENT_EXPORT int dup2(int from, int to)
{
	return replaced(NEXT(dup2)(from, to), from, &CALLER);
}

AGENT_EXPORT int dup3(int from, int to, int flags)
{
	return replaced(NEXT(dup3)(from, to, flags), from, &CALLER);
}

AGENT_EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	ssize_t result = NEXT(recvmsg)(fd, message, flags);
	struct cmsghdr *part = result >= 0 ? CMSG_FIRSTHDR(message) : NULL;

	for (; part; part = CMSG_NXTHDR(message, part)) {
		const int *fds = (const int *)CMSG_DATA(part);

		if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS)
			for (size_t i = 0; CMSG_LEN((i + 1) * sizeof(*fds)) <= part->cmsg_len; i++)
				opened(fds[i], &CALLER);
	}
	return result;
}

#if __GLIBC_PREREQ(2, 34)
DECLARE_NEXT(close_range);
DECLARE_NEXT(closefrom);

AGENT_EXPORT int close_range(unsigned first, unsigned last, int flags)
{
	if (!flags && first <= last)
		closing((int)first, last - first + 1ULL, &CALLER);
	return NEXT(close_range)(first, last, flags);
}

AGENT_EXPORT void closefrom(int first)
{
	closing(OP_MAX(first, 0), INT_MAX, &CALLER);
	NEXT(closefrom)(first);
}
#endif
