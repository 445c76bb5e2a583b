// SPDX-License-Identifier: GPL-2.0-or-later
/* What this machine and this user's rights allow. Each call looks afresh. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libutil/error.h"

#define MACHINE_NAME_BYTES 128

struct machine {
	char cpu_name[MACHINE_NAME_BYTES];
	bool has_core_pmu;
	bool is_virtual;
	int paranoid; /* kernel.perf_event_paranoid. */
	uint64_t max_sample_rate_hz;
	bool is_privileged; /* CAP_PERFMON or CAP_SYS_ADMIN, in the first user namespace. */
	bool is_filtered;   /* By seccomp. */
};

void machine_inspect(struct machine *ret);

/* Why there are no hardware counters, and how to get them. */
const char *machine_explain_no_pmu(const struct machine *machine);
