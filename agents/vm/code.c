// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The process's code objects. Samples and counters hold IDs and never the VM's pointers, so its
 * objects may move, and a stack that was read half changed does no harm.
 */
#include <stdlib.h>

#include "agents/vm/profiler.h"
#include "libutil/array.h"

struct slot {
	struct vm_code *code;
	uint32_t next_free;
};

static struct vm_code unknown = { .info = { .name = "[unknown]" } };
static struct slot *slots;
static size_t n_slots = 1, slots_capacity;
static uint32_t first_free;

static struct vm_code *find(uint32_t id)
{
	struct vm_code *code = id && id < n_slots ? slots[id].code : NULL;

	return code && !code->is_removed ? code : NULL;
}

struct vm_code *vm_code_hold(uint32_t id)
{
	struct vm_code *code = find(id) ?: &unknown;

	code->n_holders++;
	return code;
}

void vm_code_release(struct vm_code *code)
{
	if (--code->n_holders || code == &unknown)
		return;
	slots[code->id] = (struct slot){ .next_free = first_free };
	first_free = code->id;
	free(code);
}

uint32_t vm_code_line(const struct vm_code *code, uint32_t pc)
{
	if (!code->info.lines)
		return code->id ? pc : 0;
	return pc < code->info.n_lines ? code->info.lines[pc] : 0;
}

static void *append(char **end, const void *bytes, size_t len)
{
	void *start = *end;

	if (!bytes)
		return NULL;
	*end = mempcpy(start, bytes, len);
	return start;
}

static struct vm_code *copy_code(const struct opvm_code_info *info)
{
	const char *name = info->name ?: "[unnamed]";
	size_t name_bytes = strlen(name) + 1, file_bytes = info->file ? strlen(info->file) + 1 : 0;
	size_t n_lines = info->lines ? info->n_lines : 0, line_bytes = n_lines * sizeof(uint32_t);
	struct vm_code *code;
	char *end;

	if (n_lines > INT32_MAX / sizeof(uint32_t))
		return NULL;
	code = malloc(sizeof(*code) + line_bytes + name_bytes + file_bytes);
	if (!code)
		return NULL;
	*code = (struct vm_code){ .info = *info, .n_holders = 1 };
	end = (char *)(code + 1);
	code->info.lines = append(&end, info->lines, line_bytes);
	code->info.name = append(&end, name, name_bytes);
	code->info.file = append(&end, info->file, file_bytes);
	return code;
}

static uint32_t add(const struct opvm_code_info *info)
{
	struct vm_code *code;

	if (!first_free && (n_slots > INT32_MAX || !op_reserve(slots, slots_capacity, n_slots + 1)))
		return 0;
	code = copy_code(info);
	if (!code)
		return 0;
	code->id = first_free ?: n_slots++;
	if (first_free)
		first_free = slots[first_free].next_free;
	slots[code->id].code = code;
	return code->id;
}

AGENT_EXPORT uint32_t opvm_code_add(const struct opvm_code_info *info)
{
	uint32_t id;

	if (!info || !vm_lock())
		return 0;
	id = add(info);
	vm_unlock();
	return id;
}

AGENT_EXPORT void opvm_code_move(uint32_t id, void *object)
{
	if (!vm_lock())
		return;
	if (find(id))
		find(id)->info.object = object;
	vm_unlock();
}

AGENT_EXPORT void opvm_code_remove(uint32_t id)
{
	struct vm_code *code;

	if (!vm_lock())
		return;
	code = find(id);
	if (code) {
		/* Samples that wait in a buffer must take hold of it first. */
		for (struct vm_profiler *vm = vm_profilers; vm; vm = vm->next)
			vm_sampler_drain(vm);
		code->is_removed = true;
		code->info.object = NULL;
		vm_code_release(code);
	}
	vm_unlock();
}
