// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The functions that the hooks stand in front of. dlsym() is not for signal handlers, and it frees
 * the message that dlerror() has returned, or is composing with the hooks' help. So the first hook
 * of the heap to run looks up all that can be expected, before there is any message: making one
 * allocates. The agent's constructor looks for the rest.
 */
#pragma once

#include "agents/common/agent.h"

/* In the order in which they are looked up. */
enum next_kind {
	NEXT_ALLOCATOR, /* dlsym() itself calls these when it fails. */
	NEXT_LIBC,
	NEXT_CXX, /* A program may have none. */
};

struct next_entry {
	void *function;
	const char *name;
	enum next_kind kind;
};

#define DECLARE_NEXT_AS(id, symbol, kind)                                                          \
	static struct next_entry next_##id __attribute__((                                         \
		section("next_entries"), used, aligned(sizeof(void *)))) = { NULL, symbol, kind }
#define DECLARE_NEXT(name) DECLARE_NEXT_AS(name, #name, NEXT_LIBC)
#define DECLARE_NEXT_ALLOCATOR(name) DECLARE_NEXT_AS(name, #name, NEXT_ALLOCATOR)

/* NULL if no later library has it. These keep errno, and record nothing. */
void *next_find(struct next_entry *entry);

static inline void *next_get(struct next_entry *entry)
{
	void *function = __atomic_load_n(&entry->function, __ATOMIC_RELAXED);

	return op_likely(function) ? function : next_find(entry);
}

#define NEXT(id) ((__typeof__(id) *)next_get(&next_##id))

void next_find_all(void);
