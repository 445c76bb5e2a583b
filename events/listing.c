// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "events/catalog.h"
#include "libutil/array.h"

struct event_entry *listing_append(struct event_listing *listing, enum event_source source,
				   const char *name, const char *description)
{
	struct event_entry entry = { .source = source,
				     .name = op_arena_text(&listing->arena, name),
				     .description = op_arena_text(&listing->arena, description) };

	if (!entry.name || !entry.description ||
	    !op_reserve(listing->entries, listing->capacity, listing->count + 1))
		return NULL;
	listing->entries[listing->count] = entry;
	return &listing->entries[listing->count++];
}

void event_listing_release(struct event_listing *listing)
{
	op_arena_release(&listing->arena);
	free(listing->entries);
	*listing = (struct event_listing){ 0 };
}
