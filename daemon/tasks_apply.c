// SPDX-License-Identifier: GPL-2.0-or-later
/* What forks, execs, mappings and exits do to the tasks. */
#include <string.h>

#include "daemon/jits.h"
#include "daemon/tasks_parts.h"
#include "libutil/clock.h"

/* A fork costs the kernel less than a copy of more would cost us: the child is read if sampled. */
#define MAX_INHERITED_MAPPINGS 4096

static uint64_t start_time_at(const struct tasks *tasks, uint64_t time_ns)
{
	return procfs_round_start(op_clock_ns(CLOCK_BOOTTIME) - (tasks_now_ns(tasks) - time_ns));
}

void tasks_expect_exec(struct tasks *tasks, uint32_t pid)
{
	struct thread *thread = tasks_obtain_thread(tasks, pid, pid);

	if (!thread)
		return;
	thread->process->is_in_exec = true;
	thread->process->trust = tasks->trust;
}

static void apply_fork(struct tasks *tasks, const struct sideband *record)
{
	struct process *process = op_map_get_pointer(&tasks->processes, record->pid), *parent;
	struct thread *thread, *creator;

	if (process && record->pid == record->tid && record->time_ns >= process->read_ns)
		tasks_remove_threads(tasks, process, NULL);
	thread = tasks_obtain_thread(tasks, record->pid, record->tid);
	if (!thread)
		return;
	tasks_mark_exited(tasks, thread, 0);
	process = thread->process;
	if (record->time_ns < process->read_ns)
		return;
	creator = op_map_get_pointer(&tasks->threads, record->parent_tid);
	if (creator)
		tasks_set_name(thread, creator->comm);
	if (record->pid != record->tid)
		return;
	process->start_ns = start_time_at(tasks, record->time_ns);
	parent = op_map_get_pointer(&tasks->processes, record->parent_pid);
	if (parent && parent != process && record->time_ns >= parent->blind_until_ns &&
	    parent->maps.count <= MAX_INHERITED_MAPPINGS &&
	    maps_copy(tasks_maps_to_change(tasks, process), &parent->maps)) {
		tasks_set_program(process, parent->program);
		process->trust = parent->trust;
	}
}

static void apply_name(struct tasks *tasks, const struct sideband *record)
{
	struct thread *thread = tasks_obtain_thread(tasks, record->pid, record->tid);
	struct process *process = thread ? thread->process : NULL;

	if (!thread || record->time_ns < process->read_ns)
		return;
	tasks_set_name(thread, record->name);
	if (!record->is_exec)
		return;
	/*
	 * If another thread called exec, it has taken over the id of the leader, which has exited.
	 */
	tasks_mark_exited(tasks, thread, 0);
	tasks_remove_threads(tasks, process, thread);
	jits_note_end(process, record->time_ns);
	maps_release(tasks_maps_to_change(tasks, process));
	tasks_set_program(process, NULL);
	process->is_in_exec = true;
	process->trust = tasks->trust;
	if (!process->start_ns)
		process->start_ns = start_time_at(tasks, record->time_ns);
}

static void apply_mapping(struct tasks *tasks, const struct sideband *record, struct code *code)
{
	struct thread *thread = tasks_obtain_thread(tasks, record->pid, record->tid);
	struct process *process = thread ? thread->process : NULL;
	const struct mapping_report *mapping = &record->mapping;

	if (!thread || record->time_ns < process->read_ns)
		return;
	tasks_mark_exited(tasks, thread, 0);
	if (process->maps.count >= MAX_MAPPINGS) {
		maps_release(tasks_maps_to_change(tasks, process));
		process->trust = tasks->trust - 1;
	}
	maps_set(tasks_maps_to_change(tasks, process), mapping->start, mapping->end,
		 mapping->offset, code);
	if (!code)
		return;
	/* exec maps the program first and the vDSO last. */
	if (!process->program && code->inode)
		tasks_set_program(process, code);
	if (code->image.kind == ODB_IMAGE_VDSO)
		process->is_in_exec = false;
	if (tasks->jits && !process->is_in_exec)
		jits_note_mapping(tasks->jits, process, code);
}

/* An exec that gains privilege ends the task's own counters, which is recorded as an exit. */
static void apply_exit(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	if (thread->process->is_in_exec && !thread->process->maps.count)
		memcpy(tasks->shielded_comm, thread->comm, sizeof(thread->comm));
	tasks_mark_exited(tasks, thread, time_ns);
}

void tasks_apply(struct tasks *tasks, const struct sideband *record, struct code *code)
{
	struct thread *thread;

	if (!tasks_is_identified(record->pid, record->tid))
		return;
	switch (record->type) {
	case PERF_RECORD_FORK:
		apply_fork(tasks, record);
		break;
	case PERF_RECORD_COMM:
		apply_name(tasks, record);
		break;
	case PERF_RECORD_MMAP2:
		apply_mapping(tasks, record, code);
		break;
	case PERF_RECORD_EXIT:
		thread = op_map_get_pointer(&tasks->threads, record->tid);
		if (thread)
			apply_exit(tasks, thread, record->time_ns);
		break;
	default:
		break;
	}
}
