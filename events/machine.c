// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/machine.h"

#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "broker/broker.h"
#include "events/pmu.h"
#include "libutil/account.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

/* The value in a "key : value" line of /proc/cpuinfo, or NULL. */
static const char *value_of(char *line, const char *key)
{
	const char *rest = op_after_prefix(line, key);

	if (!rest)
		return NULL;
	rest += strspn(rest, " \t");
	return *rest == ':' ? rest + 1 + strspn(rest + 1, " \t") : NULL;
}

static void read_cpuinfo(struct machine *machine)
{
	char text[8192];
	struct op_lines lines = { .at = text };
	struct utsname system;
	const char *value;

	if (!uname(&system))
		op_copy_text(machine->cpu_name, sizeof(machine->cpu_name), system.machine);
	if (!op_read_line(AT_FDCWD, "/proc/cpuinfo", text, sizeof(text)))
		return;
	for (char *line; (line = op_lines_next(&lines));) {
		if ((value = value_of(line, "model name")) || (value = value_of(line, "cpu")))
			op_copy_text(machine->cpu_name, sizeof(machine->cpu_name), value);
		if ((value = value_of(line, "flags"))) {
			machine->is_virtual = strstr(value, " hypervisor");
			return;
		}
	}
}

/* Only x86 has a flag for it. Elsewhere the firmware's description gives a guest away. */
static bool firmware_is_virtual(void)
{
	static const char *const paths[] = {
		"/sys/hypervisor/type",
		"/sys/firmware/devicetree/base/compatible",
		"/sys/class/dmi/id/sys_vendor",
		"/sys/class/dmi/id/product_name",
	};
	static const char *const signs[] = {
		"xen", "dummy-virt", "qemu", "kvm", "vmware", "virtual", "parallels",
	};
	char text[256];

	for (size_t i = 0; i < OP_COUNT(paths); i++) {
		if (!op_read_line(AT_FDCWD, paths[i], text, sizeof(text)))
			continue;
		for (size_t j = 0; j < OP_COUNT(signs); j++)
			if (strcasestr(text, signs[j]))
				return true;
	}
	return false;
}

static bool is_privileged(void)
{
	char map[128];

	/* The root of a user namespace has every capability, and none of them counts. */
	if (op_read_line(AT_FDCWD, "/proc/self/uid_map", map, sizeof(map)) &&
	    !strstr(map, " 4294967295"))
		return false;
	return op_capabilities(broker_pid()) &
	       (OP_CAPABILITY(CAP_SYS_ADMIN) | OP_CAPABILITY(CAP_PERFMON));
}

void machine_inspect(struct machine *ret)
{
	OP_SCOPED(pmu_set_release) struct pmu_set pmus = { 0 };
	struct op_error ignored;

	*ret = (struct machine){
		.has_core_pmu = pmu_set_load(&pmus, "/sys", &ignored) && pmus.n_cores,
		.paranoid = (int)op_read_number(PARANOID_PATH, 2),
		.max_sample_rate_hz =
			(uint64_t)op_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0),
		.is_privileged = is_privileged(),
		.is_filtered = prctl(PR_GET_SECCOMP) > 0,
	};
	read_cpuinfo(ret);
	ret->is_virtual = ret->is_virtual || firmware_is_virtual();
}

const char *machine_explain_no_pmu(const struct machine *machine)
{
	if (machine->is_virtual)
		return "the hypervisor gives this virtual machine no hardware counters; turn on its "
		       "virtual PMU (in QEMU, -cpu host,pmu=on) or choose an instance type with one";
	return "the kernel has no driver for this CPU's counters; a newer kernel may have one, and "
	       "\"dmesg | grep -i 'perf\\|pmu'\" shows what this one found";
}
