// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Only the allocator sees every coroutine, whether Lua or C makes it. Ours passes each request on,
 * with the host's own context, and looks closer at those of a few sizes.
 */
#include <string.h>

#include "agents/lua/slots.h"
#include "agents/lua/vm.h"

#define N_GENERATIONS 16384
#define N_SIZE_CLASSES 2048

static void *hosts[OPLUA_N_SLOTS];
/* By size, modulo their number: one load decides, where there would be five comparisons. */
static bool watches_old[N_SIZE_CLASSES], watches_new[N_SIZE_CLASSES];
static uint32_t generations[N_GENERATIONS];
static unsigned n_pins;

/* A thread that has been allocated, and is not yet fit to be looked at. */
static AGENT_THREAD_LOCAL struct {
	char *block;
	void *calls;
} newborn;

static uint32_t *generation_of(const void *proto)
{
	return &generations[op_hash_mix(0, (uintptr_t)proto) % N_GENERATIONS];
}

uint32_t oplua_proto_generation(const void *proto)
{
	return __atomic_load_n(generation_of(proto), __ATOMIC_RELAXED);
}

void oplua_calls_guard(void)
{
	if (LUA_VERSION_NUM > 501)
		watches_old[oplua_layout.call_bytes % N_SIZE_CLASSES] = true;
}

void oplua_calls_pin(void)
{
	__atomic_fetch_add(&n_pins, 1, __ATOMIC_SEQ_CST);
}

void oplua_calls_unpin(void)
{
	__atomic_fetch_sub(&n_pins, 1, __ATOMIC_RELEASE);
}

/* @block may be anything of a thread's size. */
static lua_State *as_thread(char *block, struct oplua_vm **vm)
{
	lua_State *L = (lua_State *)(block + oplua_layout.thread_in_block);
	bool may_be = ((struct oplua_object *)L)->tag == LUA_TTHREAD && oplua_global_of(L);

	*vm = may_be ? oplua_vm_find(oplua_global_of(L)) : NULL;
	return *vm ? L : NULL;
}

static void before_release(void *block, size_t bytes)
{
	struct oplua_vm *vm;
	lua_State *L;

	if (bytes == oplua_layout.proto_bytes &&
	    ((struct oplua_object *)block)->tag == OPLUA_PROTO_TAG)
		__atomic_fetch_add(generation_of(block), 1, __ATOMIC_RELAXED);
	if (LUA_VERSION_NUM > 501 && bytes == oplua_layout.call_bytes) {
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		for (uint64_t since_ns = 0; __atomic_load_n(&n_pins, __ATOMIC_ACQUIRE);)
			oplua_wait(&since_ns);
	}
	if (block == newborn.block)
		newborn.block = NULL;
	L = bytes == oplua_layout.thread_bytes ? as_thread(block, &vm) : NULL;
	if (L) {
		oplua_lock(vm);
		oplua_threads_forget(vm, L);
		oplua_unlock(vm);
	}
}

static void adopt_newborn(void)
{
	struct oplua_vm *vm;
	lua_State *L = as_thread(newborn.block, &vm);

	newborn.block = NULL;
#if LUA_VERSION_NUM == 501
	if (L && ((struct oplua_state *)L)->call != newborn.calls)
		return;
#endif
	if (L) {
		oplua_lock(vm);
		oplua_threads_wake(&vm->threads, L);
		oplua_unlock(vm);
	}
}

/* From 5.2 on, @kind says what a new block is for. In 5.1, only what follows it can tell. */
static void after_allocation(void *block, size_t kind, size_t bytes)
{
	if (bytes == oplua_layout.thread_bytes && (LUA_VERSION_NUM == 501 || kind == LUA_TTHREAD)) {
		newborn.block = memset(block, 0, bytes);
		newborn.calls = block;
	} else if (LUA_VERSION_NUM == 501 && bytes == oplua_layout.call_bytes) {
		newborn.calls = block;
	} else if (bytes == oplua_layout.stack_bytes && newborn.block) {
		adopt_newborn();
	}
}

static __attribute__((noinline)) void *watch(void *context, void *old, size_t old_bytes,
					     size_t bytes, lua_Alloc host)
{
	void *block;

	if (old)
		before_release(old, old_bytes);
	block = host(context, old, old_bytes, bytes);
	if (block && !old)
		after_allocation(block, old_bytes, bytes);
	return block;
}

#define DEFINE_ALLOCATOR(slot)                                                                     \
	static void *allocate_##slot(void *context, void *old, size_t old_bytes, size_t bytes)     \
	{                                                                                          \
		if (op_unlikely(watches_old[old_bytes % N_SIZE_CLASSES] |                          \
				watches_new[bytes % N_SIZE_CLASSES]))                              \
			return watch(context, old, old_bytes, bytes, (lua_Alloc)hosts[slot]);      \
		return ((lua_Alloc)hosts[slot])(context, old, old_bytes, bytes);                   \
	}
#define LIST_ALLOCATOR(slot) allocate_##slot,

OPLUA_EACH_SLOT(DEFINE_ALLOCATOR)

lua_Alloc oplua_allocator_install(lua_State *L)
{
	static const lua_Alloc ours[] = { OPLUA_EACH_SLOT(LIST_ALLOCATOR) };
	void *context;
	lua_Alloc host = lua_getallocf(L, &context);
	size_t slot;

	for (slot = 0; slot < OPLUA_N_SLOTS; slot++)
		if (host == ours[slot])
			return host;
	slot = oplua_slot_for(hosts, (void *)host);
	if (slot == OPLUA_N_SLOTS)
		return NULL;
	watches_old[oplua_layout.thread_bytes % N_SIZE_CLASSES] = true;
	watches_old[oplua_layout.proto_bytes % N_SIZE_CLASSES] = true;
	watches_new[oplua_layout.thread_bytes % N_SIZE_CLASSES] = true;
	watches_new[oplua_layout.stack_bytes % N_SIZE_CLASSES] = true;
	if (LUA_VERSION_NUM == 501)
		watches_new[oplua_layout.call_bytes % N_SIZE_CLASSES] = true;
	lua_setallocf(L, ours[slot], context);
	return ours[slot];
}
