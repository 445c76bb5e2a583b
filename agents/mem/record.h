// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * What the hooks report. A release is reported before it happens, and an allocation after, so an
 * address is never live twice. All of this keeps errno, and may be called from a signal handler.
 */
#pragma once

#include "agents/mem/lane.h"

/* If only some of the heap's blocks are recorded, these count those that are live, by address. */
#define N_FILTER_COUNTS 8192

extern AGENT_PRIVATE uint32_t filter_counts[N_FILTER_COUNTS];
extern AGENT_PRIVATE bool records_all_blocks;

/* Neighbours share a cache line of counts, which a hash would not let them. */
static inline uint32_t *filter_count(uint64_t address)
{
	return &filter_counts[address / 256 % N_FILTER_COUNTS];
}

/* Whether the heap may have a block there. This is all that most frees cost a sampler. */
static inline bool may_be_live(const void *address)
{
	return address && (__atomic_load_n(&records_all_blocks, __ATOMIC_RELAXED) ||
			   __atomic_load_n(filter_count((uintptr_t)address), __ATOMIC_RELAXED));
}

/* Whether a block of the heap or a pool is for record_block() to look at. */
static inline bool is_due(const void *address, size_t bytes)
{
	thread.last_address = (uintptr_t)address;
	return address && (thread.bytes_to_skip -= (int64_t)(bytes + !bytes)) <= 0;
}

/* Whether the thread should report anything of @resource now. */
bool is_recorded(enum odb_resource resource);

void record_block(enum odb_resource resource, enum odb_role role, const void *address, size_t bytes,
		  const struct caller *caller);
/* For a mapping, or with its @path for a descriptor. */
void record_resource(enum odb_resource resource, enum odb_role role, uint64_t address,
		     uint64_t bytes, const char *path, const struct caller *caller);

/* No block that this thread has reported began later. */
uint64_t record_now(void);

/* As the next, for a release that has happened: it spares what began after @latest_ns. */
bool record_late_release(enum odb_resource resource, uint64_t address, uint64_t bytes,
			 uint64_t latest_ns, const struct caller *caller);

/*
 * Releases the block at @address, or with @bytes all that start in so many; and of mappings, all
 * that lies in them. Returns whether there was any.
 */
static inline bool record_release(enum odb_resource resource, uint64_t address, uint64_t bytes,
				  const struct caller *caller)
{
	return record_late_release(resource, address, bytes, UINT64_MAX, caller);
}

/* A release that may not happen: realloc() can fail. The block is out of the table meanwhile. */
struct doubtful_release {
	enum odb_resource resource;
	struct block block;
	uint64_t time_ns; /* 0 if there is nothing to do. */
};

struct doubtful_release record_doubt(enum odb_resource resource, const void *address);
void record_outcome(const struct doubtful_release *release, bool has_happened,
		    const struct caller *caller);

/* The hook that a signal handler has interrupted, if there is one, will never go on. */
void record_abandon(void);
