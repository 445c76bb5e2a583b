// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preloaded into opscope's commands, this counts their calls to libc and strikes the Nth. The plan
 * is in the file that FAULT_PLAN names, which all processes share, so that a test can change it
 * while a daemon runs. plan.py is the other side.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <popt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum kind {
	WRITE = 1 << 0, /* Whatever needs room on a disk. */
	REMOVE = 1 << 1,
	GROW = 1 << 2, /* A mapped file that is not new. */
	ALLOCATE = 1 << 3,
	READ = 1 << 4, /* Of the victim. */
	WAKE = 1 << 5,
};

enum effect {
	FAIL_ONCE,
	FAIL_FROM_THEN_ON,
	KILL,
	TRUNCATE,
	STOP
};

static struct plan {
	_Atomic uint32_t kinds;
	uint32_t effect, nth;
	uint32_t argument; /* By effect: an errno, ns until the kill, or the victim's new size. */
	_Atomic uint32_t n_calls;
	uint32_t has_slept; /* The thread that was struck has come to wait for more work. */
	char call[24];
	char program[16]; /* The only one to count; empty for all of ours. */
	uint64_t
		victim; /* Its inode. The path may be closed to a process that has given up root. */
} * plan;

/* popt drops an option for which it has no memory, and that could be --session-dir. */
static bool has_parsed;
static _Thread_local int victim_fd __attribute__((tls_model("initial-exec")));
static _Thread_local bool is_doomed __attribute__((tls_model("initial-exec")));

#define REAL(name)                                                                                 \
	({                                                                                         \
		static __typeof__(name) *real;                                                     \
		real ?: (real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name));                      \
	})

__attribute__((constructor)) static void find_plan(void)
{
	const char *path = getenv("FAULT_PLAN");
	const bool is_ours = !strncmp(program_invocation_short_name, "op", 2);
	const int fd = path && is_ours ? open(path, O_RDWR | O_CLOEXEC) : -1;
	void *shared;

	if (fd < 0)
		return;
	shared = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	plan = shared == MAP_FAILED ? NULL : shared;
	close(fd);
}

/* A timer ends the process at an instruction that no wrapper could reach. */
static void die_in(uint32_t delay_ns)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	int timer;

	is_doomed = true;
	if (!delay_ns || syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) ||
	    syscall(SYS_timer_settime, timer, 0,
		    &(struct itimerspec){ .it_value.tv_nsec = delay_ns }, NULL))
		kill(getpid(), SIGKILL);
}

static void cut_short(int fd)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (truncate(link, plan->argument) < 0)
		strcpy(plan->call, "in vain");
}

/* Whether the call is to fail. */
static bool strikes(unsigned kinds, const char *call)
{
	uint32_t number;

	if (!plan || !has_parsed || !(plan->kinds & kinds) ||
	    (plan->program[0] && strcmp(plan->program, program_invocation_short_name) != 0))
		return false;
	number = ++plan->n_calls;
	if (number < plan->nth || (number > plan->nth && plan->effect != FAIL_FROM_THEN_ON))
		return false;
	if (number == plan->nth)
		strncpy(plan->call, call, sizeof(plan->call) - 1);
	if (plan->effect == KILL)
		die_in(plan->argument);
	else if (plan->effect == STOP)
		kill(getpid(), SIGSTOP);
	else if (plan->effect != TRUNCATE)
		errno = (int)plan->argument;
	else
		cut_short(victim_fd);
	return plan->effect < KILL;
}

static unsigned writing(int fd)
{
	struct stat st;

	return fd > STDERR_FILENO && !fstat(fd, &st) && S_ISREG(st.st_mode) && st.st_nlink ? WRITE
											   : 0;
}

