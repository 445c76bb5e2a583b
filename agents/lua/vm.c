// SPDX-License-Identifier: LGPL-2.1-or-later
/* The process's Lua states. Hooks and allocators find theirs without a lock. */
#include "agents/lua/vm.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "libutil/clock.h"

/* Longer than a tick takes while it has a CPU. */
#define SPIN_NS (300 * OP_NS_PER_US)

const char agent_name[] = "oplua";

static struct oplua_vm *vms;
static AGENT_THREAD_LOCAL struct oplua_vm *last_found;

static bool has_global(struct oplua_vm *vm, const void *global)
{
	return __atomic_load_n(&vm->global, __ATOMIC_ACQUIRE) == global;
}

struct oplua_vm *oplua_vm_find(const void *global)
{
	struct oplua_vm *vm = last_found;

	if (op_likely(vm && has_global(vm, global)))
		return vm;
	for (vm = __atomic_load_n(&vms, __ATOMIC_ACQUIRE); vm; vm = vm->next)
		if (has_global(vm, global))
			return last_found = vm;
	return NULL;
}

static struct oplua_vm *claim(void *global)
{
	struct oplua_vm *vm;

	for (vm = __atomic_load_n(&vms, __ATOMIC_ACQUIRE); vm; vm = vm->next)
		if (__sync_bool_compare_and_swap(&vm->global, NULL, global))
			return vm;
	vm = calloc(1, sizeof(*vm));
	if (!vm)
		return NULL;
	vm->global = global;
	while (!__atomic_compare_exchange_n(&vms, &vm->next, vm, false, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
	return vm;
}

struct oplua_vm *oplua_vm_create(lua_State *L)
{
	struct oplua_vm *vm = claim(oplua_global_of(L));
	const struct opvm_host host = {
		.size = sizeof(host), .name = "lua", .context = vm, .interrupt = oplua_tick
	};

	if (!vm)
		return NULL;
	if (opvm_create(&host, &vm->profiler)) {
		oplua_vm_destroy(vm);
		return NULL;
	}
	oplua_sources_note_dir(&vm->functions);
	return vm;
}

/* Hooks that are left on its threads find no VM, and take themselves off. */
void oplua_vm_destroy(struct oplua_vm *vm)
{
	const size_t kept_bytes = offsetof(struct oplua_vm, profiler);

	if (!vm)
		return;
	opvm_destroy(vm->profiler);
	oplua_functions_release(&vm->functions);
	for (size_t i = 0; i < OPLUA_MAX_DIRS; i++)
		free(vm->functions.dirs[i]);
	free(vm->frames);
	oplua_lock(vm);
	oplua_threads_release(&vm->threads);
	memset((char *)vm + kept_bytes, 0, sizeof(*vm) - kept_bytes);
	oplua_unlock(vm);
	__atomic_store_n(&vm->global, NULL, __ATOMIC_RELEASE);
}

void oplua_vm_set_standing(struct oplua_vm *vm)
{
	unsigned before = vm->standing_mask;

	vm->standing_mask = (vm->profiler->is_counting ? LUA_MASKCALL : 0) |
			    (vm->is_traced ? LUA_MASKCALL | LUA_MASKRET : 0);
	/* A hook that is no longer wanted goes when it next fires. An armed one has all events. */
	if (!(vm->standing_mask & ~before))
		return;
	oplua_lock(vm);
	for (size_t i = 0; i < vm->threads.count; i++)
		if (!oplua_hook_is_armed(vm->threads.all[i]->L))
			oplua_hook_disarm(vm->threads.all[i]->L, vm->standing_mask);
	oplua_unlock(vm);
}

bool oplua_try_lock(struct oplua_vm *vm)
{
	return !__atomic_test_and_set(&vm->is_locked, __ATOMIC_ACQUIRE);
}

/* On a busy machine, yielding costs a whole time slice, which would be charged to this place. */
void oplua_wait(uint64_t *since_ns)
{
	uint64_t now_ns = op_now_ns();

	*since_ns = *since_ns ?: now_ns;
	if (now_ns - *since_ns > SPIN_NS)
		sched_yield();
}

void oplua_lock(struct oplua_vm *vm)
{
	for (uint64_t since_ns = 0; !oplua_try_lock(vm);)
		oplua_wait(&since_ns);
}

void oplua_unlock(struct oplua_vm *vm)
{
	__atomic_clear(&vm->is_locked, __ATOMIC_RELEASE);
}
