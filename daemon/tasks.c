// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/tasks.h"

#include <signal.h>
#include <string.h>

#include "daemon/jits.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* A thread is still sampled in the kernel after its exit record. */
#define EXIT_GRACE_NS (100 * OP_NS_PER_MS)
#define RECONSIDER_NS OP_NS_PER_S
/*
 * Nothing tells of munmap(), so past this many a process is read again, up to the second number.
 * That is more than the kernel allows by default (vm.max_map_count).
 */
#define MAX_MAPPINGS 98304
#define MAX_READ_MAPPINGS 73728
/* A fork costs the kernel less than a copy of more would cost us: the child is read if sampled. */
#define MAX_INHERITED_MAPPINGS 4096
/* No page is smaller. */
#define PAGE_BYTES 4096

void tasks_init(struct tasks *tasks, struct files *files)
{
	*tasks = (struct tasks){ .files = files, .clock_offset_ns = procfs_clock_offset_ns() };
	TAILQ_INIT(&tasks->exited);
}

uint64_t tasks_now_ns(const struct tasks *tasks)
{
	return op_now_ns() - (uint64_t)tasks->clock_offset_ns;
}

static void forget_contexts(struct process *process)
{
	for (struct thread *thread = LIST_FIRST(&process->threads); thread;
	     thread = LIST_NEXT(thread, siblings))
		thread->contexts = (struct context_cache){ 0 };
}

static void set_program(struct process *process, struct code *program)
{
	code_hold(program);
	code_drop(process->program);
	process->program = program;
	forget_contexts(process);
}

/* Every change of a process's mappings goes through this. */
static struct maps *maps_to_change(struct tasks *tasks, struct process *process)
{
	process->maps_version = ++tasks->last_maps_version;
	return &process->maps;
}

static void destroy_process(struct process *process)
{
	maps_release(&process->maps);
	code_drop(process->program);
	free(process);
}

/* Its process goes with the last one. */
static void remove_thread(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;

	op_map_remove(&tasks->threads, thread->tid, (uintptr_t)thread);
	LIST_REMOVE(thread, siblings);
	if (thread->exit_ns)
		TAILQ_REMOVE(&tasks->exited, thread, exited);
	if (LIST_EMPTY(&process->threads))
		jits_note_end(process, thread->exit_ns);
	free(thread);
	if (LIST_EMPTY(&process->threads)) {
		op_map_remove(&tasks->processes, process->pid, (uintptr_t)process);
		destroy_process(process);
	}
}

/* Removes the process itself too, unless @survivor is one of its threads. */
static void remove_threads(struct tasks *tasks, struct process *process, struct thread *survivor)
{
	for (struct thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
		next = LIST_NEXT(thread, siblings);
		if (thread != survivor)
			remove_thread(tasks, thread);
	}
}

void tasks_release(struct tasks *tasks)
{
	op_map_for_each(slot, &tasks->threads)
		free((struct thread *)slot->value);
	op_map_for_each(slot, &tasks->processes)
		destroy_process((struct process *)slot->value);
	op_map_release(&tasks->threads);
	op_map_release(&tasks->processes);
}

static void mark_exited(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	if (thread->exit_ns)
		TAILQ_REMOVE(&tasks->exited, thread, exited);
	thread->exit_ns = time_ns;
	if (time_ns)
		TAILQ_INSERT_TAIL(&tasks->exited, thread, exited);
}

/* Finds the thread, or adds it, and if need be a process of which nothing is known yet. */
static struct thread *obtain_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = op_map_get_pointer(&tasks->threads, tid);
	struct process *process;

	if (thread && thread->process->pid == pid)
		return thread;
	if (thread)
		remove_thread(tasks, thread);
	thread = calloc(1, sizeof(*thread));
	if (!thread || !op_map_add(&tasks->threads, tid, (uintptr_t)thread)) {
		free(thread);
		return NULL;
	}
	process = op_map_get_pointer(&tasks->processes, pid);
	if (!process) {
		process = calloc(1, sizeof(*process));
		if (!process || !op_map_add(&tasks->processes, pid, (uintptr_t)process)) {
			op_map_remove(&tasks->threads, tid, (uintptr_t)thread);
			free(process);
			free(thread);
			return NULL;
		}
		process->pid = pid;
		process->trust = tasks->trust - 1;
	}
	thread->tid = tid;
	thread->process = process;
	memcpy(thread->comm, process->comm, sizeof(thread->comm));
	LIST_INSERT_HEAD(&process->threads, thread, siblings);
	return thread;
}

