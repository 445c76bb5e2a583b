// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/jit_sites.h"

#include <stdlib.h>

#include "libutil/array.h"

/* Starting afresh at this many costs one more copy of each stack. */
#define MAX_GENERATIONS 1000000
/* A sample that is further back than this in its site's history keeps its own time. */
#define MAX_STEPS 64

struct jit_generation {
	uint32_t since;
	uint32_t earlier; /* An index plus one, or 0. */
};

void jit_sites_release(struct jit_sites *sites)
{
	op_map_release(&sites->latest);
	free(sites->generations);
	*sites = (struct jit_sites){ 0 };
}

/* The generation that holds @time; if none is found, the last that was looked at. */
static struct jit_generation *find(const struct jit_sites *sites, uint64_t site, uint32_t time)
{
	uintptr_t latest = op_map_get(&sites->latest, site);
	struct jit_generation *generation = latest ? &sites->generations[latest - 1] : NULL;

	for (int steps = 0;
	     generation && generation->since > time && generation->earlier && steps < MAX_STEPS;
	     steps++)
		generation = &sites->generations[generation->earlier - 1];
	return generation;
}

static bool make_room(struct jit_sites *sites)
{
	return sites->count < MAX_GENERATIONS &&
	       op_reserve(sites->generations, sites->capacity, sites->count + 1);
}

uint32_t jit_sites_detail(struct jit_sites *sites, uint64_t address, uint32_t now)
{
	const uint64_t site = address / JIT_SITE_BYTES;
	struct jit_generation *oldest = find(sites, site, now);

	if (op_likely(oldest && oldest->since <= now))
		return oldest->since;
	/* A sample's own time is always right. */
	if (oldest && oldest->earlier)
		return now;
	if (!make_room(sites)) {
		jit_sites_release(sites);
		return now;
	}
	/* Samples from different CPUs come out of order, and code may have changed between them. */
	oldest = find(sites, site, now);
	if (oldest)
		oldest->earlier = sites->count + 1;
	else if (!op_map_add(&sites->latest, site, sites->count + 1))
		return now;
	sites->generations[sites->count++] = (struct jit_generation){ .since = now };
	return now;
}

/* Without room, the site is forgotten, and takes its next sample's time. */
static bool change_site(struct jit_sites *sites, uint64_t site, uint32_t when)
{
	struct jit_generation *generation = find(sites, site, when);

	if (!generation || generation->since >= when)
		return generation && generation->since > when && generation->earlier;
	if (!make_room(sites)) {
		op_map_remove(&sites->latest, site, op_map_get(&sites->latest, site));
		return true;
	}
	generation = find(sites, site, when);
	sites->generations[sites->count++] = *generation;
	*generation = (struct jit_generation){ when, sites->count };
	return true;
}

bool jit_sites_change(struct jit_sites *sites, uint64_t address, uint64_t size, uint32_t when)
{
	bool changed = false;

	for (uint64_t site = address / JIT_SITE_BYTES; site * JIT_SITE_BYTES < address + size;
	     site++)
		changed |= change_site(sites, site, when);
	return changed;
}
