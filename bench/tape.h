// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's ring records of one run, in memory, to be played into rings as other processes'. */
#pragma once

#include "daemon/counters.h"

/* Past this, a process id would not fit. */
#define TAPE_MAX_CPUS 500

struct taped {
	uint64_t time_ns;
	size_t serial;
	/* The record, but for the part of its room for the stack that the kernel left unwritten. */
	uint8_t *bytes;
	size_t gap_start, gap_bytes;
};

/* A zeroed one is empty. */
struct tape {
	struct taped *items;
	size_t count, capacity, n_samples;
};

void tape_release(struct tape *tape);

/* Moves what is in the rings to the tape. False for want of memory. */
OP_MUST_USE bool tape_take(struct tape *tape, struct counters *counters);
void tape_sort(struct tape *tape);

/* A CPU that runs the taped programs again and again, under process ids that no real one has. */
struct player {
	struct feed *samples, *sideband;
	size_t next;
	size_t samples_to_skip, samples_left;
};

/* Writes records, with times from @start_ns, until it is through or a ring is half full. */
void tape_play(const struct tape *tape, struct player *player, uint64_t start_ns);
