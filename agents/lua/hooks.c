// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A thread has one hook, which we share with the program. All that is needed to give it back is in
 * the hook itself: which stand-in it is tells the program's function and whether it is armed, and
 * the mask's upper four bits tell which of the lower four we have added. So a new coroutine, which
 * inherits both, is right too.
 *
 * The fields are written directly. lua_sethook() would restart the program's count of instructions,
 * and in 5.2 and 5.3 disturb its line events.
 */
#include <errno.h>

#include "agents/lua/slots.h"
#include "agents/lua/vm.h"

#define EVENT_BITS 4
#define EVENTS ((1U << EVENT_BITS) - 1)
/* If debug.sethook() fails half way, nothing says so. */
#define MAX_SPARED_TICKS 100

struct hook {
	size_t slot; /* OPLUA_N_SLOTS if it cannot be shared. */
	unsigned program_mask;
	unsigned added_mask;
	bool is_armed;
};

static void no_hook(OP_UNUSED lua_State *L, OP_UNUSED lua_Debug *event)
{
}

static void *programs[OPLUA_N_SLOTS] = { (void *)no_hook };

static void on_event(lua_State *L, lua_Debug *event, size_t slot, bool is_armed);

#define DEFINE_HOOKS(slot)                                                                         \
	static void standing_##slot(lua_State *L, lua_Debug *event)                                \
	{                                                                                          \
		on_event(L, event, slot, false);                                                   \
	}                                                                                          \
	static void armed_##slot(lua_State *L, lua_Debug *event)                                   \
	{                                                                                          \
		on_event(L, event, slot, true);                                                    \
	}
#define LIST_HOOKS(slot) { standing_##slot, armed_##slot },

OPLUA_EACH_SLOT(DEFINE_HOOKS)

static const lua_Hook ours[OPLUA_N_SLOTS][2] = { OPLUA_EACH_SLOT(LIST_HOOKS) };

static unsigned mask_of(lua_State *L)
{
	return OPLUA_FIELD(uint8_t, L, oplua_layout.mask);
}

static unsigned programs_part(unsigned mask)
{
	return mask & ~(mask >> EVENT_BITS) & EVENTS;
}

static struct hook read_hook(lua_State *L)
{
	lua_Hook function = OPLUA_FIELD(lua_Hook, L, oplua_layout.hook);
	unsigned mask = mask_of(L);
	struct hook hook = { 0, function ? programs_part(mask) : 0, mask >> EVENT_BITS, false };

	if (!function)
		return hook;
	for (; hook.slot < OPLUA_N_SLOTS; hook.slot++) {
		hook.is_armed = function == ours[hook.slot][true];
		if (hook.is_armed || function == ours[hook.slot][false])
			return hook;
	}
	/* Without a mask, we have come in the middle of lua_sethook(). */
	if (mask)
		hook.slot = oplua_slot_for(programs, (void *)function);
	return hook;
}

static void set_count(lua_State *L, int count)
{
	OPLUA_FIELD(int, L, oplua_layout.counts[0]) = count;
	OPLUA_FIELD(int, L, oplua_layout.counts[1]) = count;
}

static void set_mask(lua_State *L, unsigned program_mask, unsigned added_mask)
{
	__atomic_thread_fence(__ATOMIC_RELEASE);
	OPLUA_FIELD(uint8_t, L, oplua_layout.mask) =
		program_mask | added_mask | added_mask << EVENT_BITS;
}

bool oplua_hook_is_armed(lua_State *L)
{
	struct hook hook = read_hook(L);

	return hook.is_armed && ((hook.program_mask | hook.added_mask) & LUA_MASKRET);
}

bool oplua_hook_is_late(lua_State *L)
{
	return programs_part(mask_of(L)) & (LUA_MASKLINE | LUA_MASKCOUNT);
}

/*
 * The return event keeps a C function's time its own. If the program hooks lines or counts, its
 * next event serves; calls and returns see to it that the sample is in the right function.
 */
void oplua_hook_arm(lua_State *L, int steps)
{
	struct hook hook = read_hook(L);
	unsigned wanted = LUA_MASKCALL | LUA_MASKRET;

	if (hook.slot == OPLUA_N_SLOTS)
		return;
	if (!(hook.program_mask & (LUA_MASKLINE | LUA_MASKCOUNT))) {
		wanted |= LUA_MASKCOUNT;
		set_count(L, steps);
	}
	OPLUA_FIELD(lua_Hook, L, oplua_layout.hook) = ours[hook.slot][true];
	set_mask(L, hook.program_mask, wanted & ~hook.program_mask);
}

