// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the stacks that are not complete have broken off. */
#pragma once

#include "libpp/loader.h"

/* For pp_truncation_end(). The caller frees it. NULL for want of memory. */
uint32_t *pp_truncation_ends(const struct pp_profile *profile);

/* The outermost place of a truncated stack, as far as callers were loaded; else PP_NO_INDEX. */
static inline uint32_t pp_truncation_end(const struct pp_profile *profile,
					 const struct pp_entry *entry, const uint32_t *ends)
{
	if (entry->caller == ODB_NODE_TRUNCATED &&
	    pp_entry_class(profile, entry)->metric.shape == ODB_SHAPE_STACKS)
		return entry->place;
	return ends[entry->caller];
}

/* Names the image where most sampled stacks break off, and the remedies. */
void pp_truncation_advise(const struct pp_profile *profile);
