// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Standing in for a callback that has no context of ours. Each distinct callback of the host gets
 * a slot for good, and a stand-in of its own that knows the slot's number. So nothing is kept for
 * each use, and a stand-in stays right when Lua or the host copies it.
 */
#pragma once

#include <stddef.h>

#define OPLUA_N_SLOTS 8
#define OPLUA_EACH_SLOT(macro)                                                                     \
	macro(0) macro(1) macro(2) macro(3) macro(4) macro(5) macro(6) macro(7)

/* The slot that holds @callback, or OPLUA_N_SLOTS if all are taken. Async-signal-safe. */
static inline size_t oplua_slot_for(void *slots[static OPLUA_N_SLOTS], void *callback)
{
	size_t i = 0;

	for (; i < OPLUA_N_SLOTS; i++) {
		void *held = __atomic_load_n(&slots[i], __ATOMIC_ACQUIRE)
				     ?: __sync_val_compare_and_swap(&slots[i], NULL, callback);

		if (!held || held == callback)
			break;
	}
	return i;
}
