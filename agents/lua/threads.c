// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Which coroutines are running. Lua does not say, and its calls of lua_resume() cannot be caught,
 * so a tick looks at each that has run lately. Its cost does not grow with those that have not.
 */
#include <stdlib.h>

#include "agents/lua/vm.h"
#include "libutil/array.h"

/* With no more than this, none sleeps, and so no hook is ever armed on one that is not running. */
#define FEW_THREADS 64
/* Waking costs about as much as being looked at this often. For wall time, each wakes anyway. */
#define TICKS_BEFORE_SLEEP 16

static void swap(struct oplua_threads *threads, size_t a, size_t b)
{
	struct oplua_thread *thread = threads->all[a];

	threads->all[a] = threads->all[b];
	threads->all[b] = thread;
	threads->all[a]->index = a;
	threads->all[b]->index = b;
}

static void note_recent(struct oplua_threads *threads, struct oplua_thread *thread)
{
	threads->recent[threads->n_woken++ % OPLUA_N_RECENT] = thread;
}

static void wake(struct oplua_threads *threads, struct oplua_thread *thread)
{
	thread->idle_ticks = 0;
	note_recent(threads, thread);
	if (thread->index >= threads->n_awake)
		swap(threads, thread->index, threads->n_awake++);
}

static void put_to_sleep(struct oplua_threads *threads, const struct oplua_thread *thread)
{
	if (thread->index < threads->n_awake)
		swap(threads, thread->index, --threads->n_awake);
}

static struct oplua_thread *add(struct oplua_threads *threads, lua_State *L)
{
	struct oplua_thread *thread = malloc(sizeof(*thread));

	/* NOLINTNEXTLINE(bugprone-sizeof-expression): it is an array of pointers. */
	if (!thread || !op_reserve(threads->all, threads->capacity, threads->count + 1) ||
	    !op_map_add(&threads->by_state, (uintptr_t)L, (uintptr_t)thread)) {
		free(thread);
		return NULL;
	}
	*thread = (struct oplua_thread){ .L = L, .index = threads->count };
	return threads->all[threads->count++] = thread;
}

bool oplua_threads_wake(struct oplua_threads *threads, lua_State *L)
{
	struct oplua_thread *thread =
		op_map_get_pointer(&threads->by_state, (uintptr_t)L) ?: add(threads, L);

	if (thread)
		wake(threads, thread);
	return thread;
}

void oplua_threads_forget(struct oplua_vm *vm, const lua_State *L)
{
	struct oplua_threads *threads = &vm->threads;
	struct oplua_thread *thread = op_map_get_pointer(&threads->by_state, (uintptr_t)L);
	struct oplua_sighting *sighting = &vm->sighting;
	size_t n_kept = 0;

	if (!thread)
		return;
	put_to_sleep(threads, thread);
	swap(threads, thread->index, --threads->count);
	op_map_remove(&threads->by_state, (uintptr_t)L, (uintptr_t)thread);
	for (size_t i = 0; i < OPLUA_N_RECENT; i++)
		if (threads->recent[i] == thread)
			threads->recent[i] = NULL;
	free(thread);
	for (size_t i = 0; i < sighting->n_running; i++)
		if (sighting->running[i] != L)
			sighting->running[n_kept++] = sighting->running[i];
	sighting->n_running = n_kept;
}

void oplua_threads_release(struct oplua_threads *threads)
{
	for (size_t i = 0; i < threads->count; i++)
		free(threads->all[i]);
	free(threads->all);
	op_map_release(&threads->by_state);
	*threads = (struct oplua_threads){ 0 };
}

bool oplua_threads_are_followed(const struct oplua_vm *vm)
{
	return vm->main_thread && lua_getallocf(vm->main_thread, NULL) == vm->allocator;
}

/* The collector keeps its objects in one list, newest first. In 5.1 the main thread is last. */
static bool add_older_threads(struct oplua_vm *vm, lua_State *newest)
{
	for (struct oplua_object *object = (void *)newest; object; object = object->next) {
		if (object->tag != LUA_TTHREAD)
			continue;
		if (!oplua_threads_wake(&vm->threads, (lua_State *)object))
			return false;
		if (LUA_VERSION_NUM == 501)
			vm->main_thread = (lua_State *)object;
	}
	return oplua_threads_wake(&vm->threads, vm->main_thread);
}

