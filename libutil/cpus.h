// SPDX-License-Identifier: LGPL-2.1-or-later
/* Sets of CPUs. A zeroed set is empty. */
#pragma once

#include <stdint.h>

#include "libutil/error.h"

#define OP_MAX_CPUS 8192

struct op_cpus {
	uint64_t bits[OP_MAX_CPUS / 64];
};

static inline bool op_cpus_contain(const struct op_cpus *cpus, unsigned cpu)
{
	return cpu < OP_MAX_CPUS && (cpus->bits[cpu / 64] >> (cpu % 64) & 1);
}

static inline void op_cpus_remove(struct op_cpus *cpus, unsigned cpu)
{
	cpus->bits[cpu / 64] &= ~(1ULL << (cpu % 64));
}

unsigned op_cpus_count(const struct op_cpus *cpus);
/* The lowest member above @cpu, or -1. Start from -1. */
int op_cpus_next(const struct op_cpus *cpus, int cpu);

/* Reads a list such as "0,2-5". */
OP_MUST_USE bool op_cpus_parse(const char *text, struct op_cpus *ret, struct op_error *err);
/* Reads such a list from a file. */
OP_MUST_USE bool op_cpus_read(const char *path, struct op_cpus *ret, struct op_error *err);
OP_MUST_USE bool op_cpus_online(struct op_cpus *ret, struct op_error *err);
