// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Ships a session's sealed segments to a fleet. It only reads the session, and keeps no state on
 * disk: the database knows what it has. Any number of pushers may share a session, and any may be
 * killed at any moment. For one thread at a time.
 */
#pragma once

#include "fleet/batch.h"
#include "libpp/spec.h"

/* Numbers of segments. */
struct fleet_push_counts {
	size_t n_pushed;
	size_t n_known;	  /* The fleet had them already. */
	size_t n_live;	  /* They are not sealed yet. */
	size_t n_damaged; /* They cannot be read, and were warned of. */
};

struct fleet_pusher;

/* Borrows all three. Fails if @spec would select only some of an epoch's samples. */
OP_MUST_USE bool fleet_pusher_create(struct fleet_client *client, const struct pp_spec *spec,
				     const struct fleet_sender *sender, struct fleet_pusher **ret,
				     struct op_error *err);
void fleet_pusher_destroy(struct fleet_pusher *pusher); /* Accepts NULL. */

static inline void fleet_drop_pusher(struct fleet_pusher **pusher)
{
	fleet_pusher_destroy(*pusher);
}

/*
 * Pushes what no earlier call has dealt with, and adds to @counts. If there is none, asks nothing
 * of the server. After a failure it may simply be called again.
 */
OP_MUST_USE bool fleet_pusher_run(struct fleet_pusher *pusher, struct fleet_push_counts *counts,
				  struct op_error *err);