bool oplua_threads_follow(struct oplua_vm *vm, lua_State *L)
{
	lua_State *newest;

	if (oplua_threads_are_followed(vm))
		return true;
	newest = lua_newthread(L);
	oplua_lock(vm);
#if LUA_VERSION_NUM > 501
	lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
	vm->main_thread = lua_tothread(L, -1);
	lua_pop(L, 1);
#endif
	vm->sighting.n_running = 0;
	oplua_threads_release(&vm->threads);
	vm->allocator = oplua_allocator_install(L);
	if (vm->allocator && !add_older_threads(vm, newest))
		vm->allocator = NULL;
	oplua_unlock(vm);
	lua_pop(L, 1);
	return vm->allocator;
}

/* Or waiting for one that it has resumed. */
bool oplua_is_running(lua_State *L)
{
	lua_Debug ar;

	return !lua_status(L) && oplua_first_call(L, &ar);
}

/* Each resume puts a jump buffer on the C stack, so the innermost thread has the lowest. */
static uintptr_t nesting_of(const struct oplua_vm *vm, lua_State *L)
{
	return oplua_jump_of(L) ?: UINTPTR_MAX - (L != vm->main_thread);
}

static void note_running(struct oplua_vm *vm, lua_State *L)
{
	struct oplua_sighting *sighting = &vm->sighting;
	uintptr_t nesting = nesting_of(vm, L);
	size_t at;

	if (sighting->n_running < OPLUA_MAX_RUNNING)
		sighting->n_running++;
	for (at = sighting->n_running - 1;
	     at && nesting_of(vm, sighting->running[at - 1]) > nesting; at--)
		sighting->running[at] = sighting->running[at - 1];
	sighting->running[at] = L;
}

/* C code may have set a hook of its own on a sleeper, in place of ours. */
static void check_some_sleepers(struct oplua_threads *threads)
{
	for (size_t i = 0; i < FEW_THREADS && threads->n_awake < threads->count; i++) {
		size_t at = threads->n_awake +
			    threads->next_checked++ % (threads->count - threads->n_awake);

		if (!oplua_hook_is_armed(threads->all[at]->L))
			wake(threads, threads->all[at]);
	}
}

bool oplua_threads_are_crowded(const struct oplua_vm *vm)
{
	return vm->threads.n_awake > FEW_THREADS && oplua_threads_are_followed(vm);
}

static bool arm_anew(const struct oplua_vm *vm, lua_State *L)
{
	if (L == vm->spared || oplua_hook_is_armed(L))
		return false;
	oplua_hook_arm(L, 1);
	return true;
}

bool oplua_threads_arm_idle(struct oplua_vm *vm)
{
	struct oplua_threads *threads = &vm->threads;
	bool has_armed = false;

	for (size_t i = 0; i < threads->n_awake; i++) {
		struct oplua_thread *thread = threads->all[i];

		if (oplua_is_running(thread->L))
			note_recent(threads, thread);
		else if (thread->L != vm->main_thread)
			has_armed |= arm_anew(vm, thread->L);
	}
	return has_armed;
}

bool oplua_threads_arm_recent(struct oplua_vm *vm)
{
	const struct oplua_threads *threads = &vm->threads;
	bool has_armed = false;

	for (size_t i = 1; i <= OPLUA_N_RECENT; i++) {
		const struct oplua_thread *thread =
			threads->recent[(threads->n_woken - i) % OPLUA_N_RECENT];

		if (thread && oplua_is_running(thread->L))
			has_armed |= arm_anew(vm, thread->L);
	}
	return (oplua_is_running(vm->main_thread) && arm_anew(vm, vm->main_thread)) || has_armed;
}

void oplua_threads_look(struct oplua_vm *vm)
{
	const unsigned patience = vm->options.clock == OPVM_WALL_TIME ? 0 : TICKS_BEFORE_SLEEP;
	struct oplua_threads *threads = &vm->threads;

	vm->sighting.n_running = 0;
	if (!oplua_threads_are_followed(vm)) {
		if (oplua_is_running(vm->main_thread))
			note_running(vm, vm->main_thread);
		return;
	}
	check_some_sleepers(threads);
	for (size_t i = threads->n_awake; i--;) {
		struct oplua_thread *thread = threads->all[i];

		if (oplua_is_running(thread->L)) {
			thread->idle_ticks = 0;
			note_running(vm, thread->L);
		} else if (++thread->idle_ticks > patience && threads->n_awake > FEW_THREADS &&
			   thread->L != vm->main_thread && thread->L != vm->spared) {
			/* It sleeps only later, when it cannot have been resumed in between. */
			if (oplua_hook_is_armed(thread->L))
				put_to_sleep(threads, thread);
			else
				oplua_hook_arm(thread->L, 1);
		}
	}
}
