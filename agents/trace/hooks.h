// SPDX-License-Identifier: LGPL-2.1-or-later
/* How events get into a lane. */
#pragma once

#include "agents/trace/lane.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): compilers choose these names. */
AGENT_EXPORT void __cyg_profile_func_enter(void *function, void *site);
AGENT_EXPORT void __cyg_profile_func_exit(void *function, void *site);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* The stack pointer of the function that called this one. */
#define TRACE_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())

/* The thread's lane, up to date and marked busy; NULL if it has none, or that is busy already. */
struct lane *lane_acquire(uintptr_t sp);
/* Records what signal handlers have done meanwhile, and takes the mark off. */
void lane_release(struct lane *lane);

/* Pushes a call whose caller is on top. Returns its path, or NULL. @time_ns may be 0 for now. */
struct path *lane_enter(struct lane *lane, const struct call *call, uint64_t time_ns,
			bool is_continued);
