// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Puts Lua's calls into optrace's trace of C. Lua has no event for a call that an error, a yield or
 * a tail call ends, so each event first makes the trace agree with the stack as it then is.
 */
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "agents/lua/vm.h"
#include "agents/trace/optrace.h"
#include "agents/trace/scopes.h"
#include "libutil/array.h"

struct open_call {
	lua_State *L; /* It may be gone. */
	struct oplua_vm *vm;
	uintptr_t call;	    /* Its CallInfo. */
	size_t depth;	    /* In the trace; 0 if it is not shown. */
	size_t proof_depth; /* While the call there is open, so is this. 0 if there is none. */
};

/* Of all the states that run on this thread, outermost first. */
static AGENT_THREAD_LOCAL struct {
	struct open_call *calls;
	size_t count, capacity;
} stack;

static const struct trace_scopes *scopes;
static pthread_key_t stack_key;

/* Lua's own functions, if they were compiled for tracing, and the wrappers of SWIG and tolua. */
static const char glue[] = "lua[A-Z]_*,lua_call,lua_callk,lua_pcall,lua_pcallk,lua_cpcall,"
			   "lua_resume,_wrap_*,SWIG_*,tolua_*";

static void free_stack(OP_UNUSED void *value)
{
	free(stack.calls);
	memset(&stack, 0, sizeof(stack));
}

static void find_tracer(void)
{
	if (!optrace_is_present() || pthread_key_create(&stack_key, free_stack))
		return;
	scopes = dlsym(RTLD_DEFAULT, TRACE_SCOPES_SYMBOL);
	optrace_hide(glue);
}

void oplua_trace_start(struct oplua_vm *vm, lua_State *L)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_tracer);
	vm->is_traced = scopes && oplua_threads_follow(vm, L);
	oplua_vm_set_standing(vm);
}

/* Whether the binary that has @address was compiled for tracing. */
static bool calls_tracer(const void *address)
{
	static const char hook[] = "__cyg_profile_func_enter";
	uintptr_t names = 0, bytes = 0;
	struct link_map *map;
	Dl_info info;

	if (!dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP))
		return false;
	for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		names = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : names;
		bytes = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : bytes;
	}
	/* On a few machines the loader does not relocate it. */
	names += names < map->l_addr ? map->l_addr : 0;
	return bytes && memmem((void *)names, bytes, hook, sizeof(hook));
}

/* A C function that the tracer sees by itself is shown once, under its name in C. */
static uintptr_t id_of(struct oplua_vm *vm, lua_State *L, lua_Debug *ar)
{
	struct oplua_function *function;
	void *native;

	lua_getinfo(L, "f", ar);
	function = oplua_function_of(vm, L, L, ar);
	native = (void *)lua_tocfunction(L, -1);
	lua_pop(L, 1);
	if (function->code && !function->has_trace_id) {
		function->has_trace_id = true;
		if (!native || oplua_is_standard(function->name) || !calls_tracer(native))
			function->trace_id = optrace_name("[lua]", function->name, function->file,
							  function->line);
	}
	return function->trace_id;
}

static bool push(struct oplua_vm *vm, lua_State *L, uintptr_t call)
{
	if (!stack.capacity)
		pthread_setspecific(stack_key, &stack_key);
	if (!op_reserve(stack.calls, stack.capacity, stack.count + 1))
		return false;
	stack.calls[stack.count++] = (struct open_call){ .L = L, .vm = vm, .call = call };
	return true;
}

static void enter(struct open_call *open, lua_Debug *ar, bool is_resumed)
{
	uintptr_t id = id_of(open->vm, open->L, ar), bound = oplua_jump_of(open->L);

	open->depth = id ? scopes->enter(id, bound ?: UINTPTR_MAX, is_resumed) : 0;
	open->proof_depth = open->depth;
	if (!open->depth && open > stack.calls && open[-1].L == open->L)
		open->proof_depth = open[-1].proof_depth;
}

static void leave_down_to(size_t count)
{
	while (stack.count > count)
		optrace_leave(stack.calls[--stack.count].depth);
}

static bool has_ended(const struct open_call *open, const lua_State *L)
{
	struct oplua_vm *vm = open->vm;
	bool is_running;

	if (open->proof_depth && !scopes->is_open(open->proof_depth))
		return true;
	if (open->L == L)
		return false;
	oplua_lock(vm);
	is_running = op_map_get(&vm->threads.by_state, (uintptr_t)open->L) &&
		     (open->L == vm->main_thread || oplua_threads_are_followed(vm)) &&
		     oplua_is_running(open->L);
	oplua_unlock(vm);
	return !is_running;
}

/* Opens @ar and its callers again, as after a yield. */
static void reopen(struct oplua_vm *vm, lua_State *L, lua_Debug *ar)
{
	size_t first = stack.count;

	while (push(vm, L, (uintptr_t)ar->i_ci) && oplua_next_call(ar))
		;
	for (size_t low = first, high = stack.count; low + 1 < high; low++, high--) {
		uintptr_t call = stack.calls[low].call;

		stack.calls[low].call = stack.calls[high - 1].call;
		stack.calls[high - 1].call = call;
	}
	for (size_t i = first; i < stack.count; i++) {
		ar->i_ci = (__typeof__(ar->i_ci))stack.calls[i].call;
		enter(&stack.calls[i], ar, true);
	}
}

/* Makes the caller of @ar the last of @L's open calls. */
static void return_to_caller(struct oplua_vm *vm, lua_State *L, lua_Debug *ar)
{
	bool has_caller = oplua_next_call(ar);
	size_t n_kept;

	while (stack.count && has_ended(&stack.calls[stack.count - 1], L))
		leave_down_to(stack.count - 1);
	n_kept = stack.count;
	for (size_t i = stack.count; i--;) {
		if (stack.calls[i].L != L)
			continue;
		if (has_caller && stack.calls[i].call == (uintptr_t)ar->i_ci) {
			leave_down_to(n_kept);
			return;
		}
		n_kept = i;
	}
	leave_down_to(n_kept);
	if (has_caller)
		reopen(vm, L, ar);
}

void oplua_trace_event(struct oplua_vm *vm, lua_State *L, const lua_Debug *event)
{
	bool is_call = oplua_event_mask(event->event) == LUA_MASKCALL;
	uintptr_t call;
	lua_Debug ar;

	/* Lua 5.1 tells of tail calls once more when the last has returned. */
	if (!is_call && event->event != LUA_HOOKRET)
		return;
	ar.i_ci = event->i_ci;
	/* Before 5.4, a tail call moves into its caller's CallInfo only after the hook. */
	if (LUA_VERSION_NUM < 504 && is_call) {
		lua_getinfo(L, "f", &ar);
		if (oplua_is_tail_call(L, event))
			oplua_next_call(&ar);
		lua_pop(L, 1);
	}
	call = (uintptr_t)ar.i_ci;
	return_to_caller(vm, L, &ar);
	ar.i_ci = event->i_ci;
	if (is_call && push(vm, L, call))
		enter(&stack.calls[stack.count - 1], &ar, false);
}
