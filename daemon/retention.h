// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps the session "current" within --keep and --max-size: merges old epochs, removes the oldest,
 * and then the kept files that only they needed. It touches no segment that is not an epoch. It
 * waits for the disk, and is for one thread at a time.
 */
#pragma once

#include "control/catalog.h"
#include "control/directory.h"
#include "control/settings.h"

/* The present, by which epochs have their ages. */
struct retention_clock {
	uint64_t boot_key; /* As in segment_facts. */
	uint64_t now_ns;   /* CLOCK_MONOTONIC. */
	uint64_t real_ns;
};

struct retention {
	/* Set these, which are borrowed, and zero the rest. */
	const struct directory *directory;
	const struct op_notices *notices;

	struct retention_clock first; /* Of the first pass. */
	struct catalog catalog;
	struct op_map idle_images;
	bool has_warned_of_size, has_warned_of_forbidden;
	uint64_t told_hash;
};

struct retention_clock retention_clock_now(void);

/* Makes one pass. False if it has left merges for another, so that dumps need not wait for long. */
bool retention_run(struct retention *retention, const struct epoch_settings *limits,
		   struct retention_clock clock);
void retention_release(struct retention *retention); /* Accepts a zeroed one. */
