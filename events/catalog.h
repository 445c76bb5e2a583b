// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to events/: the catalog, and the sources of names that it asks in turn. */
#pragma once

#include "events/listing.h"
#include "events/pmu.h"
#include "events/spec.h"

struct event_catalog {
	struct event_catalog_options options;
	struct op_arena arena;
	bool has_pmus;
	struct pmu_set pmus;
};

enum lookup {
	LOOKUP_FAILED, /* The error is set. As false, it is what op_fail() gives. */
	LOOKUP_FOUND,
	LOOKUP_ABSENT, /* This source has no such name. */
};

/* Loads them on first use. NULL on failure. */
const struct pmu_set *catalog_pmus(struct event_catalog *catalog, struct op_error *err);

/* Adds a variant for @pmu, or for every CPU if that is NULL. */
OP_MUST_USE bool catalog_add_variant(struct event_catalog *catalog, struct event *event,
				     const struct pmu *pmu, const struct perf_event_attr *attr,
				     struct op_error *err);
/* Adds a generic hardware, cache or raw event for each kind of core. */
OP_MUST_USE bool catalog_add_core_variants(struct event_catalog *catalog, struct event *event,
					   uint32_t type, uint64_t config, struct op_error *err);

/* Copies the texts. The entry is valid until the next is added. NULL for want of memory. */
struct event_entry *listing_append(struct event_listing *listing, enum event_source source,
				   const char *name, const char *description);

/* Each lookup fills a zeroed @event with all but what the count and the modes decide. */
enum lookup generic_lookup(struct event_catalog *catalog, const struct spec *spec,
			   struct event *event, struct op_error *err);
OP_MUST_USE bool generic_list(struct event_listing *listing, struct op_error *err);
/* Finds the config of a generic hardware or cache event. */
bool generic_find_hardware(const char *name, struct perf_event_attr *attr);
