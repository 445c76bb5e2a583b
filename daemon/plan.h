// SPDX-License-Identifier: GPL-2.0-or-later
/* Settles which events to sample and how often, from the settings and what this machine can do. */
#pragma once

#include "control/settings.h"
#include "events/event.h"

#define PLAN_DEFAULT_HZ 997

/* What --wall has to work with. */
struct wall_plan {
	bool is_wanted;
	size_t clock;		 /* The event whose samples show where a running thread is. */
	uint64_t user_period_ns; /* Its period, if it leaves out the kernel; otherwise 0. */
	bool has_callers;
	bool has_stacks; /* The kernel lets us sample at switches. */
	bool has_wakeups;
	uint64_t wakeup_tracepoint;
	size_t wakeup_tid_offset;
};

/* A plain value, but a large one. */
struct plan {
	struct event_list events;
	uint64_t frequency_hz; /* For the events without a count. */
	struct wall_plan wall;
	bool is_slow; /* System-wide, at so low a rate that the collector's cost is its wake-ups. */
};

/*
 * @hz, or what the kernel allows just now: it lowers its limit by itself when interrupts are slow.
 */
uint64_t plan_allowed_hz(uint64_t hz);

/* Says in a notice where the timer stands in for cycles, or the kernel is left out. */
OP_MUST_USE bool plan_make(struct plan *plan, const struct settings *settings, bool system_wide,
			   const struct op_notices *notices, struct op_error *err);
