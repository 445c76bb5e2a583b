// SPDX-License-Identifier: LGPL-2.1-or-later
/* The start of a process. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include "agents/mem/hooks.h"
#include "agents/mem/walk_slow.h"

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
	exit_start();
	thread.is_muted = false;
}
