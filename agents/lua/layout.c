// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/lua/layout.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "libutil/arena.h"

#define MAX_BLOCKS 512
#define MARKED_COUNT 0x12345678
#define NOT_FOUND SIZE_MAX

struct block {
	char *start;
	size_t bytes;
};

/* A scratch state whose memory is zeroed and never reused, so that no stale word can mislead. */
struct probe {
	struct op_arena arena;
	struct block blocks[MAX_BLOCKS];
	size_t n_blocks;
	uintptr_t stack_top;
	unsigned n_hooks;
	const uint32_t *first_call[16]; /* The start of the CallInfo at the first hook. */
};

struct oplua_layout oplua_layout;
static struct probe probe;
static bool is_measured;

static void *allocate(OP_UNUSED void *context, void *old, size_t old_bytes, size_t bytes)
{
	char *start = bytes && probe.n_blocks < MAX_BLOCKS ? op_arena_array(&probe.arena, 1, bytes)
							   : NULL;

	if (!start)
		return NULL;
	probe.blocks[probe.n_blocks++] = (struct block){ start, bytes };
	return old ? memcpy(start, old, OP_MIN(old_bytes, bytes)) : start;
}

static struct block block_around(const void *pointer)
{
	for (size_t i = 0; i < probe.n_blocks; i++)
		if ((uintptr_t)pointer - (uintptr_t)probe.blocks[i].start < probe.blocks[i].bytes)
			return probe.blocks[i];
	return (struct block){ 0 };
}

static size_t bytes_from(const void *pointer)
{
	struct block block = block_around(pointer);

	return block.start ? (size_t)(block.start + block.bytes - (const char *)pointer) : 0;
}

/* The offset of the first word in @object that is at least @low and at most @high. */
static size_t find_word(const void *object, uintptr_t low, uintptr_t high)
{
	const uintptr_t *words = object;

	for (size_t i = 0, count = bytes_from(object) / sizeof(*words); i < count; i++)
		if (words[i] >= low && words[i] <= high)
			return i * sizeof(*words);
	return NOT_FOUND;
}

static size_t find_pointer(const void *object, const void *pointer)
{
	return find_word(object, (uintptr_t)pointer, (uintptr_t)pointer);
}

static void *measure_proto(const void *closure)
{
	struct oplua_object *const *words = closure;

	/* The first word is the collector's link, which may also lead to the prototype. */
	for (size_t i = 1, count = bytes_from(closure) / sizeof(void *); i < count; i++) {
		if (bytes_from(words[i]) < sizeof(**words) || words[i]->tag != OPLUA_PROTO_TAG)
			continue;
		oplua_layout.proto = i * sizeof(void *);
		oplua_layout.proto_bytes = bytes_from(words[i]);
		return words[i];
	}
	return NULL;
}

/* It is called before two instructions in a row. The pc is what moves by one between them. */
static void measure_call(OP_UNUSED lua_State *L, OP_UNUSED lua_Debug *ar)
{
#if LUA_VERSION_NUM > 501
	const uint32_t *const *words = (void *)ar->i_ci;
	size_t count = OP_MIN(bytes_from(words) / sizeof(void *), OP_COUNT(probe.first_call));
	lua_Debug caller;

	for (size_t i = 0; i < count; i++) {
		if ((uintptr_t)words[i] == (uintptr_t)probe.first_call[i] + sizeof(uint32_t))
			oplua_layout.pc = i * sizeof(void *);
		probe.first_call[i] = words[i];
	}
	oplua_layout.call_bytes = bytes_from(words);
	oplua_layout.caller = lua_getstack(L, 1, &caller) ? find_pointer(words, caller.i_ci) : 0;
#endif
#if LUA_VERSION_NUM == 504
	if (oplua_layout.pc && oplua_layout.caller &&
	    (oplua_trap_of(&caller) || !oplua_trap_of(ar) || *oplua_trap_of(ar) != 1))
		oplua_layout.pc = 0;
#endif
}

static void measure_code_length(const int *proto)
{
	size_t length =
		bytes_from(OPLUA_FIELD(void *, proto, oplua_layout.code)) / sizeof(uint32_t);

	for (size_t i = 0, count = bytes_from(proto) / sizeof(*proto); i < count; i++)
		if (proto[i] == (int)length)
			oplua_layout.code_length = i * sizeof(*proto);
}

