// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/next.h"

#include <dlfcn.h>
#include <errno.h>

#include "agents/mem/lane.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's names, and the C++ library's.
 */
extern AGENT_PRIVATE struct next_entry __start_next_entries[], __stop_next_entries[];
void _ZSt15get_new_handlerv(void) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* The kinds before this one have been looked up. */
static enum next_kind first_unsought;

static void look_up(struct next_entry *entry)
{
	bool was_muted = thread.is_muted;
	int saved = errno;
	void *function;

	thread.is_muted = true;
	function = dlsym(RTLD_NEXT, entry->name);
	/* A success drops the error, which is not the program's. */
	if (function)
		__atomic_store_n(&entry->function, function, __ATOMIC_RELAXED);
	else
		(void)!dlsym(RTLD_NEXT, "free");
	thread.is_muted = was_muted;
	errno = saved;
}

/* Threads that race here find the same. */
static void find_up_to(enum next_kind last)
{
	enum next_kind kind = __atomic_load_n(&first_unsought, __ATOMIC_ACQUIRE);

	for (; kind <= last; kind++) {
		enum next_kind expected = kind;

		for (struct next_entry *at = __start_next_entries; at < __stop_next_entries; at++)
			if (at->kind == kind)
				look_up(at);
		__atomic_compare_exchange_n(&first_unsought, &expected, kind + 1, false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	}
}

/* Seeking in vain allocates, and whoever maps or opens may be an allocator that is not ready. */
void *next_find(struct next_entry *entry)
{
	if (entry->kind != NEXT_LIBC)
		find_up_to(entry->kind == NEXT_CXX || _ZSt15get_new_handlerv ? NEXT_CXX
									     : NEXT_LIBC);
	else if (__atomic_load_n(&first_unsought, __ATOMIC_ACQUIRE) <= NEXT_LIBC)
		look_up(entry);
	return __atomic_load_n(&entry->function, __ATOMIC_RELAXED);
}

void next_find_all(void)
{
	find_up_to(NEXT_CXX);
}
