// SPDX-License-Identifier: GPL-2.0-or-later
/* What --wall asks of the kernel: switches, wake-ups, and stacks at a bounded rate. */
#pragma once

#include "daemon/counters.h"

/* Fills @plan->wall with what this user may have, and adds the timer if no event tells time. */
OP_MUST_USE bool switches_plan(struct plan *plan, struct event_catalog *catalog,
			       const struct op_notices *notices, struct op_error *err);

/*
 * For FEED_SWITCHES, FEED_WAKEUPS or FEED_WAIT_STACKS; @stack_type is the last one's sample type.
 */
struct perf_event_attr switches_attr(const struct wall_plan *plan, size_t feed,
				     uint64_t stack_type);

/* Charges a stack that was taken at @time_ns to its feed. */
void switches_pay(struct feed *feed, uint64_t time_ns);
/*
 * Pauses the stacks of each CPU that has spent its allowance, and resumes those that have earned
 * some again. True if waits may be coming without stacks, in which case call it again soon.
 */
bool switches_pace(struct counters *counters, uint64_t now_ns);
