// SPDX-License-Identifier: GPL-2.0-or-later
/* What a profile of opmem says of one resource: by stack, by allocating function and by size. */
#pragma once

#include "libdb/blocks.h"
#include "libpp/profile.h"

/* What a profile must have been loaded with. */
#define PP_WANT_ALLOCATIONS                                                                        \
	(PP_WANT_MINOR_METRICS | PP_WANT_CALLERS | PP_WANT_SYMBOLS | PP_WANT_FRAME_LINES)

enum pp_figure {
	PP_FIGURE_BLOCKS,
	PP_FIGURE_BYTES,
	PP_FIGURE_REALLOCATIONS,
	PP_FIGURE_SHORT_LIVED,
	PP_FIGURE_LIFESPAN, /* The mean, in ns, of the blocks that were freed. */
	PP_FIGURE_PEAK,
	PP_FIGURE_LEAKED,
	PP_FIGURE_LEAKED_BLOCKS,
	PP_FIGURE_FREED,
	PP_N_FIGURES,
};

/* One stack, or one allocator. A descriptor counts as one byte. */
struct pp_allocation {
	uint64_t figures[PP_N_FIGURES];
	double lifespans_ns;
	/* The stack; of an allocator, the one with the most blocks. */
	uint32_t place, caller;
	uint64_t stack_blocks;
	const struct pp_frame *frame; /* Of an allocator: its call in that stack. */
	const char *name;	      /* Of its function. */
};

struct pp_size {
	uint64_t least, most; /* Equal if all its blocks have one size. */
	uint64_t blocks, bytes;
};

struct pp_allocations {
	struct pp_profile *profile;
	enum odb_resource resource;
	struct pp_allocation total;
	uint64_t sample_bytes; /* Unless it is 0, the figures are estimates. */
	uint64_t n_processes;  /* Each has a peak of its own, and these are added up. */
	uint64_t peak_ns;      /* With one process, from its start; 0 if it was still rising. */
	struct pp_allocation *items;
	size_t count;
	struct pp_size *sizes; /* From the smallest. */
	size_t n_sizes;
};

/* Functions that only pass a request on. The caller of the outermost is the allocator. */
struct pp_wrappers {
	struct op_strings globs;
	bool without_defaults;
};

/* A bit for each odb_resource that the profile has blocks of. */
unsigned pp_profile_resources(const struct pp_profile *profile);

/*
 * Fills a zeroed @all, which must be released even on failure, with an item for each stack. Stacks
 * that differ only in addresses within their lines are one. These fail only for want of memory.
 */
OP_MUST_USE bool pp_allocations_gather(struct pp_allocations *all, struct pp_profile *profile,
				       enum odb_resource resource);
/* Makes it an item for each allocating function; or, with @by_line, for each line of one. */
OP_MUST_USE bool pp_allocations_by_allocator(struct pp_allocations *all,
					     const struct pp_wrappers *wrappers, bool by_line);
/* By @figure from the greatest, or by name if that is PP_N_FIGURES. */
void pp_allocations_sort(struct pp_allocations *all, enum pp_figure figure, bool reverse);
void pp_allocations_release(struct pp_allocations *all); /* Suits OP_SCOPED. */

/* Goes through a stack's frames from the inside out. Set @place and @caller, and zero the rest. */
struct pp_frame_walk {
	uint32_t place, caller;
	uint32_t n_seen;
};

/* NULL at the end; @walk->caller is then the root, which may be ODB_NODE_TRUNCATED. */
const struct pp_frame *pp_next_frame(const struct pp_profile *profile, struct pp_frame_walk *walk);

/* For each of the profile's symbols, whether it is a wrapper; on the heap, or NULL. */
bool *pp_find_wrappers(struct pp_profile *profile, const struct pp_wrappers *wrappers);
/* The innermost frame that is no wrapper, or else the outermost. */
const struct pp_frame *pp_allocator_frame(const struct pp_profile *profile, const bool *is_wrapper,
					  uint32_t place, uint32_t caller);
