// SPDX-License-Identifier: GPL-2.0-or-later
/* What the files of the table of tasks share. */
#pragma once

#include "daemon/tasks.h"

/*
 * Nothing tells of munmap(), so past this many a process is read again, up to the second number.
 * That is more than the kernel allows by default (vm.max_map_count).
 */
#define MAX_MAPPINGS 98304
#define MAX_READ_MAPPINGS 73728

/* A task outside our pid namespace has the id 0, and one that has been reaped -1. */
static inline bool tasks_is_identified(uint32_t pid, uint32_t tid)
{
	return (int32_t)pid > 0 && (int32_t)tid > 0;
}

/* Finds the thread, or adds it, and if need be a process of which nothing is known yet. */
struct thread *tasks_obtain_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);
/* Removes the process itself too, unless @survivor is one of its threads. */
void tasks_remove_threads(struct tasks *tasks, struct process *process, struct thread *survivor);
/* A @time_ns of 0 says that the thread lives. */
void tasks_mark_exited(struct tasks *tasks, struct thread *thread, uint64_t time_ns);
void tasks_set_name(struct thread *thread, const char *name);
void tasks_set_program(struct process *process, struct code *program);
/* Every change of a process's mappings goes through this. */
struct maps *tasks_maps_to_change(struct tasks *tasks, struct process *process);
