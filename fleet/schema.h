// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A fleet's tables, which doc/fleet.md explains. Every enumeration here is stored.
 *
 * Each attempt to push an epoch has a random number. Its definitions go first, then its samples,
 * and last its row in "epochs". A report takes, for each original epoch, the samples of one attempt
 * that has such a row. So a push can be cut short, repeated or overtaken at any point.
 */
#pragma once

#include "fleet/client.h"
#include "libutil/clock.h"
#include "libutil/strings.h"

#define FLEET_SCHEMA_VERSION 1

/* The columns of each table, in the order of its rows' bytes. */
#define FLEET_DEFINITIONS "$.definitions (day, series, kind, id, refs, name, record)"
#define FLEET_SAMPLES                                                                              \
	"$.samples (day, series, attempt, time, grain, is_peak, context, keys, "                   \
	"values1, values2)"
#define FLEET_EPOCHS                                                                               \
	"$.epochs (day, series, attempt, time, first_epoch, last_epoch, start_ns, end_ns, "        \
	"sender, host, labels, writer, command, kernel, machine, cpu_name, cpu_khz, traits, "      \
	"notes, counts)"

/* An epoch's samples are stored once in each grain, and a report reads the coarsest that serves. */
enum fleet_grain {
	FLEET_GRAIN_FUNCTIONS = 0, /* Its keys are sites, and the others' are stacks. */
	FLEET_GRAIN_STACKS = 1,	   /* Of functions. */
	FLEET_GRAIN_ADDRESSES = 2, /* Stacks of addresses and lines. */
	FLEET_N_GRAINS,
};

/* An epoch's traits are these and the odb_labels of its contexts. */
#define FLEET_TRAIT_CALLS (1 << 6) /* Of a tracer. */
#define FLEET_TRAIT_PEAKS (1 << 7) /* A column keeps its maximum. */

/* An epoch and its definitions are filed under the day, in UTC, on which it ends. */
static inline uint16_t fleet_day(uint64_t time_ns)
{
	return (uint16_t)OP_MIN(time_ns / OP_NS_PER_S / (24ULL * 60 * 60), UINT16_MAX);
}

/*
 * Creates what is missing of the tables at each of @urls. With @cluster, which may be NULL, they
 * are spread over its shards; shards without a URL are reached through ZooKeeper, if there is one.
 */
OP_MUST_USE bool fleet_schema_create(const struct op_strings *urls, const char *cluster,
				     const struct op_notices *notices, struct op_error *err);

/* Sets client->is_sharded. Fails with OP_ERR_NOT_FOUND or OP_ERR_VERSION, and says what to do. */
OP_MUST_USE bool fleet_schema_check(struct fleet_client *client, struct op_error *err);
