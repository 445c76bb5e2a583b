// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which epochs and contexts a specification takes from a fleet. Patterns are matched here, by the
 * functions that local reports use, and the database gets the IDs that passed.
 */
#pragma once

#include "fleet/assemble.h"

/* Set the first two members, which it borrows, and zero the rest. */
struct fleet_scope {
	struct fleet_client *client;
	const struct pp_spec *spec;

	struct op_buffer senders, contexts; /* Empty if all are taken. */
	struct odb_origin origin;	    /* What the epochs have in common. */
	struct odb_span span;
	uint64_t first_end_ns;
	uint16_t days[2]; /* The first and the last that have any. */
	unsigned traits;
	struct op_arena arena;
};

/*
 * Fills the rest, tells what it covers, and adds any contexts that it reads to @dictionary. Fails
 * with OP_ERR_NOT_FOUND if it takes nothing, after telling what there is.
 */
OP_MUST_USE bool fleet_scope_find(struct fleet_scope *scope, struct fleet_dictionary *dictionary,
				  struct op_error *err);
void fleet_scope_release(struct fleet_scope *scope);

/* These end a query with the conditions for its rows of "epochs", or of "samples". */
void fleet_scope_epochs(const struct fleet_scope *scope, struct fleet_query *query);
void fleet_scope_samples(const struct fleet_scope *scope, unsigned grain,
			 struct fleet_query *query);
