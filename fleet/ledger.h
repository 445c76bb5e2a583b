// SPDX-License-Identifier: GPL-2.0-or-later
/* Which epochs a fleet has. */
#pragma once

#include "fleet/client.h"
#include "libdb/epoch.h"

/* A zeroed one is empty. */
struct fleet_ledger {
	struct odb_epochs *runs; /* In order; none touches another. */
	size_t count, capacity;
};

void fleet_ledger_release(struct fleet_ledger *ledger); /* Suits OP_SCOPED. */

/* Fills an empty @ledger with the epochs of @series, a set of u64s, that end on @day or later. */
OP_MUST_USE bool fleet_ledger_fetch(struct fleet_ledger *ledger, struct fleet_client *client,
				    const struct op_buffer *series, uint16_t day,
				    struct op_error *err);

/* The last run of the series of @epochs that starts no later than they do, or NULL. */
const struct odb_epochs *fleet_ledger_find(const struct fleet_ledger *ledger,
					   const struct odb_epochs *epochs);