/* lua_sethook() would set it in every call, and a deep stack has a million. */
void oplua_hook_trap(OP_UNUSED lua_State *L)
{
#if LUA_VERSION_NUM == 504
	lua_Debug ar;
	volatile int *trap =
		oplua_hook_is_armed(L) && oplua_first_call(L, &ar) ? oplua_trap_of(&ar) : NULL;

	if (trap)
		*trap = 1;
#endif
}

void oplua_hook_disarm(lua_State *L, unsigned standing_mask)
{
	struct hook hook = read_hook(L);
	lua_Hook function;

	if (hook.slot == OPLUA_N_SLOTS)
		return;
	function = hook.program_mask ? (lua_Hook)programs[hook.slot] : NULL;
	OPLUA_FIELD(lua_Hook, L, oplua_layout.hook) =
		standing_mask ? ours[hook.slot][false] : function;
	set_mask(L, hook.program_mask, standing_mask & ~hook.program_mask);
	if (hook.added_mask & LUA_MASKCOUNT)
		set_count(L, 0);
}

static void count_call(struct oplua_vm *vm, lua_State *L, const lua_Debug *event)
{
	lua_Debug ar;
	uint32_t code;

	ar.i_ci = event->i_ci;
	lua_getinfo(L, "f", &ar);
	code = oplua_function_of(vm, L, L, &ar)->code;
	if (code && oplua_is_tail_call(L, event))
		OPVM_COUNT_TAIL_CALL(vm->profiler, code);
	else if (code)
		OPVM_COUNT_CALL(vm->profiler, code);
	lua_pop(L, 1);
}

static void settle(struct oplua_vm *vm, lua_State *L)
{
	oplua_lock(vm);
	oplua_hook_disarm(L, vm->standing_mask);
	oplua_threads_wake(&vm->threads, L);
	oplua_unlock(vm);
}

static void on_event(lua_State *L, lua_Debug *event, size_t slot, bool is_armed)
{
	unsigned kind = oplua_event_mask(event->event), program_mask = programs_part(mask_of(L));
	struct oplua_vm *vm = oplua_vm_find(oplua_global_of(L));
	int saved = errno;

	if (!vm) {
		oplua_hook_disarm(L, 0);
	} else {
		if (is_armed || !(kind & (vm->standing_mask | program_mask)))
			settle(vm, L);
		if (is_armed && opvm_sample_is_due(vm->profiler))
			oplua_take_sample(vm, L, event);
		if (kind == LUA_MASKCALL && vm->profiler->is_counting)
			count_call(vm, L, event);
		if (kind & (LUA_MASKCALL | LUA_MASKRET) && vm->is_traced)
			oplua_trace_event(vm, L, event);
	}
	errno = saved;
	if (kind & program_mask)
		((lua_Hook)programs[slot])(L, event);
}

/* The original runs in this same call, so that its errors and tracebacks read as before. */
static int call_unhooked(lua_State *L)
{
	lua_CFunction original = lua_tocfunction(L, lua_upvalueindex(1));
	lua_State *thread = lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
	struct oplua_vm *vm = oplua_vm_find(oplua_global_of(L));
	int n_results;

	if (!vm || !vm->main_thread)
		return original(L);
	oplua_lock(vm);
	oplua_hook_disarm(thread, 0);
	vm->spared = thread;
	vm->spared_ticks = MAX_SPARED_TICKS;
	oplua_unlock(vm);
	n_results = original(L);
	settle(vm, thread);
	oplua_lock(vm);
	vm->spared = NULL;
	/* A loop of these calls would take off each tick's hook before it could fire. */
	if (thread == L && opvm_sample_is_due(vm->profiler))
		oplua_hook_arm(L, 1);
	oplua_unlock(vm);
	return n_results;
}

static int get_hook(lua_State *L)
{
	return call_unhooked(L);
}

/* Bad arguments must be refused before our hook is off. */
static int set_hook(lua_State *L)
{
	int first = lua_isthread(L, 1) ? 2 : 1;

	if (!lua_isnoneornil(L, first)) {
		luaL_checkstring(L, first + 1);
		luaL_checktype(L, first, LUA_TFUNCTION);
		luaL_optinteger(L, first + 2, 0);
	}
	return call_unhooked(L);
}

static void wrap(lua_State *L, const char *name, lua_CFunction wrapper)
{
	int top = lua_gettop(L);

	lua_getfield(L, top, name);
	if (lua_iscfunction(L, -1) && !lua_getupvalue(L, -1, 1)) {
		lua_pushcclosure(L, wrapper, 1);
		lua_setfield(L, top, name);
	}
	lua_settop(L, top);
}

void oplua_hook_hide(lua_State *L)
{
	int top = lua_gettop(L);

	lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
	if (lua_istable(L, -1))
		lua_getfield(L, -1, "debug");
	if (lua_istable(L, -1)) {
		wrap(L, "sethook", set_hook);
		wrap(L, "gethook", get_hook);
	}
	lua_settop(L, top);
}