static void set_name(struct thread *thread, const char *name)
{
	op_copy_text(thread->comm, sizeof(thread->comm), name);
	thread->contexts = (struct context_cache){ 0 };
	if (thread->tid != thread->process->pid)
		return;
	op_copy_text(thread->process->comm, sizeof(thread->process->comm), name);
	forget_contexts(thread->process);
}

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
	OP_SCOPED(maps_release) struct maps old = *maps_to_change(tasks, process);
	struct mapping_report report;
	bool unchanged = true;

	process->maps = (struct maps){ 0 };
	set_program(process, NULL);
	if (!procfs_open_maps(&source, tid))
		return false;
	while (process->maps.count < MAX_READ_MAPPINGS && procfs_next_mapping(&source, &report)) {
		bool is_known = report.inode && was_mapped(&old, &report);
		struct code *code = is_known ? code_hold(maps_find(&old, report.start)->code)
					     : files_add_found(tasks->files, &report);

		unchanged &= is_known || !report.inode;
		maps_set(&process->maps, report.start, report.end, report.offset, code);
		if (!process->program && report.inode && !strcmp(report.path, source.program))
			set_program(process, code);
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
		set_name(thread, status.comm);
	if (is_read || is_gone(thread))
		mark_exited(tasks, thread, is_read && !status.is_dead ? 0 : tasks_now_ns(tasks));
}

