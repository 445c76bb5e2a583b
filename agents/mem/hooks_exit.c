// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The end of a process. Exit handlers run in reverse, so the agent's is the last only if it is
 * registered first; and the constructors of the program's libraries run before the agent's.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agents/mem/hooks.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
void __libc_freeres(void) __attribute__((weak));
void _ZN9__gnu_cxx9__freeresEv(void) __attribute__((weak));
AGENT_EXPORT int __cxa_atexit(void (*handler)(void *), void *context, void *module);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

DECLARE_NEXT(on_exit);
DECLARE_NEXT(__cxa_atexit);

static bool is_only_thread(void)
{
	struct stat st;

	return stat("/proc/self/task", &st) < 0 ? spin_is_alone() : st.st_nlink == 3;
}

/*
 * The C and C++ libraries keep buffers until the end, which are nobody's leaks. Both offer memory
 * checkers a way to have them freed. The locale and the environment go with them, so none of the
 * program's code may run afterwards.
 */
static void free_buffers(void)
{
	/* This is what exit() does next. A stream may write through a function of the program's. */
	fcloseall();
	heap_stop_freeing();
	if (_ZN9__gnu_cxx9__freeresEv)
		_ZN9__gnu_cxx9__freeresEv();
	if (__libc_freeres)
		__libc_freeres();
}

static void finish(int status OP_UNUSED, void *context OP_UNUSED)
{
	struct lane *lane = lane_get(false);
	int saved = errno;

	if (lane && lane->recording->pid == getpid() && !thread.busy_sp) {
		descriptors_review();
		if (is_only_thread())
			free_buffers();
	}
	errno = saved;
}

void exit_start(void)
{
	static bool is_registered;

	if (!__atomic_exchange_n(&is_registered, true, __ATOMIC_RELAXED))
		NEXT(on_exit)(finish, NULL);
}

AGENT_EXPORT int on_exit(void (*handler)(int status, void *context), void *context)
{
	exit_start();
	return NEXT(on_exit)(handler, context);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*): atexit() is built on it. */
int __cxa_atexit(void (*handler)(void *), void *context, void *module)
{
	exit_start();
	return NEXT(__cxa_atexit)(handler, context, module);
}
