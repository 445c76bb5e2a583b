// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The details of one process's JIT frames. A detail is a time at which the address held the same
 * code as when it was sampled. A site, which is a few adjoining bytes, keeps the time of its first
 * sample until code is loaded over it, so stacks multiply only where code is really replaced.
 * A zeroed set is empty.
 */
#pragma once

#include "libutil/map.h"

#define JIT_SITE_BYTES 32

struct jit_sites {
	struct op_map latest; /* From a site to its latest generation. */
	struct jit_generation *generations;
	size_t count, capacity;
};

void jit_sites_release(struct jit_sites *sites); /* Leaves it empty and usable. */

/* The detail for a sample at @address whose own time, as a detail, is @now. */
uint32_t jit_sites_detail(struct jit_sites *sites, uint64_t address, uint32_t now);

/* Begins a generation at @when in each site in the range that had been sampled. True if any had. */
bool jit_sites_change(struct jit_sites *sites, uint64_t address, uint64_t size, uint32_t when);
