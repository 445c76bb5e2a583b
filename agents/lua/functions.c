// SPDX-License-Identifier: LGPL-2.1-or-later
/* Gives each function a name and a code object, when it is first seen. */
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "agents/lua/vm.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define NAME_BYTES 256

struct known {
	struct oplua_function *function;
	uint32_t generation;
};

/* Stands in when memory runs out. No code object has its number, so it shows as "[unknown]". */
static struct oplua_function unknown = { .code = UINT32_MAX, .name = "[unknown]" };
static struct oplua_function own;

static struct oplua_function *intern(struct oplua_functions *functions, const char *name,
				     const char *file, uint32_t line)
{
	uint64_t hash = op_hash_text(op_hash_text(line, name), file);
	struct op_map_probe probe = op_map_probe(&functions->by_name, hash);
	struct oplua_function *function;

	while ((function = op_map_next_pointer(&probe)))
		if (function->line == line && !strcmp(function->name, name) &&
		    !strcmp(function->file ?: "", file ?: ""))
			return function;
	function = op_arena_array(&functions->arena, 1, sizeof(*function));
	if (!function)
		return &unknown;
	*function = (struct oplua_function){
		.name = op_arena_text(&functions->arena, name),
		.file = file ? op_arena_text(&functions->arena, file) : NULL,
		.line = line,
		.code = opvm_code_add(
			&(struct opvm_code_info){ .name = name, .file = file, .line = line }),
	};
	if (function->code && function->name && !file == !function->file &&
	    op_map_add(&functions->by_name, hash, (uintptr_t)function))
		return function;
	opvm_code_remove(function->code);
	return &unknown;
}

static const char *callers_word(lua_State *thread, lua_Debug *ar)
{
	lua_getinfo(thread, "n", ar);
	return ar->name && strcmp(ar->name, "?") != 0 ? ar->name : NULL;
}

static struct oplua_function *name_lua_function(struct oplua_functions *functions, lua_State *L,
						lua_State *thread, lua_Debug *ar)
{
	OP_SCOPED(op_buffer_release) struct op_buffer file = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer defined = { 0 };
	char exported[NAME_BYTES];
	const char *name;

	lua_getinfo(thread, "S", ar);
	oplua_sources_find(functions, L, ar, callers_word(thread, ar), &file, &defined);
	if (defined.len)
		name = op_buffer_text(&defined);
	else if (oplua_find_export(L, exported, sizeof(exported)))
		name = exported;
	else
		name = callers_word(thread, ar);
	return intern(functions, name ?: OPLUA_ANONYMOUS, op_buffer_text(&file),
		      ar->linedefined ?: 1);
}

static void add_address(lua_CFunction function, char name[static NAME_BYTES])
{
	const void *address = (void *)function;
	size_t len = strlen(name);
	const char *joint = len ? "@" : "";
	Dl_info info;

	if (!dladdr(address, &info))
		snprintf(name + len, NAME_BYTES - len, "%s%p", joint, address);
	else if (info.dli_sname && info.dli_saddr == address)
		snprintf(name + len, NAME_BYTES - len, "%s%s", joint, info.dli_sname);
	else
		snprintf(name + len, NAME_BYTES - len, "%s%s+0x%" PRIxPTR, joint,
			 op_base_name(info.dli_fname),
			 (uintptr_t)address - (uintptr_t)info.dli_fbase);
}

static void name_by_use(lua_State *thread, lua_Debug *ar, lua_CFunction function,
			char name[static NAME_BYTES])
{
	const char *word = callers_word(thread, ar) ?: "";
	/* Every loop has this one word for its iterator. */
	bool is_iterator =
		!strcmp(word, LUA_VERSION_NUM == 501 ? "(for generator)" : "for iterator");

	op_copy_text(name, NAME_BYTES, is_iterator ? "for iterator" : word);
	if (is_iterator || !*word)
		add_address(function, name);
}

/* A name that another C function has already gets the address too. */
static struct oplua_function *intern_native(struct oplua_functions *functions,
					    lua_CFunction function, char name[static NAME_BYTES])
{
	struct oplua_function *found = intern(functions, name, NULL, 0);

	if (found != &unknown && !found->native)
		found->native = function;
	if (found == &unknown || found->native == function)
		return found;
	add_address(function, name);
	return intern(functions, name, NULL, 0);
}

/* What coroutine.wrap() returns is a C function that holds only its coroutine. */
static bool is_wrapped_coroutine(lua_State *L)
{
	int top = lua_gettop(L);
	bool is_one =
		lua_getupvalue(L, top, 1) && lua_isthread(L, -1) && !lua_getupvalue(L, top, 2);

	lua_settop(L, top);
	return is_one;
}

static struct oplua_function *name_c_function(struct oplua_vm *vm, lua_State *L, lua_State *thread,
					      lua_Debug *ar)
{
	lua_CFunction function = lua_tocfunction(L, -1);
	char name[NAME_BYTES];

	if (oplua_is_own(function))
		return &own;
	if (function == vm->interpreter)
		op_copy_text(name, sizeof(name), "[interpreter]");
	else if (is_wrapped_coroutine(L))
		op_copy_text(name, sizeof(name), "[coroutine]");
	else if (!oplua_find_export(L, name, sizeof(name)))
		name_by_use(thread, ar, function, name);
	return intern_native(&vm->functions, function, name);
}

/* Bindings often make all their functions closures of one, which only its callers tell apart. */
static uint64_t key_of_c_function(lua_State *L, lua_State *thread, lua_Debug *ar)
{
	uint64_t key = (uintptr_t)lua_tocfunction(L, -1);

	if (!lua_getupvalue(L, -1, 1))
		return key;
	lua_pop(L, 1);
	return op_hash_text(op_hash_mix(0, key), callers_word(thread, ar));
}

struct oplua_function *oplua_function_of(struct oplua_vm *vm, lua_State *L, lua_State *thread,
					 lua_Debug *ar)
{
	struct oplua_functions *functions = &vm->functions;
	void *proto = lua_iscfunction(L, -1) ? NULL : oplua_proto_of(L);
	uint64_t key = proto ? (uintptr_t)proto : key_of_c_function(L, thread, ar);
	uint32_t generation = proto ? oplua_proto_generation(proto) : 0;
	struct known *known = op_map_get_pointer(&functions->by_key, key);

	if (op_likely(known && known->generation == generation))
		return known->function;
	if (!known) {
		known = op_arena_array(&functions->arena, 1, sizeof(*known));
		if (!known || !op_map_add(&functions->by_key, key, (uintptr_t)known))
			return &unknown;
	}
	known->generation = generation;
	known->function = proto ? name_lua_function(functions, L, thread, ar)
				: name_c_function(vm, L, thread, ar);
	return known->function;
}

void oplua_functions_release(struct oplua_functions *functions)
{
	op_map_for_each(slot, &functions->by_name)
		opvm_code_remove(((struct oplua_function *)slot->value)->code);
	op_map_release(&functions->by_key);
	op_map_release(&functions->by_name);
	op_map_release(&functions->sources);
	op_arena_release(&functions->arena);
}
