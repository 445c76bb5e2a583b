// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/counters.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/attrs.h"
#include "daemon/procfs.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/map.h"
#include "libutil/scoped.h"

/* Threads that start while we attach are met in the next round. */
#define MAX_ATTACH_ROUNDS 16
/* So are processes, but each round reads all of /proc, and a build starts new ones for ever. */
#define MAX_FAMILY_ROUNDS 3
/* Each change restarts the period and so loses half a sample: 0.2% at this distance. */
#define PERIODS_BETWEEN_VARIATIONS 250
#define MIN_VARIATION_PPM 5000
#define MAX_VARIATION_PPM 30000

static bool open_counter(struct counters *counters, struct feed *feed, pid_t tid,
			 struct op_error *err)
{
	struct perf_event_attr attr = attrs_for_feed(counters, feed);
	struct event_target target = { .pid = tid, .cpu = feed->cpu };
	OP_SCOPED(op_drop_fd) int fd = -1;

	attr.inherit = tid >= 0;
	if (counters->target.kind == TARGET_COMMAND && tid >= 0)
		attr.disabled = attr.enable_on_exec = 1;
	/* A process may enter the cgroup long after its exec, and be woken from outside it. */
	if (counters->target.cgroup_fd >= 0 && feed->event != FEED_SIDEBAND &&
	    feed->event != FEED_WAKEUPS) {
		target.pid = counters->target.cgroup_fd;
		target.is_cgroup = true;
	}
	if (!op_reserve(counters->items, counters->capacity, counters->count + 1))
		return op_fail_memory(err);
	fd = event_open(counters->plan->events.events[feed_has_event(feed) ? feed->event : 0].name,
			&attr, &target, err);
	if (fd < 0)
		return false;
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, feed->ring.fd) < 0)
		return op_fail_os(err, "cannot connect a counter to the buffer of CPU %d",
				  feed->cpu);
	counters->items[counters->count++] =
		(struct counter){ .fd = op_take_fd(&fd), .tid = tid, .feed = feed };
	return true;
}

/* Wake-ups happen in the waker, who may be anyone, so they are never counted for one task. */
static bool is_for(const struct counters *counters, const struct feed *feed, pid_t tid)
{
	return counters->target.kind == TARGET_SYSTEM || (feed->event == FEED_WAKEUPS) == (tid < 0);
}

/* On @cpu, or on all if that is -1. A thread that has ended or an offline CPU is no error. */
static bool open_task(struct counters *counters, pid_t tid, int cpu, struct op_error *err)
{
	for (size_t i = 0; i < counters->feeds.count; i++) {
		struct feed *feed = counters->feeds.items[i];

		if ((cpu < 0 || feed->cpu == cpu) && is_for(counters, feed, tid) &&
		    !open_counter(counters, feed, tid, err) && err->code != OP_ERR_NOT_FOUND)
			return false;
	}
	return true;
}

static bool attach_threads(struct counters *counters, uint32_t pid, struct op_error *err)
{
	OP_SCOPED(id_list_release) struct id_list tids = { 0 };
	OP_SCOPED(op_map_release) struct op_map attached = { 0 };
	bool found_more = true;

	for (int round = 0; found_more && round < MAX_ATTACH_ROUNDS; round++) {
		found_more = false;
		procfs_list_threads(pid, &tids);
		for (size_t i = 0; i < tids.count; i++) {
			if (op_map_get(&attached, tids.ids[i]))
				continue;
			if (!op_map_add(&attached, tids.ids[i], 1))
				return op_fail_memory(err);
			if (!open_task(counters, (pid_t)tids.ids[i], -1, err))
				return false;
			found_more = true;
		}
	}
	return true;
}

/* Those that start later inherit their counters. One that changed its user is out of reach. */
static bool attach_family(struct counters *counters, const struct op_notices *notices,
			  struct op_error *err)
{
	OP_SCOPED(id_list_release) struct id_list family = { 0 };
	OP_SCOPED(op_map_release) struct op_map attached = { 0 };
	bool found_more = true;

	for (int round = 0; found_more && round < MAX_FAMILY_ROUNDS; round++) {
		found_more = false;
		if (!procfs_list_family(counters->target.pid, &family))
			return op_fail_os(err, "cannot list the processes in /proc");
		for (size_t i = 1; i < family.count; i++) {
			if (op_map_get(&attached, family.ids[i]))
				continue;
			if (!op_map_add(&attached, family.ids[i], 1))
				return op_fail_memory(err);
			found_more = true;
			if (attach_threads(counters, family.ids[i], err))
				continue;
			if (err->code != OP_ERR_PERMISSION)
				return false;
			op_warn(notices, "process %u is not sampled: %s", family.ids[i], err->text);
		}
	}
	return true;
}

