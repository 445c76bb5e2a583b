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
};

struct event_entry {
	enum event_source source;
	const char *name;
	const char *description;
	const struct event_mask *masks;
	size_t n_masks;
};

/* It owns all that its entries point to. A zeroed listing is empty. */
struct event_listing {
	struct op_arena arena;
	struct event_entry *entries;
	size_t count;
	size_t capacity;
};

/* Adds the names from @sources, a set of enum event_source. Those out of reach add none. */
OP_MUST_USE bool event_listing_add(struct event_listing *listing, struct event_catalog *catalog,
				   unsigned sources, struct op_error *err);
/* Leaves the listing empty and usable. Suits OP_SCOPED. */
void event_listing_release(struct event_listing *listing);
