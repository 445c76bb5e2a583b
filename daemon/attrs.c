// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/attrs.h"

#include "daemon/record.h"
#include "daemon/switches.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

enum feature {
	HAS_LOST_COUNT = 1 << 0,
	HAS_CGROUPS = 1 << 1,
	HAS_KSYMBOLS = 1 << 2,
};

/* Linux 6.0's PERF_FORMAT_LOST, which older headers lack. */
#define READ_FORMAT_LOST (1U << 4)

static struct perf_event_attr sideband_attr(uint32_t features)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .sample_type = RECORD_SIDEBAND_TYPE,
					 .exclude_kernel = 1,
					 .exclude_hv = 1,
					 .sample_id_all = 1,
					 .mmap = 1,
					 .mmap2 = 1,
					 .comm = 1,
					 .comm_exec = 1,
					 .task = 1,
					 .cgroup = !!(features & HAS_CGROUPS),
					 .ksymbol = !!(features & HAS_KSYMBOLS) };
}

static void complete_attr(struct perf_event_attr *attr, uint32_t features)
{
	attr->size = sizeof(*attr);
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			    (features & HAS_LOST_COUNT ? READ_FORMAT_LOST : 0);
}

static bool kernel_accepts(uint32_t features)
{
	struct perf_event_attr attr = sideband_attr(features);
	struct event_target self = { .pid = 0, .cpu = -1 };
	OP_SCOPED(op_drop_fd) int fd = -1;
	struct op_error ignored;

	complete_attr(&attr, features);
	attr.sample_type |= features & HAS_CGROUPS ? PERF_SAMPLE_CGROUP : 0;
	fd = event_open("a trial", &attr, &self, &ignored);
	return fd >= 0;
}

uint32_t attrs_probe_features(void)
{
	uint32_t features = HAS_LOST_COUNT | HAS_CGROUPS | HAS_KSYMBOLS;

	if (kernel_accepts(features))
		return features;
	for (uint32_t feature = 1; feature <= HAS_KSYMBOLS; feature <<= 1)
		if (!kernel_accepts(feature))
			features &= ~feature;
	return features;
}

static uint64_t prime_from(uint64_t number)
{
	for (number |= 1;; number += 2) {
		uint64_t divisor = 3;

		while (divisor * divisor <= number && number % divisor)
			divisor += 2;
		if (divisor * divisor > number)
			return number;
	}
}

/* 0 where the kernel finds the period that gives the rate, and puts it in each sample. */
static uint64_t period_of(const struct plan *plan, const struct event *event)
{
	uint64_t hz = plan->frequency_hz, period_ns = OP_NS_PER_S / hz;

	if (event->count || !event->is_clock)
		return event->count;
	/*
	 * The next prime is only nanoseconds from a round period, and would drift from it too
	 * slowly.
	 */
	return prime_from(period_ns + (prime_from(hz) == hz ? 0 : period_ns * 3 / 1000));
}

uint64_t attrs_sample_type(const struct counters *counters, const struct event *event)
{
	bool stacks = counters->feeds.stack_bytes;

	/* With PERF_SAMPLE_PERIOD, a software event ignores its count and samples every time. */
	return RECORD_SAMPLE_BASICS | (stacks ? PERF_SAMPLE_CALLCHAIN : 0) |
	       (stacks && unwind_register_mask() ? RECORD_SAMPLE_USER_STATE : 0) |
	       (event->count || event->is_clock ? 0 : PERF_SAMPLE_PERIOD) |
	       (counters->features & HAS_CGROUPS ? PERF_SAMPLE_CGROUP : 0) |
	       (counters->target.kind == TARGET_PROCESS ? PERF_SAMPLE_ID : 0);
}

static struct perf_event_attr sampling_attr(const struct counters *counters, struct feed *feed)
{
	const struct event *event = &counters->plan->events.events[feed->event];
	struct perf_event_attr attr = event_variant_for(event, feed->cpu)->attr;

	if (!feed->period || counters->target.kind == TARGET_SYSTEM)
		feed->period = period_of(counters->plan, event);
	attr.freq = !feed->period;
	attr.sample_period =
		attr.freq ? plan_allowed_hz(counters->plan->frequency_hz) : feed->period;
	attr.sample_type = counters->sample_types[feed->event];
	attr.exclude_idle = event->is_clock;
	/*
	 * Some kernels want privilege for the kernel's part of a chain, even where there is none.
	 */
	attr.exclude_callchain_kernel = attr.exclude_kernel;
	return attr;
}

struct perf_event_attr attrs_for_feed(const struct counters *counters, struct feed *feed)
{
	struct perf_event_attr attr;

	if (feed->event == FEED_SIDEBAND) {
		attr = sideband_attr(counters->features);
		complete_attr(&attr, counters->features);
		return attr;
	}
	attr = feed_has_event(feed) ? sampling_attr(counters, feed)
				    : switches_attr(&counters->plan->wall, feed->event,
						    counters->sample_types[FEED_WAIT_STACKS]);
	attr.disabled = feed->event != FEED_WAKEUPS && (!counters->sampling || feed->is_paused);
	if (attr.sample_type & PERF_SAMPLE_STACK_USER) {
		attr.sample_regs_user = unwind_register_mask();
		attr.sample_stack_user = counters->feeds.stack_bytes;
	}
	complete_attr(&attr, counters->features);
	return attr;
}
