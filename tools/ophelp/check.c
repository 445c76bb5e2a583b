// SPDX-License-Identifier: GPL-2.0-or-later
/* What profiling is possible here, and how to get more. Each answer comes from trying it. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/ophelp/ophelp.h"

#define LABEL "%-18s"
/* Collectors sample just under this rate unless they are told otherwise. */
#define USUAL_RATE_HZ 1000

/* An error without the "cannot count NAME: " at its start. */
static const char *cause_of(const struct op_error *err)
{
	const char *colon = strstr(err->text, ": ");

	return colon ? colon + 2 : err->text;
}

static bool try_timer(pid_t pid, bool in_kernel, struct op_error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.disabled = 1,
					.exclude_kernel = !in_kernel };
	struct event_target target = { .pid = pid, .cpu = -1 };
	struct op_cpus online;
	int fd;

	if (pid < 0 && !op_cpus_online(&online, err))
		return false;
	if (pid < 0)
		target.cpu = op_cpus_next(&online, -1);
	fd = event_open("TIMER", &attr, &target, err);
	return fd >= 0 && !close(fd);
}

static bool print_access(const char *label, pid_t pid, bool in_kernel)
{
	struct op_error err;
	bool works = try_timer(pid, in_kernel, &err);

	printf(LABEL "%s%s\n", label, works ? "yes" : "no; ", works ? "" : cause_of(&err));
	return works;
}

static bool print_counters(struct ophelp *ophelp, struct op_error *err)
{
	const struct event *cycles = ophelp->scratch->events;
	struct op_error why;

	if (!ophelp_resolve(ophelp, "cycles", EVENT_SAMPLING, err))
		return false;
	printf(LABEL, "Hardware events:");
	if (!ophelp->machine.has_core_pmu) {
		printf("no; %s\n", machine_explain_no_pmu(&ophelp->machine));
		return true;
	}
	if (!event_probe(cycles, &why)) {
		printf("no; %s\n", cause_of(&why));
		return true;
	}
	printf("yes");
	if (cycles->n_variants > 1)
		printf(", on %zu kinds of core", cycles->n_variants);
	if (cycles->variants[0].attr.precise_ip)
		printf(", with precise sampling");
	if (!ophelp->model.name)
		printf("; without the vendor's names, since %s", ophelp->model.description);
	printf("\n");
	return true;
}

/* The first few may be per-CPU offsets, which are small even when addresses are shown. */
static bool kernel_symbols_are_visible(void)
{
	OP_SCOPED(op_drop_file) FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];

	while (file && fgets(line, sizeof(line), file))
		if (strstr(line, " T "))
			return strtoull(line, NULL, 16);
	return false;
}

static void print_kernel_symbols(const struct machine *machine)
{
	int64_t restriction = op_read_number("/proc/sys/kernel/kptr_restrict", 0);

	printf(LABEL, "Kernel symbols:");
	if (kernel_symbols_are_visible())
		printf("yes\n");
	else if (restriction > (machine->is_privileged ? 1 : 0))
		printf("no; kernel.kptr_restrict is %" PRId64 "; allow them with \"sudo sysctl "
		       "kernel.kptr_restrict=%d\"\n",
		       restriction, machine->is_privileged);
	else
		printf("no; /proc/kallsyms shows no addresses; run as root, or with "
		       "kernel.perf_event_paranoid at 1 or less\n");
}

static void print_tracepoints(struct ophelp *ophelp)
{
	OP_SCOPED(event_listing_release) struct event_listing listing = { 0 };
	struct op_error err;

	if (event_listing_add(&listing, ophelp->catalog, EVENT_FROM_TRACEPOINTS, &err))
		printf(LABEL "yes, %zu\n", "Tracepoints:", listing.count);
	else
		printf(LABEL "no; %s\n", "Tracepoints:", err.text);
}

bool ophelp_check(struct ophelp *ophelp, struct op_error *err)
{
	const struct machine *machine = &ophelp->machine;

	printf(LABEL "%s%s\n", "CPU:", ophelp_cpu_name(ophelp),
	       machine->is_virtual ? ", in a virtual machine" : "");
	if (!print_access("Own programs:", 0, false))
		return op_fail(err, OP_ERR_PERMISSION, "you can profile nothing here");
	print_access("Kernel mode:", 0, true);
	print_access("Whole system:", -1, true);
	print_kernel_symbols(machine);
	print_tracepoints(ophelp);
	if (!print_counters(ophelp, err) || !ophelp_resolve_default(ophelp, err))
		return false;
	printf(LABEL "%s (%s)\n", "Default event:", ophelp->scratch->events->name,
	       ophelp->scratch->events->description);
	printf(LABEL "up to %" PRIu64 " a second on each CPU%s\n",
	       "Samples:", machine->max_sample_rate_hz,
	       machine->max_sample_rate_hz < USUAL_RATE_HZ
		       ? "; raise that with \"sudo sysctl kernel.perf_event_max_sample_rate=100000\""
		       : "");
	return true;
}
