// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/counting.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

#define MAX_ATTACH_ATTEMPTS 8

/* As the kernel returns it. */
struct raw_reading {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct part {
	int fd;
	struct raw_reading last;
};

/* One event at one site. A thread has a part for each kind of core, or for each CPU. */
struct counter {
	struct part *parts;
	size_t n_parts;
	struct counting_reading increase;
};

struct id_set {
	int *items;
	size_t count;
	size_t capacity;
};

struct counting {
	const struct event_list *events;
	const struct op_notices *notices;
	enum counting_scope scope;
	struct id_set sites;
	struct counter *counters; /* By site, then by event. */
};

static void id_set_release(struct id_set *set)
{
	free(set->items);
	*set = (struct id_set){ 0 };
}

static bool id_set_add(struct id_set *set, int id, struct op_error *err)
{
	if (!op_reserve(set->items, set->capacity, set->count + 1))
		return op_fail_memory(err);
	set->items[set->count++] = id;
	return true;
}

static int compare_ids(const void *a, const void *b)
{
	return OP_COMPARE(*(const int *)a, *(const int *)b);
}

static bool add_threads(struct id_set *set, int pid, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings names = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	if (!op_list_dir(AT_FDCWD, path, &names, err))
		return err->os_errno == ENOENT &&
		       op_fail(err, OP_ERR_NOT_FOUND, "there is no process %d", pid);
	for (size_t i = 0; i < names.count; i++)
		if (!id_set_add(set, (int)strtol(names.items[i], NULL, 10), err))
			return false;
	return true;
}

/* Sorted, and without repeats. */
static bool find_sites(enum counting_scope scope, const int *ids, size_t n_ids, struct id_set *ret,
		       struct op_error *err)
{
	size_t kept = 0;

	ret->count = 0;
	for (size_t i = 0; i < n_ids; i++)
		if (!(scope == COUNTING_PROCESSES ? add_threads : id_set_add)(ret, ids[i], err))
			return false;
	op_sort(ret->items, ret->count, sizeof(*ret->items), compare_ids);
	for (size_t i = 0; i < ret->count; i++)
		if (!kept || ret->items[kept - 1] != ret->items[i])
			ret->items[kept++] = ret->items[i];
	ret->count = kept;
	return true;
}

static size_t n_counters(const struct counting *counting)
{
	return counting->counters ? counting->sites.count * counting->events->n_events : 0;
}

static void close_counters(struct counting *counting)
{
	for (size_t i = 0; i < n_counters(counting); i++) {
		for (size_t j = 0; j < counting->counters[i].n_parts; j++)
			close(counting->counters[i].parts[j].fd);
		free(counting->counters[i].parts);
	}
	free(op_take(counting->counters));
}

static bool open_part(enum counting_scope scope, const char *name, struct perf_event_attr attr,
		      struct event_target target, struct counter *counter, struct op_error *err)
{
	struct part *parts = reallocarray(counter->parts, counter->n_parts + 1, sizeof(*parts));

	if (!parts)
		return op_fail_memory(err);
	counter->parts = parts;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.disabled = 1;
	attr.enable_on_exec = scope == COUNTING_COMMAND;
	attr.inherit = scope == COUNTING_COMMAND || scope == COUNTING_PROCESSES;
	parts[counter->n_parts] = (struct part){ .fd = event_open(name, &attr, &target, err) };
	/* A thread of a process may end while we attach. */
	if (parts[counter->n_parts].fd < 0)
		return scope == COUNTING_PROCESSES && err->code == OP_ERR_NOT_FOUND;
	counter->n_parts++;
	return true;
}

static bool follow_task(enum counting_scope scope, const struct event *event,
			const struct event_variant *variant, pid_t tid, struct counter *counter,
			struct op_error *err)
{
	struct event_target target = { .pid = tid, .cpu = -1 };