static bool attach(struct counters *counters, const struct op_notices *notices,
		   struct op_error *err)
{
	return attach_threads(counters, counters->target.pid, err) &&
	       (!counters->target.with_family || attach_family(counters, notices, err));
}

bool counters_open(struct counters *counters, const struct plan *plan,
		   const struct settings *settings, const struct target *target,
		   const struct op_notices *notices, struct op_error *err)
{
	struct op_cpus cpus;

	*counters = (struct counters){ .plan = plan,
				       .target = *target,
				       .features = attrs_probe_features(),
				       .random = op_now_ns() };
	/* Inherited counters cannot be added later, so a task gets them for offline CPUs too. */
	if ((target->kind == TARGET_SYSTEM ||
	     !op_cpus_read("/sys/devices/system/cpu/present", &cpus, err)) &&
	    !op_cpus_online(&cpus, err))
		return false;
	if (!feeds_open(&counters->feeds, &cpus, plan, settings, notices, err))
		return false;
	for (size_t i = 0; i < plan->events.n_events; i++)
		counters->sample_types[i] = attrs_sample_type(counters, &plan->events.events[i]);
	counters->sample_types[FEED_WAIT_STACKS] =
		PERF_SAMPLE_CALLCHAIN | attrs_sample_type(counters, &(struct event){ .count = 1 });
	if (target->kind == TARGET_PROCESS
		    ? !attach(counters, notices, err)
		    : !open_task(counters, target->kind == TARGET_SYSTEM ? -1 : target->pid, -1,
				 err))
		return false;
	if (!counters->count)
		return op_fail(err, OP_ERR_NOT_FOUND, "process %d has ended already", target->pid);
	return target->kind == TARGET_SYSTEM || open_task(counters, -1, -1, err);
}

void counters_close(struct counters *counters)
{
	for (size_t i = 0; i < counters->count; i++)
		close(counters->items[i].fd);
	free(counters->items);
	feeds_close(&counters->feeds);
	*counters = (struct counters){ 0 };
}

