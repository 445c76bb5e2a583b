// SPDX-License-Identifier: GPL-2.0-or-later
/* The names that a catalog knows. Knowing a name does not mean that this machine can count it. */
#pragma once

#include "events/event.h"
#include "libutil/arena.h"

enum event_source {
	EVENT_FROM_KERNEL = 1 << 0, /* Generic hardware, cache and software events. */
	EVENT_FROM_ALIASES = 1 << 1,
	EVENT_FROM_METRICS = 1 << 2,
	EVENT_FROM_VENDOR = 1 << 3,
	EVENT_FROM_SYSFS = 1 << 4,
	EVENT_FROM_TRACEPOINTS = 1 << 5,
};

#define EVENT_FROM_ALL ((1U << 6) - 1)

struct event_mask {
	const char *name;
	const char *description;
	uint64_t value;
	bool is_default;
	bool can_be_precise;
	bool is_synonym; /* It is defined in terms of another. */
};

struct event_entry {
	enum event_source source;
	const char *name;
	const char *description;
	uint64_t code; /* Of a vendor's event. */
	const struct event_mask *masks;
	size_t n_masks;
	bool masks_combine;
};

/* The texts of masks belong to the catalog, and all else to it. A zeroed listing is empty. */
struct event_listing {
	struct op_arena arena;
	struct event_entry *entries;
	size_t count;
	size_t capacity;
};

/*
 * Adds the names from @sources, a set of enum event_source. Tracepoints that are out of reach are
 * an error only if nothing else was asked for.
 */
OP_MUST_USE bool event_listing_add(struct event_listing *listing, struct event_catalog *catalog,
				   unsigned sources, struct op_error *err);
/* Leaves the listing empty and usable. Suits OP_SCOPED. */
void event_listing_release(struct event_listing *listing);

/* The CPU model whose vendor table is in use. Its texts last as long as the catalog. */
struct event_model {
	const char *name; /* libpfm4's; NULL if there is none, and then @description says why. */
	const char *description;
	unsigned n_counters; /* 0 if unknown. */
};

/* Fails if the catalog's cpu_type is unknown. */
OP_MUST_USE bool event_catalog_model(struct event_catalog *catalog, struct event_model *ret,
				     struct op_error *err);
