// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/tasks.h"

#include <string.h>

#include "daemon/jits.h"
#include "daemon/tasks_parts.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* A thread is still sampled in the kernel after its exit record. */
#define EXIT_GRACE_NS (100 * OP_NS_PER_MS)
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

void tasks_set_program(struct process *process, struct code *program)
{
	code_hold(program);
	code_drop(process->program);
	process->program = program;
	forget_contexts(process);
}

struct maps *tasks_maps_to_change(struct tasks *tasks, struct process *process)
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

void tasks_remove_threads(struct tasks *tasks, struct process *process, struct thread *survivor)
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

void tasks_mark_exited(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	if (thread->exit_ns)
		TAILQ_REMOVE(&tasks->exited, thread, exited);
	thread->exit_ns = time_ns;
	if (time_ns)
		TAILQ_INSERT_TAIL(&tasks->exited, thread, exited);
}

struct thread *tasks_obtain_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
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

void tasks_set_name(struct thread *thread, const char *name)
{
	op_copy_text(thread->comm, sizeof(thread->comm), name);
	thread->contexts = (struct context_cache){ 0 };
	if (thread->tid != thread->process->pid)
		return;
	op_copy_text(thread->process->comm, sizeof(thread->process->comm), name);
	forget_contexts(thread->process);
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
		maps_set(tasks_maps_to_change(tasks, process), page.start, page.end, 0, code);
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
