// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Empties the rings, and hands on their records in the order of their times.
 *
 * No delay is needed for that. A record is in its ring before the system call that caused it
 * returns, so whatever a record up to time T depends on is visible once T has passed. A drain reads
 * the clock, then the rings, and leaves later records for the next one.
 */
#pragma once

#include "daemon/waits.h"

#define DRAIN_PID_CLASSES 8192

/* A record of the side band that waits for its turn. */
struct pending {
	struct sideband record; /* Without its strings. */
	struct code *code;
	char comm[COMM_BYTES];
	uint64_t arrival;
};

struct waiting_feed {
	uint64_t time_ns;
	struct feed *feed;
};

/* Zero it, and set the first three pointers, which are borrowed. */
struct drain {
	struct counters *counters;
	struct attributor *attributor;
	struct waits *waits; /* NULL without --wall. */
	struct pending *pending;
	size_t n_pending, pending_capacity;
	uint64_t n_arrived;
	uint32_t n_pending_for_all; /* How many of them bear on every process's samples. */
	uint32_t n_pending_by_pid[DRAIN_PID_CLASSES];
	struct waiting_feed *heap; /* The feeds that have samples, earliest first. */
	size_t n_waiting, heap_capacity;
	struct op_map counter_ids; /* By thread and ring, when attached to a process. */
	uint64_t horizon_ns;	   /* All up to here has been handled. */
	uint64_t next_horizon_ns;  /* How far the drain in progress goes. */
	size_t sideband_bytes;	   /* The most that the last drain found in one such ring. */
	uint64_t real_offset_ns;   /* From the samples' clock to real time, as of the last drain. */
	size_t most_threads;
	uint64_t scratch[RING_MAX_RECORD_BYTES / sizeof(uint64_t)];
};

void drain_release(struct drain *drain);

void drain_rings(struct drain *drain);
