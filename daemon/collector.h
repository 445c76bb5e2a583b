// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One run of sampling under one set of settings: what operf and oprofiled share. It is driven from
 * the caller's poll loop, on the thread that created it, and never waits for a sync.
 */
#pragma once

#include "daemon/counters.h"
#include "daemon/store.h"

/* All that is pointed to is borrowed. */
struct collector_options {
	const struct settings *settings;
	const struct plan *plan;
	enum target_kind target;
	pid_t pid;
	bool with_family; /* As in struct target. */
	bool is_watched;  /* By a live view, which must not lag even while little happens. */
	struct store_options store;
	const struct op_notices *setup_notices; /* For collector_create() alone. */
};

struct collector;

/* Prepares the process, once: faults in the store, and the limit on descriptors. */
void collector_prepare_process(void);

/* Opens the counters, and changes nothing on disk. */
OP_MUST_USE bool collector_create(const struct collector_options *options, struct collector **ret,
				  struct op_error *err);
void collector_destroy(struct collector *collector); /* Accepts NULL. */

/* Begins a segment in "current", and sampling. */
OP_MUST_USE bool collector_start(struct collector *collector, struct op_error *err);
/* Stops sampling, stores what is left, and has the worker seal the segment. */
void collector_stop(struct collector *collector, struct completion completion);

/*
 * Call collector_work() when the descriptor is readable or the time is up. Ask for both before each
 * wait: they change.
 */
int collector_fd(const struct collector *collector);
int collector_timeout_ms(const struct collector *collector);
void collector_work(struct collector *collector);
/* With --epoch, call this next. If the epoch is over, it has it sealed and begins another. */
bool collector_turn_epoch(struct collector *collector);

/* Stores every sample that has been taken so far, and counts every loss. */
void collector_flush(struct collector *collector);
/* After a flush: has the worker convert the JIT code of those samples, before its next job. */
void collector_convert(struct collector *collector);
/*
 * Renames "current" to @name, or discards it if that is NULL, and goes on into a fresh one. Without
 * a @collector it only does the first. The caller has the worker clean up.
 */
OP_MUST_USE bool collector_replace_current(struct collector *collector,
					   const struct directory *directory, const char *name,
					   struct op_error *err);
/* For syncing the segment, and for giving it up. */
struct store *collector_store(struct collector *collector);

/* For replaying records, in rings that are added to its feeds. */
struct counters *collector_counters(struct collector *collector);

/* Adds what has happened since the start to @sum. */
void collector_tally(const struct collector *collector, struct tally *sum);
uint64_t collector_ring_bytes(const struct collector *collector);
/* Asking uses up a wake-up of the descriptor, so collector_work() must come next. */
bool collector_target_has_ended(struct collector *collector);
size_t collector_count_processes(const struct collector *collector);
