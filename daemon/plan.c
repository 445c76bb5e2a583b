// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/plan.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "broker/broker.h"
#include "daemon/switches.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

/* With more CPUs than this, the default rate falls so that the total stays the same. */
#define MAX_SLOW_HZ 50
#define FULL_RATE_CPUS 32
#define MIN_DEFAULT_HZ 97
#define TRIAL_PERIOD 200000
#define TRIAL_NS (20 * OP_NS_PER_MS)

enum trial {
	FIRES,
	SILENT,
	ABSENT
};

/* Some hypervisors offer counters that count, or only open, but never interrupt. */
static enum trial try_variant(const struct event *event, const struct event_variant *variant)
{
	struct event_target self = { .pid = 0, .cpu = -1 };
	struct perf_event_attr attr = variant->attr;
	size_t bytes = 2 * (size_t)getpagesize();
	const struct perf_event_mmap_page *ring;
	OP_SCOPED(op_drop_fd) int fd = -1;
	struct op_error err;
	uint64_t end_ns;
	bool fired = false;

	attr.sample_period = TRIAL_PERIOD;
	attr.sample_type = PERF_SAMPLE_IP;
	attr.exclude_kernel = attr.exclude_hv = 1;
	attr.exclude_user = attr.disabled = 0;
	fd = event_open(event->name, &attr, &self, &err);
	/* A refusal would hit the timer too, and is explained when the real counters are opened. */
	if (fd < 0)
		return err.code == OP_ERR_PERMISSION || err.code == OP_ERR_LIMIT ? FIRES : ABSENT;
	ring = broker_map_ring(fd, bytes);
	if (!ring)
		return FIRES;
	end_ns = op_clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_NS;
	while (!fired && op_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (int spin = 0; spin < 100000 && !fired; spin++)
			fired = __atomic_load_n(&ring->data_head, __ATOMIC_RELAXED);
	munmap((void *)ring, bytes);
	return fired ? FIRES : SILENT;
}

/*
 * On a hybrid CPU, whether a counter fires depends on the core that we happen to be on. Such a
 * machine is not virtual, so there it is enough that one opens.
 */
static enum trial try_event(const struct event *event)
{
	struct op_error err;

	if (event->n_variants == 1)
		return try_variant(event, &event->variants[0]);
	return event_probe(event, &err) || err.code != OP_ERR_UNSUPPORTED ? FIRES : ABSENT;
}

/* A hypervisor may offer precise samples, and deliver only the ordinary kind. */
static enum trial try_with_less_precision(struct event *event)
{
	enum trial trial = try_event(event);

	if (trial != SILENT || !event->variants[0].attr.precise_ip)
		return trial;
	for (size_t i = 0; i < event->n_variants; i++)
		event->variants[i].attr.precise_ip = 0;
	return try_event(event);
}

static bool replace_by_timer(struct event *event, struct event_catalog *catalog,
			     struct op_error *err)
{
	OP_SCOPED(op_drop_memory) struct event_list *timer = calloc(1, sizeof(*timer));

	if (!timer)
		return op_fail_memory(err);
	if (!event_list_add(timer, catalog, "TIMER", EVENT_SAMPLING, err))
		return false;
	*event = timer->events[0];
	event->is_default = true;
	return true;
}

static bool choose_events(struct event_list *list, const struct op_strings *specs,
			  struct event_catalog *catalog, const struct op_notices *notices,
			  struct op_error *err)
{
	for (size_t i = 0; i < OP_MAX(specs->count, 1); i++)
		if (!event_list_add(list, catalog, specs->count ? specs->items[i] : "default",
				    EVENT_SAMPLING, err))
			return false;
	for (size_t i = 0; i < list->n_events; i++) {
		enum trial trial = list->events[i].is_default
					   ? try_with_less_precision(&list->events[i])
					   : FIRES;

		if (trial == FIRES)
			continue;
		if (!replace_by_timer(&list->events[i], catalog, err))
			return false;
		op_inform(notices, "%s; sampling with the kernel timer",
			  trial == ABSENT ? "this machine has no hardware counters"
					  : "the cycle counter opens but never fires");
	}
	return true;
}

uint64_t plan_allowed_hz(uint64_t hz)
{
	int64_t allowed_hz = op_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);

	return allowed_hz > 0 ? OP_MIN(hz, (uint64_t)allowed_hz) : hz;
}

static uint64_t choose_frequency(uint64_t asked_hz, bool system_wide)
{
	long n_cpus = system_wide ? sysconf(_SC_NPROCESSORS_ONLN) : 1;
	uint64_t hz = PLAN_DEFAULT_HZ;

	if (asked_hz)
		return asked_hz;
	if (n_cpus > FULL_RATE_CPUS)
		hz = OP_MAX(hz * FULL_RATE_CPUS / (uint64_t)n_cpus, MIN_DEFAULT_HZ) | 1;
	return plan_allowed_hz(hz);
}

static bool is_slow(const struct plan *plan)
{
	for (size_t i = 0; i < plan->events.n_events; i++)
		if (plan->events.events[i].count)
			return false;
	return plan->frequency_hz <= MAX_SLOW_HZ && !plan->wall.is_wanted;
}

bool plan_make(struct plan *plan, const struct settings *settings, bool system_wide,
	       const struct op_notices *notices, struct op_error *err)
{
	struct event_catalog_options options = { .notices = notices,
						 .for_stacks = settings->depth };
	struct event_catalog *catalog;
	bool ok;

	plan->events.n_events = plan->events.n_ratios = 0;
	if (!event_catalog_create(&options, &catalog, err))
		return false;
	ok = choose_events(&plan->events, &settings->events, catalog, notices, err);
	plan->frequency_hz = choose_frequency(settings->frequency_hz, system_wide);
	plan->wall = (struct wall_plan){ .has_callers = settings->depth };
	ok = ok && (!settings->wall || switches_plan(plan, catalog, notices, err));
	event_catalog_destroy(catalog);
	if (ok)
		event_list_prune(&plan->events, notices);
	plan->is_slow = ok && system_wide && is_slow(plan);
	if (ok && event_list_confine(&plan->events) && !system_wide)
		op_inform(notices, "time in the kernel is left out; to include it, run as root or "
				   "\"sudo sysctl kernel.perf_event_paranoid=1\"");
	if (ok && plan_allowed_hz(plan->frequency_hz) < plan->frequency_hz)
		op_warn(notices,
			"the kernel allows only %" PRIu64 " samples a second; to get %" PRIu64
			", run \"sudo sysctl kernel.perf_event_max_sample_rate=100000\"",
			plan_allowed_hz(plan->frequency_hz), plan->frequency_hz);
	return ok;
}
