// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A preloaded agent adds jumps.c and landing.c to its sources, and so learns of each longjmp()
 * before it happens. All of this may run in a signal handler.
 */
#pragma once

#include <signal.h>

#include "agents/common/agent.h"

/* The agent defines this. @buffer is the jmp_buf. */
void agent_before_jump(const void *buffer);

/*
 * The stack pointer of the function that filled the jmp_buf @buffer, or 0 if this C library's
 * buffers cannot be read.
 */
uintptr_t agent_landing_sp(const void *buffer);

static inline bool is_on_signal_stack(const stack_t *signals, uintptr_t sp)
{
	return !(signals->ss_flags & SS_DISABLE) &&
	       sp - (uintptr_t)signals->ss_sp < signals->ss_size;
}

/*
 * Whether code that runs at @end has left what a function with the stack pointer @sp has called. A
 * handler on a stack of its own tells nothing of the other; but whoever is on that has left it.
 */
static inline bool agent_is_left(uintptr_t sp, uintptr_t end, const stack_t *signals)
{
	bool was_in_handler = is_on_signal_stack(signals, sp);

	return was_in_handler == is_on_signal_stack(signals, end) ? sp <= end : was_in_handler;
}

/*
 * Whether a jump from @from to @landing leaves the hook that was interrupted at @busy_sp. One that
 * stays above it is within another stack: a coroutine's, or one that SS_AUTODISARM hides.
 */
static inline bool agent_is_jumped_over(uintptr_t busy_sp, uintptr_t from, uintptr_t landing,
					const stack_t *signals)
{
	return agent_is_left(busy_sp, landing, signals) &&
	       (from < busy_sp || landing < from || is_on_signal_stack(signals, from));
}
