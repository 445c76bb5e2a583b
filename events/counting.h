// SPDX-License-Identifier: GPL-2.0-or-later
/* Counters that only count, for a list of events at a number of sites. For one thread at a time. */
#pragma once

#include "events/event.h"

enum counting_scope {
	COUNTING_COMMAND,   /* From a process's next exec, with all that it starts. */
	COUNTING_PROCESSES, /* Every thread, with all that they start. */
	COUNTING_THREADS,
	COUNTING_CPUS,
};

/* One event's increase. Readings add up, member by member. */
struct counting_reading {
	uint64_t count; /* Extrapolated to the whole of @enabled_ns. */
	uint64_t enabled_ns;
	uint64_t running_ns; /* Less than @enabled_ns when it had to share a counter. */
};

struct counting;

/*
 * Starts counting the processes, threads or CPUs in @ids. Borrows @events and @notices. Fails as
 * event_open() does.
 */
OP_MUST_USE bool counting_start(const struct event_list *events, enum counting_scope scope,
				const int *ids, size_t n_ids, const struct op_notices *notices,
				struct counting **ret, struct op_error *err);
void counting_destroy(struct counting *counting); /* Accepts NULL. */

/* A site is a thread or a CPU. They are in ascending order. */
size_t counting_n_sites(const struct counting *counting);
int counting_site_id(const struct counting *counting, size_t site);

/* Takes the increases since the last call, or since the start. */
OP_MUST_USE bool counting_update(struct counting *counting, struct op_error *err);
struct counting_reading counting_at(const struct counting *counting, size_t site, size_t event);
struct counting_reading counting_total(const struct counting *counting, size_t event);
