// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the kernel's ring records. Results point into the record, which is aligned to 8 bytes. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "libimage/unwind.h"

#define RECORD_SAMPLE_BASICS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define RECORD_SAMPLE_USER_STATE (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
/* What follows each record of the side band: processes, mappings and the like. */
#define RECORD_SIDEBAND_TYPE PERF_SAMPLE_TIME
#define RECORD_SWITCH_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct sample {
	unsigned mode; /* PERF_RECORD_MISC_USER and so on. */
	uint64_t ip;
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	uint64_t counter_id;
	uint64_t period;
	uint64_t cgroup_id;
	const uint64_t *kernel_chain; /* [0] is the pc. */
	size_t kernel_chain_len;
	struct unwind_input user; /* Empty if the thread has no user side. */
};

static inline bool record_is_switch(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

/* The time of a sample or a switch, without reading the rest; otherwise 0. */
static inline uint64_t record_time(const struct perf_event_header *record)
{
	const uint64_t *words = (const uint64_t *)record;
	const size_t n_words = record->size / sizeof(*words);

	if (record->type == PERF_RECORD_SAMPLE)
		return n_words > 3 ? words[3] : 0;
	return record_is_switch(record) ? words[n_words - 1] : 0;
}

/* The process of a sample whose time is not 0. */
static inline uint32_t record_sample_pid(const struct perf_event_header *record)
{
	return ((const uint32_t *)(record + 1))[2];
}

/*
 * @type has the basics, and any of the user state, PERF_SAMPLE_CALLCHAIN, _ID, _PERIOD and _CGROUP.
 */
OP_MUST_USE bool record_read_sample(const struct perf_event_header *record, uint64_t type,
				    struct sample *ret);

/* A thread leaves a CPU, or gets one. */
struct task_switch {
	uint32_t pid, tid;
	uint64_t time_ns;
	bool is_out, is_preempted;
};

OP_MUST_USE bool record_read_switch(const struct perf_event_header *record,
				    struct task_switch *ret);
/*
 * The 32-bit field at @offset of a tracepoint's sample, which has the basics and its raw data; or
 * 0.
 */
uint32_t record_tracepoint_field(const struct perf_event_header *record, size_t offset);

/* The number that a PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES gives. */
uint64_t record_lost_count(const struct perf_event_header *record);

/* An executable mapping, from a record or from /proc. */
struct mapping_report {
	uint32_t pid;
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	uint64_t inode;
	uint64_t inode_generation; /* 0 if unknown. */
	const char *path;
};

/* A record of the side band. Which members are set depends on the type. */
struct sideband {
	uint32_t type;
	uint64_t time_ns;
	uint32_t pid, tid, parent_pid, parent_tid;
	bool is_exec;	 /* PERF_RECORD_COMM. */
	bool is_removal; /* PERF_RECORD_KSYMBOL. */
	const char *name;
	uint64_t cgroup_id;
	struct mapping_report mapping; /* Of a kernel symbol, only the start and the end. */
};

OP_MUST_USE bool record_read_sideband(const struct perf_event_header *record, struct sideband *ret);
