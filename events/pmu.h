// SPDX-License-Identifier: GPL-2.0-or-later
/* The PMUs that the kernel describes under /sys/bus/event_source/devices. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "libutil/arena.h"
#include "libutil/cpus.h"

struct pmu {
	const char *name;
	const char *dir;
	uint32_t type;	      /* For perf_event_attr. */
	bool is_core;	      /* It is a CPU's own, so generic and raw events go to it. */
	unsigned max_precise; /* The highest precise_ip that it offers. */
	bool has_cpus;
	struct op_cpus cpus; /* A core PMU's CPUs, or those through which another is read. */
};

/* A zeroed set is empty. */
struct pmu_set {
	struct op_arena arena;
	struct pmu *items; /* Sorted by name. */
	size_t count;
	size_t n_cores; /* More than one on a hybrid CPU. */
};

/* Fills an empty set from the tree at @sysfs. It stays empty if there is no such tree. */
OP_MUST_USE bool pmu_set_load(struct pmu_set *set, const char *sysfs, struct op_error *err);
/* Leaves the set empty. Suits OP_SCOPED. */
void pmu_set_release(struct pmu_set *set);

/* The start of the file @name in the PMU's @folder, which may be ".". */
OP_MUST_USE bool pmu_read(const struct pmu *pmu, const char *folder, const char *name, char *out,
			  size_t capacity);
