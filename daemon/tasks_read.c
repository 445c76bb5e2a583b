// SPDX-License-Identifier: GPL-2.0-or-later
/* What /proc says of tasks that no record has told of, or whose records may have been lost. */
#include <signal.h>
#include <string.h>

#include "daemon/jits.h"
#include "daemon/tasks_parts.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

#define RECONSIDER_NS OP_NS_PER_S

static bool was_mapped(struct maps *maps, const struct mapping_report *report)
{
	const struct mapping *old = maps_find(maps, report->start);

	return old && old->code->inode == report->inode && old->code->device == report->device &&
	       old->range.offset + (report->start - old->range.start) == report->offset;
}

/* Replaces the mappings by what /proc shows. True if no file among them is new. */
static bool read_maps(struct tasks *tasks, struct process *process, uint32_t tid)
{
	OP_SCOPED(procfs_close_maps) struct procfs_maps source = { 0 };
	OP_SCOPED(maps_release) struct maps old = *tasks_maps_to_change(tasks, process);
	struct mapping_report report;
	bool unchanged = true;

	process->maps = (struct maps){ 0 };
	tasks_set_program(process, NULL);
	if (!procfs_open_maps(&source, tid))
		return false;
	while (process->maps.count < MAX_READ_MAPPINGS && procfs_next_mapping(&source, &report)) {
		bool is_known = report.inode && was_mapped(&old, &report);
		struct code *code = is_known ? code_hold(maps_find(&old, report.start)->code)
					     : files_add_found(tasks->files, &report);

		unchanged &= is_known || !report.inode;
		maps_set(&process->maps, report.start, report.end, report.offset, code);
		if (!process->program && report.inode && !strcmp(report.path, source.program))
			tasks_set_program(process, code);
		code_drop(code);
	}
	return unchanged;
}

/* Brings a process up to the present, which is later than the samples that are still to come. */
static void read_process(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;
	struct procfs_status status;
	struct quota_turn turn;
	bool is_same;

	/* It stays distrusted, and is tried again at its next sample. */
	if (!quota_begin(&turn, process->pid)) {
		process->blind_until_ns = tasks_now_ns(tasks);
		return;
	}
	errno = 0;
	process->trust = tasks->trust;
	process->read_ns = tasks_now_ns(tasks);
	process->is_in_exec = false;
	is_same = read_maps(tasks, process, thread->tid);
	if (errno != ETIME && procfs_read_status(process->pid, process->pid, &status)) {
		memcpy(process->comm, status.comm, sizeof(process->comm));
		if (process->start_ns - status.start_ns > PROCFS_SAME_START_NS) {
			jits_note_end(process, 0);
			process->start_ns = status.start_ns;
			is_same = false;
		}
	}
	quota_end(&turn, errno == ETIME);
	if (!is_same)
		process->blind_until_ns = process->read_ns;
}

/* Signal 0 only asks whether the thread exists. */
static bool is_gone(const struct thread *thread)
{
	return tgkill(thread->process->pid, thread->tid, 0) < 0 && errno == ESRCH;
}

/* A thread that no record has told of may have had its exit record lost too. */
static void read_thread(struct tasks *tasks, struct thread *thread)
{
	struct procfs_status status;
	struct quota_turn turn;
	const bool may_read = quota_begin(&turn, thread->process->pid);
	const bool is_read =
		may_read && procfs_read_status(thread->process->pid, thread->tid, &status);

	if (may_read)
		quota_end(&turn, !is_read && errno == ETIME);
	if (is_read)
		tasks_set_name(thread, status.comm);
	if (is_read || is_gone(thread))
		tasks_mark_exited(tasks, thread,
				  is_read && !status.is_dead ? 0 : tasks_now_ns(tasks));
}

static void scan_process(struct tasks *tasks, uint32_t pid, struct id_list *tids)
{
	if (!procfs_list_threads(pid, tids))
		return;
	for (size_t i = 0; i < tids->count; i++) {
		struct thread *thread = tasks_obtain_thread(tasks, pid, tids->ids[i]);

		if (!thread)
			continue;
		read_thread(tasks, thread);
		if (!thread->exit_ns && thread->process->trust != tasks->trust)
			read_process(tasks, thread);
	}
}

void tasks_scan(struct tasks *tasks, uint32_t pid)
{
	OP_SCOPED(id_list_release) struct id_list pids = { 0 };
	OP_SCOPED(id_list_release) struct id_list tids = { 0 };

	if (pid)
		scan_process(tasks, pid, &tids);
	else if (procfs_list_processes(&pids))
		for (size_t i = 0; i < pids.count; i++)
			scan_process(tasks, pids.ids[i], &tids);
}

void tasks_distrust(struct tasks *tasks)
{
	uint64_t now_ns = tasks_now_ns(tasks);

	tasks->trust++;
	/* Exit records may be among the lost. */
	op_map_for_each(slot, &tasks->threads) {
		struct thread *thread = (struct thread *)slot->value;

		if (!thread->exit_ns && is_gone(thread))
			tasks_mark_exited(tasks, thread, now_ns);
	}
}

void tasks_reconsider(struct tasks *tasks, uint32_t tid)
{
	struct thread *thread = op_map_get_pointer(&tasks->threads, tid);

	if (!thread || tasks_now_ns(tasks) - thread->process->read_ns < RECONSIDER_NS)
		return;
	/* What is known of a process that has ended is better than nothing. */
	read_thread(tasks, thread);
	if (!thread->exit_ns)
		read_process(tasks, thread);
}

struct thread *tasks_find(struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct thread *thread = op_map_get_pointer(&tasks->threads, tid);

	if (op_unlikely(!thread || thread->process->pid != pid)) {
		thread =
			tasks_is_identified(pid, tid) ? tasks_obtain_thread(tasks, pid, tid) : NULL;
		if (!thread)
			return NULL;
		read_thread(tasks, thread);
	}
	if (op_unlikely(thread->process->trust != tasks->trust)) {
		read_process(tasks, thread);
		read_thread(tasks, thread);
	}
	if (op_unlikely(thread->exit_ns && thread->exit_ns < time_ns))
		tasks_mark_exited(tasks, thread, time_ns);
	return thread;
}
