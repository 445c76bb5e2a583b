// SPDX-License-Identifier: GPL-2.0-or-later
/* perf_event_open(2), and what its terse refusals mean. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "broker/broker.h"
#include "events/event.h"
#include "events/machine.h"
#include "libutil/file.h"

#define GENERIC_EVENT_MASK 0xffffffffULL

static int try_open(struct perf_event_attr *attr, const struct event_target *target)
{
	attr->size = sizeof(*attr);
	return broker_open_counter(attr, target->pid, target->cpu, target->is_cgroup);
}

static bool can_open(struct perf_event_attr attr, const struct event_target *target)
{
	int fd;

	attr.disabled = 1;
	fd = try_open(&attr, target);
	return fd >= 0 && !close(fd);
}

static bool can_count_self(bool in_kernel)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_TASK_CLOCK,
					.exclude_kernel = !in_kernel };

	return can_open(attr, &(struct event_target){ .pid = 0, .cpu = -1 });
}

static bool is_generic_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* PMUs disagree on which errno means "not like that". */
static bool is_objection(int code)
{
	return code == EINVAL || code == EOPNOTSUPP || code == ENOENT || code == ENXIO;
}

static int open_lowering_precision(struct perf_event_attr *attr, const struct event_target *target)
{
	int fd;

	while ((fd = try_open(attr, target)) < 0 && is_objection(errno) && attr->precise_ip)
		attr->precise_ip--;
	return fd;
}

/* Tries the changes that leave the meaning of a count alone. Keeps the first errno. */
static int open_giving_way(struct perf_event_attr *attr, const struct event_target *target)
{
	int fd = open_lowering_precision(attr, target), first = errno;

	if (fd >= 0 || !is_objection(first) || attr->type == PERF_TYPE_SOFTWARE)
		return fd;
	/* Before Linux 6.6, ARM finds the kind of core from the CPU and refuses to be told. */
	if (is_generic_hardware(attr) && attr->config > GENERIC_EVENT_MASK && target->cpu >= 0) {
		attr->config &= GENERIC_EVENT_MASK;
		fd = try_open(attr, target);
	}
	/* Apple's cannot count in guests. */
	if (fd < 0 && errno == EOPNOTSUPP && !attr->exclude_guest) {
		attr->exclude_guest = 1;
		fd = try_open(attr, target);
	}
	errno = first;
	return fd;
}

struct refusal {
	int code;
	const struct perf_event_attr *attr;
	const struct event_target *target;
	struct machine machine;
};

static bool is_per_cpu(const struct event_target *target)
{
	return target->pid == -1 || target->is_cgroup;
}

static void explain_permission(const struct refusal *refusal, struct op_error *err)
{
	const struct machine *machine = &refusal->machine;
	bool per_cpu = is_per_cpu(refusal->target);
	int needed = per_cpu ? 0 : refusal->attr->exclude_kernel ? 2 : 1;
	bool can_count = can_count_self(false);

	if (!can_count && machine->is_filtered && refusal->code != EACCES)
		op_error_set(
			err, OP_ERR_PERMISSION,
			"permission denied: a seccomp filter blocks perf_event_open, as "
			"containers do by default; start the container with --cap-add PERFMON, "
			"or profile it from the host");
	else if (!machine->is_privileged && machine->paranoid > needed)
		op_error_set(
			err, OP_ERR_PERMISSION,
			"permission denied: kernel.perf_event_paranoid is %d, which %s; run as "
			"root, or allow it with \"sudo sysctl kernel.perf_event_paranoid=%d\"",
			machine->paranoid,
			!can_count ? "forbids all profiling by ordinary users"
			: per_cpu  ? "limits ordinary users to their own processes"
				   : "limits ordinary users to user mode",
			needed);
	else if (!machine->is_privileged && can_count && !per_cpu && refusal->target->pid > 0 &&
		 can_open(*refusal->attr, &(struct event_target){ .cpu = refusal->target->cpu }))
		op_error_set(err, OP_ERR_PERMISSION,
			     "permission denied: task %d is another user's, or is set-user-ID or "
			     "otherwise closed to debuggers; run as root",
			     refusal->target->pid);
	else if (!machine->is_privileged)
		op_error_set(err, OP_ERR_PERMISSION,
			     "permission denied: it needs the capability CAP_PERFMON; run as root");
	else
		op_error_set(err, OP_ERR_PERMISSION,
			     "permission denied even to root: the kernel protects this event, or a "
			     "security module or lockdown forbids it; see dmesg and the audit log");
}

