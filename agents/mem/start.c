// SPDX-License-Identifier: LGPL-2.1-or-later
/* The start and the end of a process. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agents/mem/hooks.h"
#include "agents/mem/walk_slow.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
void __libc_freeres(void) __attribute__((weak));
void _ZN9__gnu_cxx9__freeresEv(void) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static bool is_only_thread(void)
{
	struct stat st;

	return !stat("/proc/self/task", &st) && st.st_nlink == 3;
}

/*
 * The C and C++ libraries keep buffers until the end, which are nobody's leaks. Both offer memory
 * checkers a way to have them freed, after every destructor. Nothing is really freed, so whatever
 * still runs finds them intact.
 */
static void finish(int status OP_UNUSED, void *context OP_UNUSED)
{
	struct lane *lane = lane_get(false);
	int saved = errno;

	if (lane && lane->recording->pid == getpid() && !thread.is_busy) {
		descriptors_review();
		if (is_only_thread()) {
			heap_stop_freeing();
			if (_ZN9__gnu_cxx9__freeresEv)
				_ZN9__gnu_cxx9__freeresEv();
			if (__libc_freeres)
				__libc_freeres();
		}
	}
	errno = saved;
}

/* In a program that is not position-independent, a function's address may be that of a stub. */
static void check_malloc(void)
{
	void *first = dlsym(RTLD_DEFAULT, "malloc");
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	if (is_own_code((uintptr_t)first) ||
	    !dladdr1(first, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
	    symbol->st_shndx == SHN_UNDEF || !agent_lock())
		return;
	agent_warn(
		"%s has a malloc() of its own, whose blocks are not seen unless it passes them on; "
		"link the allocator as a shared library, or preload it after the agent",
		info.dli_fname);
	agent_unlock();
}

static void note_process(void)
{
	lane_process_id();
}

/* Handlers run in reverse, and the one that runs the destructors is registered later. */
__attribute__((constructor)) static void start(void)
{
	next_find_all();
	cxx_start();
	if (!lane_settle())
		return;
	thread.is_muted = true;
	if (settings.resources & 1U << ODB_RESOURCE_HEAP)
		check_malloc();
	note_process();
	pthread_atfork(NULL, NULL, note_process);
	on_exit(finish, NULL);
	thread.is_muted = false;
}
