// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <string.h>

#include "events/catalog.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_SUGGESTIONS 3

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

static bool list_tables(struct event_listing *listing, struct event_catalog *catalog,
			unsigned sources, struct op_error *err)
{
	const struct tables *tables = catalog_tables(catalog, err);

	if (!tables)
		return false;
	for (size_t i = 0; i < tables->count; i++) {
		const struct definition *definition = tables->items[i];
		enum event_source source =
			definition->is_metric ? EVENT_FROM_METRICS : EVENT_FROM_ALIASES;

		if ((sources & source) && tables_find(tables, definition->name) == definition &&
		    !listing_append(listing, source, definition->name, definition->description))
			return op_fail_memory(err);
	}
	return true;
}

bool event_listing_add(struct event_listing *listing, struct event_catalog *catalog,
		       unsigned sources, struct op_error *err)
{
	return (!(sources & EVENT_FROM_KERNEL) || generic_list(listing, err)) &&
	       (!(sources & (EVENT_FROM_ALIASES | EVENT_FROM_METRICS)) ||
		list_tables(listing, catalog, sources, err)) &&
	       (!(sources & EVENT_FROM_VENDOR) || vendor_list(listing, catalog, err)) &&
	       (!(sources & EVENT_FROM_SYSFS) || sysfs_list(listing, catalog, err)) &&
	       (!(sources & EVENT_FROM_TRACEPOINTS) || tracepoint_list(listing, catalog, err) ||
		(sources != EVENT_FROM_TRACEPOINTS && err->code != OP_ERR_MEMORY));
}

static bool has_every_word(const char *typed, const char *name)
{
	char copy[EVENT_NAME_BYTES], *rest = copy;

	op_copy_text(copy, sizeof(copy), typed);
	while (rest)
		if (!strcasestr(name, strsep(&rest, "-_.: ")))
			return false;
	return true;
}

/* A name that adds a word to @typed ranks with a slip of two letters. SIZE_MAX if it is far off. */
static size_t remoteness(const char *typed, const char *name)
{
	size_t len = strlen(typed), distance = op_edit_distance(typed, name), best = SIZE_MAX;

	if (distance <= OP_MIN(len / 3 + 1, 4) && distance < len)
		best = 10 * distance;
	if (len >= 3 && distance != SIZE_MAX && has_every_word(typed, name))
		best = OP_MIN(best, 15 + distance);
	return best;
}

void listing_advise_nearest(struct event_catalog *catalog, unsigned sources, const char *typed,
			    struct op_error *err)
{
	OP_SCOPED(event_listing_release) struct event_listing listing = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer names = { 0 };
	struct {
		const char *name;
		size_t remoteness;
	} best[MAX_SUGGESTIONS + 1];
	struct op_error ignored;
	size_t count = 0;

	if (!event_listing_add(&listing, catalog, sources, &ignored))
		return;
	for (size_t i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i].name;
		size_t score = remoteness(typed, name), at = count;

		for (size_t j = 0; j < count; j++)
			if (!strcasecmp(best[j].name, name))
				score = SIZE_MAX;
		if (score == SIZE_MAX)
			continue;
		for (; at && best[at - 1].remoteness > score; at--)
			best[at] = best[at - 1];
		best[at].name = name;
		best[at].remoteness = score;
		count += count < MAX_SUGGESTIONS;
	}
	for (size_t i = 0; i < count; i++)
		op_buffer_printf(&names, "%s%s",
				 !i		 ? ""
				 : i + 1 < count ? ", "
						 : " and ",
				 best[i].name);
	if (count)
		op_error_advise(err, "the nearest %s %s", count > 1 ? "are" : "is",
				op_buffer_text(&names));
}

void event_listing_release(struct event_listing *listing)
{
	op_arena_release(&listing->arena);
	free(listing->entries);
	*listing = (struct event_listing){ 0 };
}