static unsigned reading(int fd)
{
	struct stat st;

	if (!plan || !(plan->kinds & READ) || fstat(fd, &st) || !S_ISREG(st.st_mode) ||
	    st.st_ino != plan->victim)
		return 0;
	victim_fd = fd;
	return READ;
}

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define WRAP(type, name, parameters, arguments, kinds, failure)                                    \
	type name parameters                                                                       \
	{                                                                                          \
		return strikes(kinds, #name) ? (failure) : REAL(name) arguments;                   \
	}

WRAP(void *, malloc, (size_t len), (len), ALLOCATE, NULL)
WRAP(void *, calloc, (size_t n, size_t len), (n, len), ALLOCATE, NULL)
WRAP(void *, realloc, (void *old, size_t len), (old, len), ALLOCATE, NULL)
WRAP(ssize_t, write, (int fd, const void *bytes, size_t len), (fd, bytes, len), writing(fd), -1)
WRAP(ssize_t, pwrite, (int fd, const void *bytes, size_t len, off_t at), (fd, bytes, len, at),
     writing(fd), -1)
WRAP(ssize_t, read, (int fd, void *bytes, size_t len), (fd, bytes, len), reading(fd), -1)
WRAP(ssize_t, pread, (int fd, void *bytes, size_t len, off_t at), (fd, bytes, len, at), reading(fd),
     -1)
WRAP(ssize_t, sendfile, (int to, int from, off_t *at, size_t len), (to, from, at, len),
     writing(to) | reading(from), -1)
WRAP(ssize_t, copy_file_range,
     (int from, off_t *from_at, int to, off_t *to_at, size_t len, unsigned flags),
     (from, from_at, to, to_at, len, flags), writing(to) | reading(from), -1)
WRAP(int, posix_fallocate, (int fd, off_t at, off_t len), (fd, at, len),
     writing(fd) | (at ? GROW : 0), errno)
WRAP(int, fsync, (int fd), (fd), WRITE, -1)
WRAP(int, fdatasync, (int fd), (fd), WRITE, -1)
WRAP(int, renameat, (int from, const char *old, int to, const char *new), (from, old, to, new),
     WRITE, -1)
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), access(path, F_OK) ? WRITE : 0, -1)
WRAP(int, mkdirat, (int dir, const char *path, mode_t mode), (dir, path, mode),
     faccessat(dir, path, F_OK, 0) ? WRITE : 0, -1)
WRAP(int, bind, (int fd, __CONST_SOCKADDR_ARG address, socklen_t len), (fd, address, len),
     address.__sockaddr__->sa_family == AF_UNIX ? WRITE : 0, -1)
WRAP(int, unlinkat, (int dir, const char *path, int flags), (dir, path, flags), REMOVE, -1)

int openat(int dir, const char *path, int flags, ...)
{
	va_list rest;
	mode_t mode;

	va_start(rest, flags);
	mode = va_arg(rest, mode_t);
	va_end(rest);
	if (flags & O_CREAT && faccessat(dir, path, F_OK, 0) && strikes(WRITE, "create"))
		return -1;
	return REAL(openat)(dir, path, flags, mode);
}

void *mmap(void *place, size_t len, int protection, int flags, int fd, off_t at)
{
	if (strikes(ALLOCATE | reading(fd), "mmap"))
		return MAP_FAILED;
	return REAL(mmap)(place, len, protection, flags, fd, at);
}

/* No command asks for a fixed address, which would be a fifth argument. */
void *mremap(void *old, size_t old_len, size_t len, int flags, ...)
{
	return strikes(ALLOCATE | GROW, "mremap") ? MAP_FAILED
						  : REAL(mremap)(old, old_len, len, flags);
}

int poptGetNextOpt(poptContext context)
{
	const int code = REAL(poptGetNextOpt)(context);

	has_parsed = code == -1;
	return code;
}

int poll(struct pollfd *watched, nfds_t count, int timeout_ms)
{
	int n_ready;

	if (is_doomed)
		plan->has_slept = true;
	n_ready = REAL(poll)(watched, count, timeout_ms);
	strikes(n_ready > 0 ? WAKE : 0, "poll");
	return n_ready;
}
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
