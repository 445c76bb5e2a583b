// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/switches.h"

#include <sched.h>

#include "broker/broker.h"
#include "daemon/procfs.h"
#include "daemon/record.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

/* A CPU may have 4,000 stacks a second, and at once as many as it has saved up in half a second. */
#define STACK_PRICE_NS (OP_NS_PER_S / 4000)
#define MAX_SAVINGS_NS (OP_NS_PER_S / 2)

static bool may_open(struct perf_event_attr attr, struct event_target target)
{
	struct op_error ignored;
	OP_SCOPED(op_drop_fd) int fd = -1;

	attr.size = sizeof(attr);
	attr.disabled = 1;
	fd = event_open("--wall", &attr, &target, &ignored);
	return fd >= 0;
}

static bool find_wakeups(struct wall_plan *plan, struct event_catalog *catalog)
{
	OP_SCOPED(op_drop_memory) struct event_list *list = calloc(1, sizeof(*list));
	struct op_error ignored;

	/* A tracepoint knows a thread only by its id in the first namespace. */
	if (!list || !procfs_is_first_pid_namespace() ||
	    !event_list_add(list, catalog, "sched:sched_wakeup", EVENT_SAMPLING, &ignored) ||
	    !event_find_field(catalog, list->events, "pid", &plan->wakeup_tid_offset))
		return false;
	plan->wakeup_tracepoint = list->events[0].code;
	/* Closing a tracepoint takes long, so root is not put to the test. */
	return !broker_user() ||
	       may_open(switches_attr(plan, FEED_WAKEUPS, 0),
			(struct event_target){ .pid = -1, .cpu = sched_getcpu() });
}

static bool tells_time(const struct event *event, bool sees_kernel)
{
	return !event->has_modes && (event->is_clock || (event->is_default && sees_kernel));
}

bool switches_plan(struct plan *plan, struct event_catalog *catalog,
		   const struct op_notices *notices, struct op_error *err)
{
	struct event_list *list = &plan->events;
	struct wall_plan *wall = &plan->wall;

	wall->is_wanted = true;
	wall->has_stacks = may_open(switches_attr(wall, FEED_WAIT_STACKS, PERF_SAMPLE_IP),
				    (struct event_target){ .cpu = -1 });
	wall->has_wakeups = wall->has_stacks && find_wakeups(wall, catalog);
	while (wall->clock < list->n_events &&
	       !tells_time(&list->events[wall->clock], wall->has_stacks))
		wall->clock++;
	if (wall->clock == list->n_events &&
	    !event_list_add(list, catalog, "TIMER", EVENT_SAMPLING, err))
		return false;
	wall->clock = OP_MIN(wall->clock, list->n_events - 1);
	if (!wall->has_stacks)
		wall->user_period_ns =
			list->events[wall->clock].count ?: OP_NS_PER_S / plan->frequency_hz;
	if (!wall->has_wakeups)
		op_inform(
			notices,
			"the time from a wake-up until the thread runs counts as blocked; telling them apart takes root, outside any pid namespace");
	return true;
}

struct perf_event_attr switches_attr(const struct wall_plan *plan, size_t feed, uint64_t stack_type)
{
	if (feed == FEED_SWITCHES)
		return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						 .config = PERF_COUNT_SW_DUMMY,
						 .sample_type = RECORD_SWITCH_TYPE,
						 .exclude_kernel = 1,
						 .exclude_hv = 1,
						 .sample_id_all = 1,
						 .context_switch = 1 };
	if (feed == FEED_WAKEUPS)
		return (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
						 .config = plan->wakeup_tracepoint,
						 .sample_period = 1,
						 .sample_type =
							 RECORD_SAMPLE_BASICS | PERF_SAMPLE_RAW };
	/* Without callers, the user's address says more than the scheduler's. */
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					 .sample_period = 1,
					 .sample_type = stack_type,
					 .exclude_callchain_kernel = !plan->has_callers };
}

void switches_pay(struct feed *feed, uint64_t time_ns)
{
	uint64_t earliest_ns = time_ns - OP_MIN(time_ns, MAX_SAVINGS_NS);

	feed->paid_until_ns = OP_MAX(feed->paid_until_ns, earliest_ns) + STACK_PRICE_NS;
}

bool switches_pace(struct counters *counters, uint64_t now_ns)
{
	bool is_short = !counters->plan->wall.has_stacks;

	for (size_t i = 0; i < counters->feeds.count; i++) {
		struct feed *feed = counters->feeds.items[i];
		bool is_in_debt = feed->paid_until_ns > now_ns;

		if (feed->event != FEED_WAIT_STACKS)
			continue;
		if (feed->is_paused != is_in_debt)
			counters_pause(counters, feed, is_in_debt);
		is_short |= is_in_debt || feed->was_full;
	}
	return is_short;
}
