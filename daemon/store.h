// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The collector's end of libdb: the live segment in "current", with its metrics and counters. While
 * there is none, as on a full disk, adding fails and a new one is tried for now and then.
 */
#pragma once

#include "control/directory.h"
#include "daemon/epochs.h"
#include "daemon/keeper.h"
#include "daemon/maps.h"
#include "daemon/plan.h"
#include "daemon/tally.h"
#include "libdb/session.h"
#include "libdb/writer.h"

/* All are borrowed, and must outlive the worker's jobs. */
struct store_options {
	const struct directory *directory;
	struct worker *worker;
	const struct op_notices *notices; /* Called from the worker too. */
	const char *writer;		  /* For the origin. */
	const char *command;
};

struct store {
	struct store_options options;
	const struct plan *plan;
	bool with_stacks;
	struct keeper *keeper;
	struct op_arena arena;
	struct odb_origin origin;
	struct epochs epochs;
	struct odb_live live;
	uint32_t generation; /* Changes with the segment; never 0 while there is one. */
	uint32_t metrics[EVENT_MAX_EVENTS];
	uint32_t wall_metric, off_cpu_metric;
	uint64_t retry_ns;
	struct op_error obstacle; /* Why there is no segment. */
	bool has_warned_of_room;
	/* By event, since the start. The segment has what came after @earlier, up to @published. */
	struct tally tallies[EVENT_MAX_EVENTS], earlier[EVENT_MAX_EVENTS],
		published[EVENT_MAX_EVENTS];
};

OP_MUST_USE bool store_init(struct store *store, const struct store_options *options,
			    const struct plan *plan, const struct settings *settings,
			    struct op_error *err);
void store_release(struct store *store); /* Ends the segment. Accepts a zeroed one. */

OP_MUST_USE bool store_begin_segment(struct store *store, struct op_error *err);
/* Hands the segment to the worker, which seals it unless it has been discarded. */
void store_end_segment(struct store *store, bool seal, struct completion completion);
/* Has the worker make the segment durable, after the files that it needs and all that failed. */
void store_sync(struct store *store, struct completion completion);

/*
 * Writes the tallies to the segment. With @check, also replaces a segment that is gone or broken.
 */
void store_publish(struct store *store, bool check);

/* The numbers of an image and of code that a sample is in, which is then kept; 0 on failure. */
uint32_t store_image(struct store *store, struct code *code);
uint32_t store_mapping(struct store *store, struct mapping *mapping, uint32_t pid,
		       uint64_t start_ns);

/* Turns a SIGBUS in a segment's mapping into a failure to add. Once for the process. */
void store_catch_faults(void);