static void explain_descriptors(const struct refusal *refusal, struct op_error *err)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (refusal->code == ENFILE)
		op_error_set(err, OP_ERR_LIMIT,
			     "the system is out of file descriptors; raise the sysctl fs.file-max");
	else
		op_error_set(
			err, OP_ERR_LIMIT,
			"each event takes a file descriptor per CPU or thread, and the limit of "
			"%ju is used up; raise it with \"ulimit -n %ju\"",
			(uintmax_t)limit.rlim_cur, (uintmax_t)limit.rlim_cur * 8);
}

static bool is_offline(int cpu)
{
	struct op_error ignored;
	struct op_cpus online;

	return cpu >= 0 && op_cpus_online(&online, &ignored) &&
	       !op_cpus_contain(&online, (unsigned)cpu);
}

/* Finds what the PMU objects to by leaving things out. NULL if it is the event itself. */
static const char *find_objection(const struct refusal *refusal)
{
	struct perf_event_attr plain = { .type = refusal->attr->type,
					 .config = refusal->attr->config,
					 .config1 = refusal->attr->config1,
					 .config2 = refusal->attr->config2,
					 .exclude_kernel = refusal->attr->exclude_kernel,
					 .exclude_user = refusal->attr->exclude_user,
					 .exclude_hv = refusal->attr->exclude_hv };
	struct event_target whole_cpu = { .pid = -1, .cpu = OP_MAX(refusal->target->cpu, 0) };

	if (can_open(plain, refusal->target)) {
		plain.freq = refusal->attr->freq;
		plain.sample_period = refusal->attr->sample_period;
		if (can_open(plain, refusal->target))
			return "the kernel lacks a feature that was asked for with it; it may be too old";
		plain.freq = 0;
		plain.sample_period = 1 << 24;
		if (can_open(plain, refusal->target))
			return "its PMU does not take that count or rate; try a larger count";
		return "its PMU can count it, but cannot interrupt to take samples; use ocount";
	}
	plain.exclude_kernel = plain.exclude_user = plain.exclude_hv = 0;
	if (can_open(plain, refusal->target))
		return "its PMU cannot tell the kernel from user mode; leave out the modes";
	if (!is_per_cpu(refusal->target) && can_open(plain, &whole_cpu))
		return "its PMU counts for the whole machine, not for a process; use "
		       "\"ocount --system-wide\"";
	return NULL;
}

static void explain_unsupported(const struct refusal *refusal, struct op_error *err)
{
	const struct machine *machine = &refusal->machine;
	uint32_t type = refusal->attr->type;
	const char *objection = find_objection(refusal);

	if (objection)
		op_error_set(err, OP_ERR_UNSUPPORTED, "%s", objection);
	else if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT)
		op_error_set(err, OP_ERR_UNSUPPORTED, "this kernel does not support it");
	else if (!machine->has_core_pmu && type < PERF_TYPE_MAX)
		op_error_set(err, OP_ERR_UNSUPPORTED, "%s", machine_explain_no_pmu(machine));
	else if (type >= PERF_TYPE_MAX && !machine->is_privileged && refusal->attr->exclude_kernel)
		op_error_set(err, OP_ERR_UNSUPPORTED,
			     "its PMU does not support it, or not in user mode alone, which is all "
			     "that kernel.perf_event_paranoid allows; try as root");
	else
		op_error_set(err, OP_ERR_UNSUPPORTED, "this CPU does not support it%s",
			     machine->is_virtual ? ", or the hypervisor does not pass it on" : "");
	if (!objection)
		op_error_advise(err, "ophelp lists the events that work here");
}