static void on_instruction(lua_State *L, lua_Debug *ar)
{
	size_t jump = find_word(L, (uintptr_t)__builtin_frame_address(0), probe.stack_top);
	uintptr_t pc;
	void *proto;

	if (++probe.n_hooks > 2)
		return;
	oplua_layout.jump = jump == NOT_FOUND ? 0 : jump;
	measure_call(L, ar);
	if (probe.n_hooks < 2 || !lua_getinfo(L, "f", ar))
		return;
	proto = measure_proto(lua_topointer(L, -1));
	pc = (uintptr_t)*oplua_pc_of(L, ar);
	oplua_layout.code = find_word(proto, pc - 3 * sizeof(uint32_t), pc - sizeof(uint32_t));
	if (oplua_layout.code != NOT_FOUND)
		measure_code_length(proto);
}

static bool measure_hook(lua_State *L)
{
	const uint8_t *bytes = (void *)L;
	size_t len = bytes_from(L), n_counts = 0, n_masks = 0;
	uint8_t before[512];

	if (len > sizeof(before))
		return false;
	lua_sethook(L, on_instruction, LUA_MASKCOUNT, MARKED_COUNT);
	memcpy(before, bytes, len);
	lua_sethook(L, on_instruction, 0xff, MARKED_COUNT);
	for (size_t i = 0; i < len; i++) {
		if (before[i] == LUA_MASKCOUNT && bytes[i] == 0xff && !n_masks++)
			oplua_layout.mask = i;
		if (i % sizeof(int) == 0 && OPLUA_FIELD(int, L, i) == MARKED_COUNT &&
		    n_counts++ < 2)
			oplua_layout.counts[n_counts - 1] = i;
	}
	oplua_layout.hook = find_pointer(L, (void *)on_instruction);
	return n_masks == 1 && n_counts == 2 && oplua_layout.hook != NOT_FOUND;
}

static int run_probe(lua_State *L)
{
	/* It has more instructions than it has anything else. */
	if (luaL_loadstring(L,
			    "local a, b = 1, 2 a = a + b + b + b + b + b + b + b + b + b + b + b"))
		return lua_error(L);
	lua_sethook(L, on_instruction, LUA_MASKCOUNT, 1);
	lua_call(L, 0, 0);
	return 0;
}

/* A new thread is one block, then in 5.1 its calls, and then its stack. */
static lua_State *measure_thread(lua_State *main_thread)
{
	const struct block *first = &probe.blocks[probe.n_blocks];
	const size_t n_blocks = LUA_VERSION_NUM == 501 ? 3 : 2;
	lua_State *L = lua_newthread(main_thread);
	struct block shared = block_around(main_thread);

	if (first + n_blocks != &probe.blocks[probe.n_blocks] ||
	    block_around(L).start != first->start || ((struct oplua_object *)L)->tag != LUA_TTHREAD)
		return NULL;
	oplua_layout.thread_bytes = first->bytes;
	oplua_layout.thread_in_block = (char *)L - first->start;
	oplua_layout.call_bytes = first[1].bytes;
	oplua_layout.stack_bytes = first[n_blocks - 1].bytes;
	oplua_layout.global = find_word(L, (uintptr_t)main_thread + bytes_from(L),
					(uintptr_t)shared.start + shared.bytes);
	return oplua_layout.global == NOT_FOUND ? NULL : L;
}

static bool measure_in(lua_State *main_thread)
{
	const struct oplua_layout *layout = &oplua_layout;
	lua_State *L;

	lua_gc(main_thread, LUA_GCSTOP, 0);
	L = measure_thread(main_thread);
	if (!L || !measure_hook(L))
		return false;
	lua_sethook(L, NULL, 0, 0);
	lua_pushcfunction(L, run_probe);
	if (lua_pcall(L, 0, 0, 0) || !layout->code_length)
		return false;
	return LUA_VERSION_NUM == 501 ||
	       (layout->pc && layout->caller && layout->caller != NOT_FOUND);
}

static void measure(void)
{
	/* LuaJIT has the same API and none of the same insides. */
	lua_State *L = dlsym(RTLD_DEFAULT, "luaJIT_setmode") ? NULL : lua_newstate(allocate, NULL);

	dlerror();
	if (!L)
		return;
	probe.stack_top = (uintptr_t)__builtin_frame_address(0);
	is_measured = measure_in(L);
	lua_close(L);
	op_arena_release(&probe.arena);
}

bool oplua_layout_measure(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, measure);
	return is_measured;
}
