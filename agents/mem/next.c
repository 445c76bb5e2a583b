// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/next.h"

#include <dlfcn.h>
#include <errno.h>

#include "agents/mem/lane.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*): the linker's names. */
extern AGENT_PRIVATE struct next_entry __start_next_entries[], __stop_next_entries[];

static bool has_found_all;

void *next_find(struct next_entry *entry)
{
	bool was_muted = thread.is_muted;
	int saved = errno;
	void *function;

	if (__atomic_load_n(&has_found_all, __ATOMIC_ACQUIRE))
		return __atomic_load_n(&entry->function, __ATOMIC_RELAXED);
	thread.is_muted = true;
	function = dlsym(RTLD_NEXT, entry->name);
	/* The second call frees the message. */
	while (!function && dlerror())
		;
	thread.is_muted = was_muted;
	errno = saved;
	__atomic_store_n(&entry->function, function, __ATOMIC_RELAXED);
	return function;
}

void next_find_all(void)
{
	for (struct next_entry *entry = __start_next_entries; entry < __stop_next_entries; entry++)
		next_get(entry);
	__atomic_store_n(&has_found_all, true, __ATOMIC_RELEASE);
}