static void set_sampling(struct counters *counters, bool sampling)
{
	counters->sampling = sampling;
	for (size_t i = 0; i < counters->count; i++)
		if (counters->items[i].feed->event != FEED_SIDEBAND)
			ioctl(counters->items[i].fd,
			      sampling ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counters_start(struct counters *counters)
{
	counters->sampling = true;
	if (counters->target.kind != TARGET_COMMAND)
		set_sampling(counters, true);
}

void counters_stop(struct counters *counters)
{
	set_sampling(counters, false);
}

void counters_pause(struct counters *counters, struct feed *feed, bool pause)
{
	feed->is_paused = pause;
	for (size_t i = 0; counters->sampling && i < counters->count; i++)
		if (counters->items[i].feed == feed)
			ioctl(counters->items[i].fd,
			      pause ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

struct reading {
	uint64_t value, enabled_ns, running_ns, lost;
};

static bool read_counter(const struct counter *counter, struct reading *ret)
{
	*ret = (struct reading){ 0 };
	return read(counter->fd, ret, sizeof(*ret)) > 0;
}

static bool shares_counters(const struct event *event)
{
	return event->kind == EVENT_HARDWARE || event->kind == EVENT_DEVICE;
}

/*
 * A task's times on each CPU never quite add up to its time in all. That is no multiplexing, and
 * with a single event only another user of the counters could cause any.
 */
static bool is_rounding(const struct counters *counters, const struct reading *sum)
{
	const struct event_list *list = &counters->plan->events;
	size_t n_sharing = 0;

	for (size_t i = 0; i < list->n_events; i++)
		n_sharing += shares_counters(&list->events[i]);
	return counters->target.kind != TARGET_SYSTEM && n_sharing == 1 &&
	       sum->running_ns >= sum->enabled_ns / 10 * 9;
}

bool counters_are_worth_reading(const struct counters *counters)
{
	const struct event_list *list = &counters->plan->events;

	/* A process may have thousands. */
	if (counters->target.kind == TARGET_PROCESS)
		return false;
	for (size_t i = 0; i < counters->feeds.count; i++) {
		const struct feed *feed = counters->feeds.items[i];

		if (feed->was_full ||
		    (feed_has_event(feed) && shares_counters(&list->events[feed->event])))
			return true;
	}
	return counters->target.kind == TARGET_SYSTEM;
}

void counters_read(struct counters *counters, struct tally *tallies)
{
	struct reading sums[FEED_N_KINDS] = { 0 };
	/* A thread's counter for one CPU is enabled wherever the thread runs: take the longest. */
	uint64_t longest_ns[FEED_N_KINDS] = { 0 };

	for (size_t i = 0; i < counters->count; i++) {
		struct counter *counter = &counters->items[i];
		size_t event = counter->feed->event;
		struct reading now;

		if (counter->tid < 0 || (i && counter->tid != counter[-1].tid))
			memset(longest_ns, 0, sizeof(longest_ns));
		if (!read_counter(counter, &now))
			continue;
		counter->feed->lost_in_counters += now.lost - counter->lost;
		counter->lost = now.lost;
		if (now.enabled_ns < counter->enabled_ns || now.running_ns < counter->running_ns)
			continue;
		sums[event].enabled_ns -= longest_ns[event];
		longest_ns[event] = OP_MAX(longest_ns[event], now.enabled_ns - counter->enabled_ns);
		sums[event].enabled_ns += longest_ns[event];
		sums[event].running_ns += now.running_ns - counter->running_ns;
		counter->enabled_ns = now.enabled_ns;
		counter->running_ns = now.running_ns;
	}
	for (size_t i = 0; i < counters->plan->events.n_events; i++) {
		if (!shares_counters(&counters->plan->events.events[i]))
			continue;
		tallies[i].counts[ODB_COUNT_TIME_RUNNING] += sums[i].running_ns;
		tallies[i].counts[ODB_COUNT_TIME_ENABLED] +=
			is_rounding(counters, &sums[i]) ? sums[i].running_ns : sums[i].enabled_ns;
	}
}

static uint64_t vary(struct counters *counters, uint64_t value)
{
	uint64_t change;

	counters->random = op_hash_mix(counters->random, 1);
	change = MIN_VARIATION_PPM +
		 (counters->random >> 1) % (MAX_VARIATION_PPM - MIN_VARIATION_PPM);
	change = value * change / 1000000;
	return counters->random & 1 ? value + change : value - change;
}

void counters_vary(struct counters *counters, uint64_t now_ns)
{
	uint64_t hz = counters->plan->frequency_hz;

	if (counters->target.kind != TARGET_SYSTEM || now_ns < counters->next_variation_ns)
		return;
	counters->next_variation_ns = now_ns + PERIODS_BETWEEN_VARIATIONS * OP_NS_PER_S / hz;
	for (size_t i = 0; i < counters->count; i++) {
		struct feed *feed = counters->items[i].feed;
		uint64_t value;

		if (!feed_has_event(feed) || counters->plan->events.events[feed->event].count)
			continue;
		value = vary(counters, feed->period ? OP_NS_PER_S / hz : hz);
		if (ioctl(counters->items[i].fd, PERF_EVENT_IOC_PERIOD, &value) < 0 ||
		    !feed->period)
			continue;
		feed->earlier_period = feed->period;
		feed->period = value;
		feed->changed_ns = now_ns;
	}
}

/* The kernel stops the counters of a CPU for good when it goes offline, and their clocks too. */
static bool is_alive(const struct counter *counter)
{
	struct reading first, second;

	return read_counter(counter, &first) && read_counter(counter, &second) &&
	       first.enabled_ns != second.enabled_ns;
}

static void close_cpu(struct counters *counters, int cpu)
{
	size_t kept = 0;

	for (size_t i = 0; i < counters->count; i++) {
		if (counters->items[i].feed->cpu == cpu)
			close(counters->items[i].fd);
		else
			counters->items[kept++] = counters->items[i];
	}
	counters->count = kept;
}

bool counters_follow_cpus(struct counters *counters, bool afresh, const struct op_notices *notices)
{
	struct op_cpus wanted;
	struct op_error err;
	bool started = false;

	if (counters->target.kind != TARGET_SYSTEM || !op_cpus_online(&wanted, &err))
		return false;
	for (size_t i = 0; !afresh && i < counters->count; i++) {
		const struct feed *feed = counters->items[i].feed;

		if (feed->event == FEED_SIDEBAND && is_alive(&counters->items[i]))
			op_cpus_remove(&wanted, feed->cpu);
	}
	for (int cpu = -1; (cpu = op_cpus_next(&wanted, cpu)) >= 0;) {
		close_cpu(counters, cpu);
		if (feeds_add_cpu(&counters->feeds, cpu, counters->plan, &err) &&
		    open_task(counters, -1, cpu, &err)) {
			if (!afresh)
				op_inform(notices, "CPU %d is online, and is being sampled", cpu);
			started = true;
		} else {
			op_warn(notices, "CPU %d is online, but is not being sampled: %s", cpu,
				err.text);
		}
	}
	return started;
}

bool counters_target_has_ended(struct counters *counters)
{
	if (counters->target.kind == TARGET_SYSTEM)
		return false;
	/* A counter hangs up once its thread, and every task that inherited it, has ended. */
	for (; counters->n_ended < counters->count; counters->n_ended++) {
		struct pollfd watch = { .fd = counters->items[counters->n_ended].fd };

		if (counters->items[counters->n_ended].tid >= 0 && poll(&watch, 1, 0) <= 0)
			return false;
	}
	return true;
}