static void scan_process(struct tasks *tasks, uint32_t pid, struct id_list *tids)
{
	if (!procfs_list_threads(pid, tids))
		return;
	for (size_t i = 0; i < tids->count; i++) {
		struct thread *thread = obtain_thread(tasks, pid, tids->ids[i]);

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

static uint64_t start_time_at(const struct tasks *tasks, uint64_t time_ns)
{
	return procfs_round_start(op_clock_ns(CLOCK_BOOTTIME) - (tasks_now_ns(tasks) - time_ns));
}

void tasks_expect_exec(struct tasks *tasks, uint32_t pid)
{
	struct thread *thread = obtain_thread(tasks, pid, pid);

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
		remove_threads(tasks, process, NULL);
	thread = obtain_thread(tasks, record->pid, record->tid);
	if (!thread)
		return;
	mark_exited(tasks, thread, 0);
	process = thread->process;
	if (record->time_ns < process->read_ns)
		return;
	creator = op_map_get_pointer(&tasks->threads, record->parent_tid);
	if (creator)
		set_name(thread, creator->comm);
	if (record->pid != record->tid)
		return;
	process->start_ns = start_time_at(tasks, record->time_ns);
	parent = op_map_get_pointer(&tasks->processes, record->parent_pid);
	if (parent && parent != process && record->time_ns >= parent->blind_until_ns &&
	    parent->maps.count <= MAX_INHERITED_MAPPINGS &&
	    maps_copy(maps_to_change(tasks, process), &parent->maps)) {
		set_program(process, parent->program);
		process->trust = parent->trust;
	}
}

static void apply_name(struct tasks *tasks, const struct sideband *record)
{
	struct thread *thread = obtain_thread(tasks, record->pid, record->tid);
	struct process *process = thread ? thread->process : NULL;

	if (!thread || record->time_ns < process->read_ns)
		return;
	set_name(thread, record->name);
	if (!record->is_exec)
		return;
	/*
	 * If another thread called exec, it has taken over the id of the leader, which has exited.
	 */
	mark_exited(tasks, thread, 0);
	remove_threads(tasks, process, thread);
	jits_note_end(process, record->time_ns);
	maps_release(maps_to_change(tasks, process));
	set_program(process, NULL);
	process->is_in_exec = true;
	process->trust = tasks->trust;
	if (!process->start_ns)
		process->start_ns = start_time_at(tasks, record->time_ns);
}

static void apply_mapping(struct tasks *tasks, const struct sideband *record, struct code *code)
{
	struct thread *thread = obtain_thread(tasks, record->pid, record->tid);
	struct process *process = thread ? thread->process : NULL;
	const struct mapping_report *mapping = &record->mapping;

	if (!thread || record->time_ns < process->read_ns)
		return;
	mark_exited(tasks, thread, 0);
	if (process->maps.count >= MAX_MAPPINGS) {
		maps_release(maps_to_change(tasks, process));
		process->trust = tasks->trust - 1;
	}
	maps_set(maps_to_change(tasks, process), mapping->start, mapping->end, mapping->offset,
		 code);
	if (!code)
		return;
	/* exec maps the program first and the vDSO last. */
	if (!process->program && code->inode)
		set_program(process, code);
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
	mark_exited(tasks, thread, time_ns);
}

/* A task outside our pid namespace has the id 0, and one that has been reaped -1. */
static bool is_identified(uint32_t pid, uint32_t tid)
{
	return (int32_t)pid > 0 && (int32_t)tid > 0;
}

void tasks_apply(struct tasks *tasks, const struct sideband *record, struct code *code)
{
	struct thread *thread;

	if (!is_identified(record->pid, record->tid))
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

void tasks_distrust(struct tasks *tasks)
{
	uint64_t now_ns = tasks_now_ns(tasks);

	tasks->trust++;
	/* Exit records may be among the lost. */
	op_map_for_each(slot, &tasks->threads) {
		struct thread *thread = (struct thread *)slot->value;

		if (!thread->exit_ns && is_gone(thread))
			mark_exited(tasks, thread, now_ns);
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

/* The page of @address becomes anonymous memory. Returns its mapping, or NULL. */
static struct mapping *assume_generated(struct tasks *tasks, struct process *process,
					uint64_t address)
{
	const uint64_t start = address - address % PAGE_BYTES;
	const struct mapping_report page = {
		.pid = process->pid, .start = start, .end = start + PAGE_BYTES, .path = ""
	};
	struct code *code = process->maps.count < MAX_READ_MAPPINGS
				    ? files_add_found(tasks->files, &page)
				    : NULL;

	if (code)
		maps_set(maps_to_change(tasks, process), page.start, page.end, 0, code);
	code_drop(code);
	return maps_find(&process->maps, address);
}

struct mapping *tasks_explain_stray(struct tasks *tasks, struct process *process, uint64_t address)
{
	if (!process->jit || process->trust != tasks->trust || address > INT64_MAX ||
	    maps_find(&process->maps, address))
		return NULL;
	return assume_generated(tasks, process, address);
}

struct mapping *tasks_explain_data(struct tasks *tasks, struct process *process,
				   struct mapping *mapping, uint64_t address)
{
	const uint64_t offset = address - mapping->range.start + mapping->range.offset;

	return code_is_data(mapping->code, offset - offset % PAGE_BYTES, PAGE_BYTES)
		       ? assume_generated(tasks, process, address)
		       : mapping;
}

struct thread *tasks_find(struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct thread *thread = op_map_get_pointer(&tasks->threads, tid);

	if (op_unlikely(!thread || thread->process->pid != pid)) {
		thread = is_identified(pid, tid) ? obtain_thread(tasks, pid, tid) : NULL;
		if (!thread)
			return NULL;
		read_thread(tasks, thread);
	}
	if (op_unlikely(thread->process->trust != tasks->trust)) {
		read_process(tasks, thread);
		read_thread(tasks, thread);
	}
	if (op_unlikely(thread->exit_ns && thread->exit_ns < time_ns))
		mark_exited(tasks, thread, time_ns);
	return thread;
}

void tasks_sweep(struct tasks *tasks, uint64_t time_ns)
{
	struct thread *thread;

	while ((thread = TAILQ_FIRST(&tasks->exited)) && thread->exit_ns + EXIT_GRACE_NS < time_ns)
		remove_thread(tasks, thread);
}

static void each_mapping(struct tasks *tasks, void (*visit)(struct mapping *))
{
	op_map_for_each(slot, &tasks->processes) {
		struct maps *maps = &((struct process *)slot->value)->maps;

		for (size_t i = 0; i < maps->count; i++)
			visit(&maps->items[i]);
	}
}

/* A mapping without its table asks for it at the next walk, which marks it as used. */
static void evict_unused_rules(struct mapping *mapping)
{
	mapping->range.table = NULL;
	if (!mapping->code->is_table_used)
		unwind_table_destroy(op_take(mapping->code->table));
}

static void forget_use(struct mapping *mapping)
{
	mapping->code->is_table_used = false;
}

void tasks_evict_rules(struct tasks *tasks, bool all)
{
	if (all)
		each_mapping(tasks, forget_use);
	each_mapping(tasks, evict_unused_rules);
	each_mapping(tasks, forget_use);
}

size_t tasks_count_living_processes(const struct tasks *tasks)
{
	size_t count = 0;

	op_map_for_each(slot, &tasks->processes) {
		const struct thread *thread = LIST_FIRST(&((struct process *)slot->value)->threads);

		while (thread && thread->exit_ns)
			thread = LIST_NEXT(thread, siblings);
		count += thread != NULL;
	}
	return count;
}
