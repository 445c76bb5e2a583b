// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The functions that the hooks stand in front of. All are looked up when the agent starts, or at
 * their first use if that is earlier: dlsym() is not for signal handlers, and it would clear an
 * error that dlerror() has yet to tell.
 */
#pragma once

#include "agents/common/agent.h"

struct next_entry {
	void *function;
	const char *name;
};

#define DECLARE_NEXT_AS(id, symbol)                                                                \
	static struct next_entry next_##id __attribute__((                                         \
		section("next_entries"), used, aligned(sizeof(void *)))) = { NULL, symbol }
#define DECLARE_NEXT(name) DECLARE_NEXT_AS(name, #name)

/* NULL if no later library has it. These keep errno, and record nothing. */
void *next_find(struct next_entry *entry);

static inline void *next_get(struct next_entry *entry)
{
	void *function = __atomic_load_n(&entry->function, __ATOMIC_RELAXED);

	return op_likely(function) ? function : next_find(entry);
}

#define NEXT(id) ((__typeof__(id) *)next_get(&next_##id))

void next_find_all(void);
