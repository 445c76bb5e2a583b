// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The few things about Lua's private structures that its API does not tell. They differ between
 * releases and builds, so they are measured, on a scratch state, and not declared.
 */
#pragma once

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agents/common/agent.h"

#if LUA_VERSION_NUM < 501 || LUA_VERSION_NUM > 504
#error "only Lua 5.1 to 5.4 are known"
#endif

#define OPLUA_PROTO_TAG (LUA_VERSION_NUM < 504 ? 9 : 10)

/* How every object that is collected begins. */
struct oplua_object {
	struct oplua_object *next;
	uint8_t tag;
};

#if LUA_VERSION_NUM == 501
/* This release is closed, so the starts of its CallInfo and lua_State can be declared. */
struct oplua_call {
	void *base, *function, *top;
	const uint32_t *pc;
	int n_results, n_tail_calls;
};

struct oplua_state {
	struct oplua_object object;
	void *top, *base, *global;
	struct oplua_call *call;
	const uint32_t *pc;
};
#endif

/* Sizes are those that the allocator is asked for. The rest are offsets in bytes. */
struct oplua_layout {
	size_t thread_bytes;
	size_t stack_bytes; /* Of a new thread. */
	size_t call_bytes;  /* A CallInfo; in 5.1, a new thread's array of them. */
	size_t proto_bytes;
	size_t thread_in_block;
	size_t global, hook, mask, counts[2], jump; /* In a lua_State. @jump may be 0: not found. */
	size_t caller, pc;			    /* In a CallInfo, from 5.2 on. */
	size_t proto;				    /* In a closure. */
	size_t code, code_length;		    /* In a prototype. */
};

extern AGENT_PRIVATE struct oplua_layout oplua_layout;

/* Fills it, once. False if this is no stock Lua. */
OP_MUST_USE bool oplua_layout_measure(void);

/* NOLINTNEXTLINE(bugprone-macro-parentheses): @type is one. */
#define OPLUA_FIELD(type, object, offset) (*(type volatile *)((char *)(object) + (offset)))

/* What the threads of one VM have in common. */
static inline void *oplua_global_of(const lua_State *L)
{
	return OPLUA_FIELD(void *, L, oplua_layout.global);
}

/* Where on the C stack its innermost protected call or resume is; 0 if it has none. */
static inline uintptr_t oplua_jump_of(const lua_State *L)
{
	return oplua_layout.jump ? OPLUA_FIELD(uintptr_t, L, oplua_layout.jump) : 0;
}

/* Sets @ar to the innermost call, if there is one. Safe at any instruction of @L. */
static inline bool oplua_first_call(lua_State *L, lua_Debug *ar)
{
	return lua_getstack(L, 0, ar) && ar->i_ci;
}

/* Moves @ar to its caller, if there is one. lua_getstack() would count from the top each time. */
static inline bool oplua_next_call(lua_Debug *ar)
{
#if LUA_VERSION_NUM == 501
	return --ar->i_ci > 0;
#else
	ar->i_ci = OPLUA_FIELD(void *, ar->i_ci, oplua_layout.caller);
	return OPLUA_FIELD(void *, ar->i_ci, oplua_layout.caller);
#endif
}

/* Where the innermost call, @ar, has noted its next instruction. In a C function it is junk. */
static inline const uint32_t *volatile *oplua_pc_of(OP_UNUSED lua_State *L, OP_UNUSED lua_Debug *ar)
{
#if LUA_VERSION_NUM == 501
	return &((struct oplua_state *)L)->pc;
#else
	return &OPLUA_FIELD(const uint32_t *, ar->i_ci, oplua_layout.pc);
#endif
}

/* The same for the caller of the innermost call. */
static inline const uint32_t *volatile *oplua_callers_pc_of(lua_State *L, OP_UNUSED lua_Debug *ar)
{
#if LUA_VERSION_NUM == 501
	return &((struct oplua_state *)L)->call[-1].pc;
#else
	return oplua_pc_of(L, ar);
#endif
}

#if LUA_VERSION_NUM == 504
/*
 * What makes a Lua call look for a hook at its next jump; NULL in a C call. The layout checks it.
 */
static inline volatile int *oplua_trap_of(const lua_Debug *ar)
{
	const unsigned in_c = 1 << 1;

	if (OPLUA_FIELD(uint16_t, ar->i_ci, oplua_layout.call_bytes - sizeof(uint16_t)) & in_c)
		return NULL;
	return &OPLUA_FIELD(int, ar->i_ci, oplua_layout.pc + sizeof(void *));
}
#endif

/* Of the Lua function on top of the stack: what all closures of one definition share. */
static inline void *oplua_proto_of(lua_State *L)
{
	return OPLUA_FIELD(void *, lua_topointer(L, -1), oplua_layout.proto);
}

/* The bit of the hook mask that asks for @event. */
static inline unsigned oplua_event_mask(int event)
{
	if (event <= LUA_HOOKCOUNT)
		return 1U << event;
	return LUA_VERSION_NUM == 501 ? LUA_MASKRET : LUA_MASKCALL;
}

/* In a call hook, with the function on top of the stack: whether it replaces its caller. */
static inline bool oplua_is_tail_call(OP_UNUSED lua_State *L, const lua_Debug *event)
{
#if LUA_VERSION_NUM == 501
	/* The caller is still there, at its instruction. A C caller has no pc of its own. */
	const struct oplua_call *caller = ((struct oplua_state *)L)->call - 1;
	const unsigned opcode_mask = 0x3f, tail_call = 29;
	lua_Debug ar = { .i_ci = event->i_ci - 1 };
	bool is_lua;

	if (!ar.i_ci || lua_iscfunction(L, -1) || !lua_getinfo(L, "f", &ar))
		return false;
	is_lua = !lua_iscfunction(L, -1);
	lua_pop(L, 1);
	return is_lua && (caller->pc[-1] & opcode_mask) == tail_call;
#else
	return event->event == LUA_HOOKTAILCALL;
#endif
}
