// SPDX-License-Identifier: LGPL-2.1-or-later
/* From a tick to its sample. */
#include <string.h>

#include "agents/lua/vm.h"
#include "libutil/clock.h"

#define MAX_LOOP_LENGTH 1024
#define MAX_RANDOM_STEPS 64
#define MIN_PAUSE_NS (10 * OP_NS_PER_US)
#define MAX_PAUSE_NS (30 * OP_NS_PER_US)

/*
 * Lua 5.4's traps are in a union that C calls use otherwise, so another thread may only set them
 * once the VM cannot call or return without waiting for us in the hook: a tick after arming it.
 */
static void arm_running(struct oplua_vm *vm, bool has_just_armed)
{
	struct oplua_sighting *sighting = &vm->sighting;
	lua_State *innermost = sighting->running[0];
	bool may_trap = vm->options.clock == OPVM_CPU_TIME ||
			(!has_just_armed && oplua_hook_is_armed(innermost));
	lua_Debug ar;

	oplua_calls_pin();
	sighting->pc = oplua_first_call(innermost, &ar) ? *oplua_pc_of(innermost, &ar) : NULL;
	sighting->is_stepping = false;
	for (size_t i = 0; i < sighting->n_running; i++)
		if (sighting->running[i] != vm->spared)
			oplua_hook_arm(sighting->running[i], 1);
	if (may_trap && innermost != vm->spared)
		oplua_hook_trap(innermost);
	oplua_calls_unpin();
}

static void pause_at_random(void)
{
	uint64_t until_ns = op_now_ns() + MIN_PAUSE_NS;

	until_ns += op_hash_mix(0, until_ns) % (MAX_PAUSE_NS - MIN_PAUSE_NS);
	while (op_now_ns() < until_ns)
		;
}

/*
 * Under a tick from another thread the VM runs on, so among many coroutines it must be stopped
 * before they are looked through. All are made to tell when they are resumed, and a moment later,
 * when the VM is past any wait for the lock, the last that did so are armed.
 */
int oplua_tick(void *context)
{
	struct oplua_vm *vm = context;
	bool is_crowded, has_armed, is_busy;

	if (!oplua_try_lock(vm))
		return true;
	is_crowded = vm->options.clock == OPVM_WALL_TIME && oplua_threads_are_crowded(vm);
	if (is_crowded && oplua_threads_arm_idle(vm)) {
		oplua_unlock(vm);
		pause_at_random();
		if (!oplua_try_lock(vm))
			return true;
	}
	has_armed = is_crowded && oplua_threads_are_followed(vm) && oplua_threads_arm_recent(vm);
	if (vm->spared && !vm->spared_ticks--)
		vm->spared = NULL;
	oplua_threads_look(vm);
	is_busy = vm->sighting.n_running;
	if (is_busy)
		arm_running(vm, has_armed);
	oplua_unlock(vm);
	return is_busy;
}

/* Whether one of the instructions after @head, in the encoding of Lua 5.4, jumps back to it. */
static bool is_loop_head(const uint32_t *head, const uint32_t *end)
{
	const uint32_t opcode_mask = 0x7f, jump = 56, for_loop = 73, jump_bias = (1 << 24) - 1;

	for (uint32_t i = 0; i < MAX_LOOP_LENGTH && head + i < end; i++) {
		uint32_t opcode = head[i] & opcode_mask;

		if ((opcode == jump && jump_bias - (head[i] >> 7) == i + 1) ||
		    (opcode == for_loop && head[i] >> 15 == i + 1))
			return true;
	}
	return false;
}

/*
 * A count hook comes before an instruction, but the time was spent in the one before. If that is
 * the one that the tick saw, returns the pc that stands for it.
 */
static const uint32_t *interrupted_pc(lua_State *L, const uint32_t *seen)
{
	const uint32_t *code;
	lua_Debug ar;
	void *proto;

	if (!oplua_first_call(L, &ar) || *oplua_pc_of(L, &ar) - 1 != seen)
		return NULL;
	lua_getinfo(L, "f", &ar);
	proto = oplua_proto_of(L);
	lua_pop(L, 1);
	code = OPLUA_FIELD(const uint32_t *, proto, oplua_layout.code);
	/* In a loop of quick instructions, the last pc that 5.4 has noted is from before it. */
	if (LUA_VERSION_NUM == 504 &&
	    is_loop_head(seen, code + OPLUA_FIELD(int, proto, oplua_layout.code_length)))
		return NULL;
	return seen == code ? NULL : seen;
}

struct walk {
	struct oplua_vm *vm;
	lua_State *L; /* In the hook. */
	size_t depth;
};

static void add_frame(struct walk *walk, lua_State *thread, lua_Debug *ar)
{
	struct oplua_vm *vm = walk->vm;
	uint32_t code;

	lua_getinfo(thread, "fl", ar);
	lua_xmove(thread, walk->L, 1);
	/* The interpreter's main function is below every stack, and says nothing there. */
	if (!walk->depth || !vm->interpreter || lua_tocfunction(walk->L, -1) != vm->interpreter) {
		code = oplua_function_of(vm, walk->L, thread, ar)->code;
		if (code)
			vm->frames[walk->depth++] =
				(struct opvm_frame){ code, OP_MAX(ar->currentline, 0) };
	}
	lua_pop(walk->L, 1);
}

