// SPDX-License-Identifier: LGPL-2.1-or-later
/* The collector's walker, on this process. All of it needs agent_lock(). */
#pragma once

#include "agents/mem/walk.h"
#include "libimage/unwind.h"
#include "libimage/unwind_rule.h"

/* Whether the agent's own code holds @pc. Its frames are in no stack. It needs no lock. */
static inline bool is_own_code(uint64_t pc)
{
	/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*): the linker's names. */
	extern __attribute__((visibility("hidden"))) const char __ehdr_start[], __etext[];

	return pc - (uintptr_t)__ehdr_start < (uintptr_t)__etext - (uintptr_t)__ehdr_start;
}

/* What is known of a return address. */
struct slow_rule {
	struct unwind_rule rule;
	bool is_guess; /* It has none, so this is the rule for a frame record. */
	bool may_be_guessed;
};

struct slow_rule slow_rule(uint64_t pc);

struct slow_stack {
	const struct unwind_frame *frames; /* From the inside out; valid while the lock is held. */
	size_t n_frames;		   /* At least 1. */
	bool is_complete;
};

struct slow_stack slow_walk(const struct caller *caller, struct bounds *bounds);
