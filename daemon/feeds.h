// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The rings of every CPU: one for the samples of each event, one for the side band, and those of
 * --wall.
 */
#pragma once

#include "daemon/lookahead.h"
#include "daemon/plan.h"
#include "daemon/ring.h"

/* In place of an event's index. The last three are for --wall. */
enum {
	FEED_SIDEBAND = EVENT_MAX_EVENTS,
	FEED_SWITCHES,
	FEED_WAKEUPS,
	FEED_WAIT_STACKS,
	FEED_N_KINDS
};

struct feed {
	struct ring ring;
	int cpu;
	size_t event;
	/* The weight of a sample that does not carry one, before and from the last change. */
	uint64_t period, earlier_period, changed_ns;
	/* The kernel tells of losses in records and in its counters; either may be ahead. */
	uint64_t lost_in_records, lost_in_counters;
	uint64_t overflowed_taken, skipped_taken;
	uint64_t last_tail; /* Where the last drain began. */
	bool was_full;	    /* Perhaps, and no record has come since that would tell of it. */
	struct early_walks early;
	/* FEED_WAIT_STACKS: see switches_pace(). */
	uint64_t paid_until_ns;
	bool is_paused;
};

static inline bool feed_has_event(const struct feed *feed)
{
	return feed->event < EVENT_MAX_EVENTS;
}

struct feeds {
	struct feed **items;
	size_t count, capacity;
	int epoll_fd;	      /* Readable when a ring wants draining. */
	int samples_epoll_fd; /* The same without the side band. */
	bool is_slow;	      /* As the plan. */
	size_t sample_ring_bytes, sideband_ring_bytes;
	size_t stack_bytes; /* To copy for each sample; 0 for none. */
};

/* Opens the rings of @cpus, as large as the settings ask or the limit on locked memory allows. */
OP_MUST_USE bool feeds_open(struct feeds *feeds, const struct op_cpus *cpus,
			    const struct plan *plan, const struct settings *settings,
			    const struct op_notices *notices, struct op_error *err);
/* Adds those of a CPU, unless it has them. */
OP_MUST_USE bool feeds_add_cpu(struct feeds *feeds, int cpu, const struct plan *plan,
			       struct op_error *err);
void feeds_close(struct feeds *feeds); /* Accepts a zeroed one. */

uint64_t feeds_total_bytes(const struct feeds *feeds);

struct feed_losses {
	uint64_t overflowed; /* Records that found the ring full. */
	uint64_t skipped;    /* Some kernels also count the timer's ticks that they pass over. */
};

/* What the kernel has dropped since the last call. */
struct feed_losses feed_take_losses(struct feed *feed);
