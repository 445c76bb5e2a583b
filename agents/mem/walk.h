// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Walks the calling thread's stack, by the collector's rules. Each thread caches the rules that it
 * has used, and keeps its last stack: once a walk meets a frame of that, the rest needs only to be
 * compared, word for word. A frame without a compact rule sends the walk to the collector's walker.
 */
#pragma once

#include <stddef.h>

#include "agents/mem/bounds.h"
#include "libdb/model.h"

#define WALK_MAX_FRAMES 8192

/* The frame that called a hook. */
struct caller {
	uint64_t pc, sp, fp;
};

#define CALLER                                                                                     \
	((struct caller){ (uintptr_t)__builtin_return_address(0),                                  \
			  (uintptr_t)__builtin_dwarf_cfa(),                                        \
			  *(uintptr_t *)__builtin_frame_address(0) })

/* For one thread at a time. */
struct walker;

/* It needs agent_lock(). NULL for want of memory. */
struct walker *walker_create(void);
/* Makes it the calling thread's. @seed goes into every hash. */
void walker_reset(struct walker *walker, uint64_t seed);
/* For when a walk was cut short. */
void walker_forget_stack(struct walker *walker);
/* For when code may have been unloaded. */
void walker_forget_code(struct walker *walker);

/*
 * Returns a hash of the stack, made of images and offsets, and keeps errno. It is 64 bits wide, and
 * stands for the stack: two of a million are equal once in 37 million runs.
 */
uint64_t walk(struct walker *walker, const struct caller *caller);

struct stored_stack {
	struct odb_frame leaf;
	uint32_t caller; /* A node. */
	bool is_truncated;
};

/* These two need agent_lock() and a segment, and fail if it cannot grow. */

/* Stores the callers of the last walk's stack. */
OP_MUST_USE bool walker_store(struct walker *walker, struct stored_stack *ret);
/* Walks and stores without a walker, for a signal handler that has interrupted one. */
OP_MUST_USE bool walk_and_store(const struct caller *caller, struct stored_stack *ret);