static void explain(const struct refusal *refusal, struct op_error *err)
{
	const struct perf_event_attr *attr = refusal->attr;
	uint64_t max_rate_hz = refusal->machine.max_sample_rate_hz;
	int code = refusal->code;
	char meaning[128];

	if (code == ENOSYS && !refusal->machine.is_filtered)
		op_error_set(err, OP_ERR_UNSUPPORTED,
			     "this kernel, emulator or sandbox has no perf_event_open; profiling "
			     "needs a kernel built with CONFIG_PERF_EVENTS");
	else if (code == EACCES || code == EPERM || code == ENOSYS)
		explain_permission(refusal, err);
	else if (code == EMFILE || code == ENFILE)
		explain_descriptors(refusal, err);
	else if ((code == ENODEV || code == EINVAL) && is_offline(refusal->target->cpu))
		op_error_set(err, OP_ERR_NOT_FOUND, "CPU %d is offline", refusal->target->cpu);
	else if (code == EINVAL && attr->freq && max_rate_hz && attr->sample_freq > max_rate_hz)
		op_error_set(err, OP_ERR_LIMIT,
			     "kernel.perf_event_max_sample_rate allows %" PRIu64
			     " samples a second; "
			     "ask for fewer, or run \"sudo sysctl "
			     "kernel.perf_event_max_sample_rate=%" PRIu64 "\"",
			     max_rate_hz, (uint64_t)attr->sample_freq);
	else if (code == EOVERFLOW)
		op_error_set(err, OP_ERR_LIMIT,
			     "the stack depth is above the sysctl kernel.perf_event_max_stack");
	else if (code == EBUSY)
		op_error_set(err, OP_ERR_UNSUPPORTED, "another program has the PMU to itself");
	else if (is_objection(code) || code == ENODEV || code == E2BIG)
		explain_unsupported(refusal, err);
	else
		op_error_set(err, OP_ERR_OS, "%s", strerror_r(code, meaning, sizeof(meaning)));
}

int event_open(const char *name, struct perf_event_attr *attr, const struct event_target *target,
	       struct op_error *err)
{
	struct perf_event_attr tried = *attr;
	int fd = open_giving_way(&tried, target);
	struct refusal refusal = { .code = errno, .attr = attr, .target = target };

	if (fd >= 0) {
		*attr = tried;
		return fd;
	}
	if (refusal.code == ESRCH) {
		op_error_set(err, OP_ERR_NOT_FOUND, "there is no task %d", target->pid);
	} else {
		machine_inspect(&refusal.machine);
		explain(&refusal, err);
	}
	op_error_prefix(err, "cannot count %s", name);
	errno = err->os_errno = refusal.code;
	return -1;
}

bool event_list_confine(struct event_list *list)
{
	if (can_count_self(true) || !can_count_self(false))
		return false;
	for (size_t i = 0; i < list->n_events; i++) {
		for (size_t j = 0; j < list->events[i].n_variants; j++) {
			struct perf_event_attr *attr = &list->events[i].variants[j].attr;

			if (!attr->exclude_user)
				attr->exclude_kernel = attr->exclude_hv = 1;
		}
	}
	return true;
}

static bool probe_variant(const struct event *event, const struct event_variant *variant,
			  struct op_error *err)
{
	struct event_target target = { .pid = 0, .cpu = -1 };
	struct perf_event_attr attr = variant->attr;
	int fd;

	if (!variant->on_all_cpus)
		target.cpu = op_cpus_next(&variant->cpus, -1);
	if (event->kind == EVENT_DEVICE)
		target = (struct event_target){ .pid = -1, .cpu = OP_MAX(target.cpu, 0) };
	else if (!attr.exclude_user && !can_count_self(true))
		attr.exclude_kernel = attr.exclude_hv = 1;
	attr.disabled = 1;
	fd = event_open(event->name, &attr, &target, err);
	if (fd >= 0)
		close(fd);
	return fd >= 0 || err->code == OP_ERR_NOT_FOUND;
}

bool event_probe(const struct event *event, struct op_error *err)
{
	for (size_t i = 0; i < event->n_variants; i++)
		if (probe_variant(event, &event->variants[i], err))
			return true;
	return false;
}

static void prune(struct event *event, const struct op_notices *notices)
{
	struct op_error err;
	size_t kept = 0;

	for (size_t i = 0; i < event->n_variants; i++)
		if (probe_variant(event, &event->variants[i], &err) ||
		    err.code != OP_ERR_UNSUPPORTED)
			event->variants[kept++] = event->variants[i];
	if (!kept || kept == event->n_variants)
		return;
	op_warn(notices,
		"%s works on only %zu of %zu kinds of core, and is not counted on the rest",
		event->name, kept, event->n_variants);
	event->n_variants = kept;
}

void event_list_prune(struct event_list *list, const struct op_notices *notices)
{
	for (size_t i = 0; i < list->n_events; i++)
		if (list->events[i].n_variants > 1)
			prune(&list->events[i], notices);
}
