// SPDX-License-Identifier: GPL-2.0-or-later
/* What /proc says of a process. Each function is false if the process is gone or closed to us. */
#pragma once

#include "daemon/record.h"
#include "libutil/buffer.h"

#define COMM_BYTES 16
/* A fork record comes less than this after the start time that /proc shows. */
#define PROCFS_SAME_START_NS (30 * OP_NS_PER_MS)

/* False if /proc is missing, or numbers processes as another pid namespace does. */
bool procfs_is_ours(void);

bool procfs_is_first_pid_namespace(void);

/* A zeroed list is empty. */
struct id_list {
	uint32_t *ids;
	size_t count, capacity;
};

void id_list_release(struct id_list *list);

/* These replace the list's contents. */
bool procfs_list_processes(struct id_list *list);
bool procfs_list_threads(uint32_t pid, struct id_list *list);
/* @pid, whether or not it exists, and then its descendants. Orphans are no longer among those. */
bool procfs_list_family(uint32_t pid, struct id_list *list);

struct procfs_status {
	char comm[COMM_BYTES];
	uint64_t start_ns; /* CLOCK_BOOTTIME, in whole clock ticks. */
	int cpu;	   /* The last that it ran on. */
	uint32_t parent;
	bool is_runnable;
	bool is_dead; /* A zombie. */
};

bool procfs_read_status(uint32_t pid, uint32_t tid, struct procfs_status *ret);
/* Where in user code a thread has blocked. It takes the right to trace it. */
bool procfs_read_position(uint32_t pid, uint32_t tid, uint64_t *sp, uint64_t *pc);
/* The process that a thread belongs to. */
bool procfs_read_tgid(uint32_t tid, uint32_t *ret);

/* The executable mappings of a process, by address. A zeroed one is ready to be opened. */
struct procfs_maps {
	struct op_buffer text;
	char *at;
	uint32_t tid;
	char program[4096]; /* The path under which the program itself appears; "" if unknown. */
};

/* Reads them through the thread @tid, since a leader that has exited shows none. */
bool procfs_open_maps(struct procfs_maps *maps, uint32_t tid);
bool procfs_next_mapping(struct procfs_maps *maps, struct mapping_report *ret);
void procfs_close_maps(struct procfs_maps *maps); /* Suits OP_SCOPED. */

/* Rounds a time on CLOCK_BOOTTIME as /proc does for the start of a process. */
uint64_t procfs_round_start(uint64_t boot_ns);

/* How far CLOCK_MONOTONIC in our time namespace is ahead of the kernel's, which samples carry. */
int64_t procfs_clock_offset_ns(void);
int64_t procfs_clock_offset_of(uint32_t pid); /* The same for another's; ours if it is gone. */