	if (open_part(scope, event->name, variant->attr, target, counter, err))
		return true;
	if (err->code != OP_ERR_UNSUPPORTED || event->kind != EVENT_HARDWARE ||
	    variant->on_all_cpus)
		return false;
	/* Before Linux 6.6, only a CPU's number tells ARM which kind of core is meant. */
	while ((target.cpu = op_cpus_next(&variant->cpus, target.cpu)) >= 0)
		if (!open_part(scope, event->name, variant->attr, target, counter, err))
			return false;
	return true;
}

static bool open_counter(const struct counting *counting, const struct event *event, int site,
			 struct counter *counter, struct op_error *err)
{
	if (counting->scope == COUNTING_CPUS) {
		const struct event_variant *variant = event_variant_for(event, (unsigned)site);
		struct event_target target = { .pid = -1, .cpu = site };

		return !variant ||
		       open_part(counting->scope, event->name, variant->attr, target, counter, err);
	}
	for (size_t i = 0; i < event->n_variants; i++)
		if (!follow_task(counting->scope, event, &event->variants[i], site, counter, err))
			return false;
	return true;
}

static bool open_counters(struct counting *counting, struct op_error *err)
{
	const struct event_list *events = counting->events;

	counting->counters =
		calloc(counting->sites.count * events->n_events + 1, sizeof(*counting->counters));
	if (!counting->counters)
		return op_fail_memory(err);
	for (size_t i = 0; i < events->n_events; i++) {
		bool is_open = false;

		for (size_t site = 0; site < counting->sites.count; site++) {
			struct counter *counter = &counting->counters[site * events->n_events + i];

			if (!open_counter(counting, &events->events[i], counting->sites.items[site],
					  counter, err))
				return false;
			is_open |= counter->n_parts;
		}
		if (!is_open)
			return op_fail(err, OP_ERR_NOT_FOUND, "cannot count %s: %s",
				       events->events[i].name,
				       counting->scope == COUNTING_CPUS
					       ? "its PMU is on none of these CPUs"
					       : "the processes have ended");
	}
	return true;
}

static bool has_newcomer(const struct id_set *now, const struct id_set *before)
{
	for (size_t i = 0; i < now->count; i++)
		if (!bsearch(&now->items[i], before->items, before->count, sizeof(int),
			     compare_ids))
			return true;
	return false;
}

/*
 * A thread that starts while we attach may or may not have inherited counters, and nothing tells
 * which. So start again until none does.
 */
static bool attach(struct counting *counting, const int *ids, size_t n_ids, struct op_error *err)
{
	OP_SCOPED(id_set_release) struct id_set now = { 0 };

	for (unsigned attempt = 0; attempt < MAX_ATTACH_ATTEMPTS; attempt++) {
		close_counters(counting);
		if (!find_sites(counting->scope, ids, n_ids, &counting->sites, err) ||
		    !open_counters(counting, err))
			return false;
		if (!find_sites(counting->scope, ids, n_ids, &now, err))
			return err->code == OP_ERR_NOT_FOUND;
		if (!has_newcomer(&now, &counting->sites))
			return true;
	}
	op_warn(counting->notices, "threads kept starting during the attach; a few may be missed");
	return true;
}

static bool enable(const struct counting *counting, struct op_error *err)
{
	for (size_t i = 0; i < n_counters(counting); i++)
		for (size_t j = 0; j < counting->counters[i].n_parts; j++)
			if (ioctl(counting->counters[i].parts[j].fd, PERF_EVENT_IOC_ENABLE, 0))
				return op_fail_os(err, "cannot start a counter");
	return true;
}

bool counting_start(const struct event_list *events, enum counting_scope scope, const int *ids,
		    size_t n_ids, const struct op_notices *notices, struct counting **ret,
		    struct op_error *err)
{
	struct counting *counting = calloc(1, sizeof(*counting));

	if (!counting)
		return op_fail_memory(err);
	*counting = (struct counting){ .events = events, .notices = notices, .scope = scope };
	if (!attach(counting, ids, n_ids, err) ||
	    (scope != COUNTING_COMMAND && !enable(counting, err))) {
		counting_destroy(counting);
		return false;
	}
	*ret = counting;
	return true;
}

void counting_destroy(struct counting *counting)
{
	if (!counting)
		return;
	close_counters(counting);
	id_set_release(&counting->sites);
	free(counting);
}

size_t counting_n_sites(const struct counting *counting)
{
	return counting->sites.count;
}

int counting_site_id(const struct counting *counting, size_t site)
{
	return counting->sites.items[site];
}

/* A thread's parts are all enabled throughout, and each runs while the thread is on its CPUs. */
static bool update_counter(struct counter *counter, struct op_error *err)
{
	struct counting_reading sum = { 0 };

	for (size_t i = 0; i < counter->n_parts; i++) {
		struct raw_reading now, *last = &counter->parts[i].last;

		if (read(counter->parts[i].fd, &now, sizeof(now)) != sizeof(now))
			return op_fail_os(err, "cannot read a counter");
		sum.count += now.value - last->value;
		sum.running_ns += now.running_ns - last->running_ns;
		sum.enabled_ns = OP_MAX(sum.enabled_ns, now.enabled_ns - last->enabled_ns);
		*last = now;
	}
	sum.running_ns = OP_MIN(sum.running_ns, sum.enabled_ns);
	if (sum.running_ns && sum.running_ns < sum.enabled_ns)
		sum.count = (uint64_t)OP_MIN((double)sum.count * (double)sum.enabled_ns /
						     (double)sum.running_ns,
					     0x1p63);
	counter->increase = sum;
	return true;
}

bool counting_update(struct counting *counting, struct op_error *err)
{
	for (size_t i = 0; i < n_counters(counting); i++)
		if (!update_counter(&counting->counters[i], err))
			return false;
	return true;
}

struct counting_reading counting_at(const struct counting *counting, size_t site, size_t event)
{
	return counting->counters[site * counting->events->n_events + event].increase;
}

struct counting_reading counting_total(const struct counting *counting, size_t event)
{
	struct counting_reading total = { 0 };

	for (size_t site = 0; site < counting->sites.count; site++) {
		struct counting_reading reading = counting_at(counting, site, event);

		total.count += reading.count;
		total.enabled_ns += reading.enabled_ns;
		total.running_ns += reading.running_ns;
	}
	return total;
}
