// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The processes and threads that exist, as of the records applied so far. Records must come in the
 * order of their times, which are on the samples' clock. Where memory runs out, a task or mapping
 * is left unknown, never wrong.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/files.h"
#include "daemon/maps.h"
#include "daemon/procfs.h"

struct process {
	uint32_t pid;
	uint64_t start_ns;
	char comm[COMM_BYTES];
	struct maps maps;
	uint64_t maps_version; /* No other state of any process's mappings has the same. */
	struct code *program;  /* NULL for a kernel thread, or while unknown. */
	/*
	 * Until exec is through, the registers are the old program's and the mappings the new
	 * one's.
	 */
	bool is_in_exec;
	uint32_t trust;	  /* Behind the table's once records may have been lost. */
	uint64_t read_ns; /* When /proc was last read; what happened before is in @maps already. */
	uint64_t blind_until_ns; /* Earlier samples may have seen other mappings than @maps. */
	LIST_HEAD(, thread) threads;
	struct jit_process *jit; /* NULL unless it has generated code. */
};

/* Only real time is stored under a state. */
enum thread_state {
	THREAD_ANY_STATE,
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_BLOCKED,
	N_THREAD_STATES
};

/* The contexts of a thread's last sample. Zeroed whenever a name in them changes. */
struct context_cache {
	uint32_t generation;
	uint32_t cpu;
	uint64_t cgroup_id;
	uint32_t numbers[N_THREAD_STATES]
			[2]; /* And by whether it is filed under its application. */
};

struct thread {
	uint32_t tid;
	struct process *process;
	struct context_cache contexts;
	char comm[COMM_BYTES];
	uint64_t exit_ns; /* 0 while it lives. */
	LIST_ENTRY(thread) siblings;
	TAILQ_ENTRY(thread) exited;
};

struct tasks {
	struct files *files;
	struct jits *jits; /* Borrowed; may be NULL. */
	struct op_map processes, threads;
	TAILQ_HEAD(, thread) exited;
	uint32_t trust;
	uint64_t last_maps_version;
	int64_t clock_offset_ns;
	char shielded_comm[COMM_BYTES]; /* The last program whose exec took its counters away. */
};

void tasks_init(struct tasks *tasks, struct files *files);
void tasks_release(struct tasks *tasks);

/* The present time on the samples' clock. */
uint64_t tasks_now_ns(const struct tasks *tasks);

/* Takes in a process that is running already, or all of them if @pid is 0. */
void tasks_scan(struct tasks *tasks, uint32_t pid);

/* Takes in a child whose counters start in the middle of its exec. */
void tasks_expect_exec(struct tasks *tasks, uint32_t pid);

/* Applies a fork, exit, name or mapping record; for the last, @code is what was mapped. */
void tasks_apply(struct tasks *tasks, const struct sideband *record, struct code *code);

/* Records were lost from here on: each process is read again when it is next sampled. */
void tasks_distrust(struct tasks *tasks);
/*
 * Reads a thread's process again, unless that was just done, because a sample fell outside its
 * mappings: mremap() leaves no record. Call it when no records are waiting.
 */
void tasks_reconsider(struct tasks *tasks, uint32_t tid);
/*
 * For a sample that ran at @address, outside the mappings. If @process generates code, a region of
 * that has grown or moved: its dumps go by address, so names need not wait for /proc. Returns a
 * mapping for that page, or NULL.
 */
struct mapping *tasks_explain_stray(struct tasks *tasks, struct process *process, uint64_t address);
/*
 * For a sample that ran at @address in @mapping. What runs in a binary's data was generated, so
 * that page becomes anonymous. Returns the mapping that holds it then; NULL for want of memory.
 */
struct mapping *tasks_explain_data(struct tasks *tasks, struct process *process,
				   struct mapping *mapping, uint64_t address);

/* The thread of a sample, valid until the next call on @tasks; NULL if nothing is known. */
struct thread *tasks_find(struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time_ns);

/* Forgets the threads that had ended well before @time_ns. */
void tasks_sweep(struct tasks *tasks, uint64_t time_ns);

/* Drops the unwind rules that have not been used since the last call, or else all of them. */
void tasks_evict_rules(struct tasks *tasks, bool all);

size_t tasks_count_living_processes(const struct tasks *tasks);