/* @vm->frames has room for one more than is stored, which shows that there are more. */
static void add_callers(struct walk *walk, lua_State *thread, lua_Debug *ar)
{
	while (walk->depth <= walk->vm->options.max_depth && oplua_next_call(ar))
		add_frame(walk, thread, ar);
}

static void add_other_thread(struct walk *walk, lua_State *thread)
{
	lua_Debug ar;

	if (walk->depth > walk->vm->options.max_depth || lua_status(thread) ||
	    !oplua_first_call(thread, &ar) || !lua_checkstack(thread, 1))
		return;
	add_frame(walk, thread, &ar);
	add_callers(walk, thread, &ar);
}

/* Whether the call @ar is of a Lua function in which @pc follows an instruction. */
static bool has_pc(lua_State *L, lua_Debug *ar, const uint32_t *pc)
{
	const uint32_t *code;
	void *proto;

	lua_getinfo(L, "f", ar);
	proto = lua_iscfunction(L, -1) ? NULL : oplua_proto_of(L);
	lua_pop(L, 1);
	if (!proto)
		return false;
	code = OPLUA_FIELD(const uint32_t *, proto, oplua_layout.code);
	return pc > code && pc <= code + OPLUA_FIELD(int, proto, oplua_layout.code_length);
}

/* Adds @ar as if @noted, where it keeps its pc, held @pc. */
static void add_frame_at(struct walk *walk, lua_Debug *ar, const uint32_t *volatile *noted,
			 const uint32_t *pc)
{
	const uint32_t *next = *noted;

	*noted = pc;
	add_frame(walk, walk->L, ar);
	*noted = next;
}

/*
 * The time before a call is the caller's, unless that has made way for a tail call. @pc is where
 * the tick found the thread, or NULL.
 */
static void add_own_thread(struct walk *walk, const lua_Debug *event, const uint32_t *pc)
{
	const bool is_call = oplua_event_mask(event->event) == LUA_MASKCALL;
	lua_State *L = walk->L;
	lua_Debug ar, caller;
	bool has_caller;

	if (!oplua_first_call(L, &ar))
		return;
	caller.i_ci = ar.i_ci;
	has_caller = pc && is_call && oplua_next_call(&caller);
	if (has_caller && has_pc(L, &caller, pc)) {
		ar.i_ci = caller.i_ci;
		add_frame_at(walk, &ar, oplua_callers_pc_of(L, &ar), pc);
	} else if (pc && event->event != LUA_HOOKCALL && has_pc(L, &ar, pc)) {
		add_frame_at(walk, &ar, oplua_pc_of(L, &ar), pc);
	} else if (event->event != LUA_HOOKCALL && !has_caller) {
		add_frame(walk, L, &ar);
	}
	add_callers(walk, L, &ar);
}

/*
 * Between jumps Lua 5.4 neither notes its pc nor looks for a hook, so all of a loop's time would go
 * to its first line. Going on for a random number of instructions shares it out by their number.
 */
static void step_on(struct oplua_vm *vm, lua_State *L)
{
	vm->sighting.is_stepping = true;
	oplua_hook_arm(L, (int)(1 + op_hash_mix(0, op_now_ns()) % MAX_RANDOM_STEPS));
}

/* Returns how many threads the sample spans, in @running; 0 if it is not to be taken now. */
static size_t take_sighting(struct oplua_vm *vm, lua_State *L, const lua_Debug *event,
			    lua_State **running, const uint32_t **pc)
{
	struct oplua_sighting *sighting = &vm->sighting;
	size_t first = 0, count = sighting->n_running;

	if (count && sighting->running[0] == L && oplua_hook_is_late(L)) {
		*pc = sighting->pc;
	} else if (count && event->event == LUA_HOOKCOUNT && sighting->running[0] == L &&
		   !sighting->is_stepping) {
		*pc = interrupted_pc(L, sighting->pc);
		if (LUA_VERSION_NUM == 504 && !*pc) {
			step_on(vm, L);
			return 0;
		}
	}
	/* If @L was not running then, the time is that of whoever has resumed it. */
	for (size_t i = 0; i < count; i++)
		if (sighting->running[i] == L)
			first = i;
	memcpy(running, sighting->running + first, (count - first) * sizeof(void *));
	sighting->n_running = 0;
	return count - first;
}

void oplua_take_sample(struct oplua_vm *vm, lua_State *L, const lua_Debug *event)
{
	struct walk walk = { .vm = vm, .L = L };
	lua_State *running[OPLUA_MAX_RUNNING];
	const uint32_t *pc = NULL;
	size_t n_running;

	if (!oplua_threads_are_followed(vm) && vm->allocator) {
		if (!oplua_threads_follow(vm, L) && agent_lock()) {
			agent_warn("coroutines are no longer profiled: the allocator has changed");
			agent_unlock();
		}
		return;
	}
	oplua_lock(vm);
	n_running = take_sighting(vm, L, event, running, &pc);
	oplua_unlock(vm);
	for (size_t i = 0; i < n_running; i++) {
		if (running[i] == L)
			add_own_thread(&walk, event, pc);
		else
			add_other_thread(&walk, running[i]);
	}
	if (n_running)
		opvm_sample(vm->profiler, vm->frames, walk.depth);
}
