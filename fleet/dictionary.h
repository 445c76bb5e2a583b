// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What samples refer to. A definition's ID is a hash of its contents, so hosts agree on IDs without
 * asking each other, and the database adds samples up by them. IDs 0 and 1 are never given out.
 */
#pragma once

#include "fleet/client.h"
#include "libutil/map.h"

/* These numbers are stored. Each says what the references, the name and the record are. */
enum fleet_kind {
	FLEET_METRIC = 1,  /* None; its name; libdb's record. */
	FLEET_IMAGE = 2,   /* None; its path; libdb's record. */
	FLEET_CONTEXT = 3, /* None; the command's name; libdb's record, without images or state. */
	FLEET_RATIO = 4,   /* Two metrics; its name; libdb's record. */
	FLEET_COUNTER = 5, /* A metric or 0; its name; none. */
	FLEET_PLACE = 6,   /* An image; the function's name; see place.h. */
	/*
	 * A place, a metric, and the application and program or 0; the thread's state; a byte each
	 * for whether the stack is truncated, and for the columns of the two values.
	 */
	FLEET_SITE = 7,
	/* A chain, ODB_NODE_ROOT or ODB_NODE_TRUNCATED, and the places below that; none; none. */
	FLEET_CHAIN = 8,
	FLEET_STACK = 9, /* A site, and a chain or one of those roots; none; none. */
	/* Added to the last four in FLEET_GRAIN_ADDRESSES, to keep them out of the others' way. */
	FLEET_EXACT = 8,
};

#define FLEET_NO_COLUMN 0xff
/* Longer chains refer to their start, so that a deep recursion costs no more than its depth. */
#define FLEET_CHAIN_PLACES 64

struct fleet_definition {
	uint64_t id;
	unsigned kind;
	struct op_cursor refs; /* Of u64 IDs. */
	const char *name;
	struct op_cursor record;
	uint32_t mark; /* 0 at first, and then the owner's. */
};

/* A zeroed one is empty. It owns its definitions, which never move. */
struct fleet_dictionary {
	struct op_map by_id;
	struct op_arena arena;
};

void fleet_dictionary_release(struct fleet_dictionary *dictionary); /* Suits OP_SCOPED. */

static inline struct fleet_definition *
fleet_dictionary_get(const struct fleet_dictionary *dictionary, uint64_t id)
{
	return op_map_get_pointer(&dictionary->by_id, id);
}

/* A hash that is the same in every release, and fit to be an ID. */
uint64_t fleet_hash(const void *bytes, size_t len);

/*
 * Adds a copy, unless its ID is there; an ID of 0 is worked out. Returns it, or 0 without memory.
 */
uint64_t fleet_define(struct fleet_dictionary *dictionary,
		      const struct fleet_definition *definition);

/* Inserts those that the database lacks for @day, on the shard of @series. Uses their marks. */
OP_MUST_USE bool fleet_dictionary_push(struct fleet_dictionary *dictionary,
				       struct fleet_client *client, uint16_t day, uint64_t series,
				       struct op_error *err);

/* IDs to fetch. A zeroed one is empty. */
struct fleet_wanted {
	struct op_buffer ids;
	struct op_map seen;
	uint32_t kinds; /* A bit for each that they may have. */
};

void fleet_wanted_release(struct fleet_wanted *wanted); /* Suits OP_SCOPED. */
/* Ignores 0 and 1. Want of memory shows when they are fetched. */
void fleet_want(struct fleet_wanted *wanted, unsigned kind, uint64_t id);

/*
 * Adds the @wanted definitions, and all that they refer to, from the given days, and empties
 * @wanted. Fails with OP_ERR_CORRUPT if one is missing.
 */
OP_MUST_USE bool fleet_dictionary_fetch(struct fleet_dictionary *dictionary,
					struct fleet_client *client, const uint16_t days[static 2],
					struct fleet_wanted *wanted, struct op_error *err);
