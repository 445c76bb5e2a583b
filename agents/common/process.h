// SPDX-License-Identifier: LGPL-2.1-or-later
/* Private to agents/common: the state of one process. */
#pragma once

#include <signal.h>

#include "agents/common/agent.h"

#define HEAP_N_CLASSES 44

/* The kernel zeroes this in the child of a fork, so no lock is held there and no list is torn. */
struct agent_process {
	uint64_t epoch;
	uint64_t serial;
	char gap[48]; /* Every thread reads the epoch all the time: keep writes off its line. */

	uint32_t lock;
	sigset_t saved_signals;
	int saved_errno, saved_cancel_state;
	bool is_roomy;

	uint32_t heap_lock;
	void *free_blocks[HEAP_N_CLASSES];
	char *spare;
	size_t spare_bytes;

	struct odb_writer *writer;
	uint64_t segment_serial;
	uint64_t segment_start_ns;
	bool holds_end;
	int segment_errno; /* Why there is none. */
	uint64_t counts[ODB_N_COUNTS];

	struct agent_module **modules; /* Those that are mapped, by address. */
	size_t n_modules;
	struct agent_module *unloaded;
	bool has_warned_of_maps;
};

/* NULL if it cannot be mapped; never under the lock. */
struct agent_process *agent_process(void);

void agent_mutex_lock(uint32_t *word);
void agent_mutex_unlock(uint32_t *word);

/* These run when the lock is first taken in a process. A child keeps its parent's settings. */
void agent_segment_init(void);
void agent_link_init(void);
