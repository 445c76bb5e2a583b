// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A fixed buffer of stacks, between one writer, which may be a signal handler, and one reader.
 * A record is a weight, a depth, and as many of the frames as were read, each in one word.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "agents/vm/opvm.h"
#include "libutil/compiler.h"

#define VM_RING_HEAD_WORDS 2

struct vm_ring {
	uint64_t *words;
	size_t n_words; /* A power of two. */
	size_t max_depth;
	size_t written, read; /* These only grow, and may wrap. */
};

static inline uint64_t *vm_ring_word(const struct vm_ring *ring, size_t position)
{
	return &ring->words[position & (ring->n_words - 1)];
}

/* False if there is no room. */
static inline bool vm_ring_put(struct vm_ring *ring, const struct opvm_frame *frames, size_t depth,
			       uint64_t ns)
{
	size_t at = ring->written, n_frames = OP_MIN(depth, ring->max_depth);
	size_t used = at - __atomic_load_n(&ring->read, __ATOMIC_ACQUIRE);

	if (used + VM_RING_HEAD_WORDS + n_frames > ring->n_words)
		return false;
	*vm_ring_word(ring, at++) = ns;
	*vm_ring_word(ring, at++) = depth;
	for (size_t i = 0; i < n_frames; i++)
		memcpy(vm_ring_word(ring, at++), &frames[i], sizeof(*frames));
	__atomic_store_n(&ring->written, at, __ATOMIC_RELEASE);
	return true;
}

/* Returns the depth, or 0 if it is empty. */
static inline size_t vm_ring_take(struct vm_ring *ring, struct opvm_frame *frames, uint64_t *ns)
{
	size_t at = ring->read, depth;

	if (at == __atomic_load_n(&ring->written, __ATOMIC_ACQUIRE))
		return 0;
	*ns = *vm_ring_word(ring, at++);
	depth = *vm_ring_word(ring, at++);
	for (size_t i = 0; i < OP_MIN(depth, ring->max_depth); i++)
		memcpy(&frames[i], vm_ring_word(ring, at++), sizeof(*frames));
	__atomic_store_n(&ring->read, at, __ATOMIC_RELEASE);
	return depth;
}
