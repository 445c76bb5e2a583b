// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The allocation functions of C++, under their names in the Itanium ABI. A C++ library builds them
 * on malloc(), whose hook does the work. Only an allocator's own, such as jemalloc's, are recorded
 * here. An exception may pass through a hook, so none leaves anything to undo.
 */
#include <dlfcn.h>
#include <stdlib.h>

#include "agents/mem/hooks.h"
#include "agents/mem/walk_slow.h"

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* The program's malloc() and free(): the plain names would reach the agent's own heap. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker chooses these names. */
void *__real_malloc(size_t bytes);
void __real_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

/* Every form takes up to three words, and what it does not take does no harm. */
typedef void *operator_new(size_t bytes, size_t second, const void *third);
typedef void operator_delete(void *block, size_t second, size_t third);

enum provider {
	UNKNOWN,
	NOBODY, /* A C program has loaded C++ code, whose library is not in the global scope. */
	CLIENT_OF_MALLOC,
	ALLOCATOR,
};

static enum provider known_provider;

DECLARE_NEXT_AS(plain_new, "_Znw" SIZE, NEXT_CXX);
DECLARE_NEXT_ALLOCATOR(malloc);

static enum provider find_provider(void)
{
	void *plain_new = next_get(&next_plain_new);
	Dl_info of_new, of_malloc;

	if (!plain_new)
		return NOBODY;
	return dladdr(plain_new, &of_new) && dladdr(next_get(&next_malloc), &of_malloc) &&
			       of_new.dli_fbase == of_malloc.dli_fbase
		       ? ALLOCATOR
		       : CLIENT_OF_MALLOC;
}

static inline enum provider provider(void)
{
	if (op_unlikely(!known_provider))
		known_provider = find_provider();
	return known_provider;
}

void cxx_start(void)
{
	provider();
}

/* The caller's own library knows what to do for want of memory: call a handler, or throw. */
static void *fail_new(const char *name, size_t bytes, size_t second, const void *third,
		      const void *caller)
{
	/* One form may jump to another, whose caller is then this function. */
	static void *last_module;
	operator_new *own;
	Dl_info info;
	void *module;

	thread.is_muted = true;
	module = !is_own_code((uintptr_t)caller) && dladdr(caller, &info)
			 ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
			 : __atomic_load_n(&last_module, __ATOMIC_RELAXED);
	__atomic_store_n(&last_module, module, __ATOMIC_RELAXED);
	own = module ? (operator_new *)dlsym(module, name) : NULL;
	thread.is_muted = false;
	if (!own || is_own_code((uintptr_t)own))
		abort();
	return own(bytes, second, third);
}

static inline void *allocate(size_t bytes, size_t alignment)
{
	void *block = NULL;

	if (!alignment)
		return __real_malloc(bytes ?: 1);
	return posix_memalign(&block, OP_MAX(alignment, sizeof(void *)), bytes ?: 1) ? NULL : block;
}

#define HOOK_NEW(id, symbol, is_aligned)                                                           \
	DECLARE_NEXT_AS(id, symbol, NEXT_CXX);                                                     \
	AGENT_EXPORT operator_new id __asm__(symbol);                                              \
	void *id(size_t bytes, size_t second, const void *third)                                   \
	{                                                                                          \
		operator_new *next = provider() == NOBODY ? NULL : NEXT(id);                       \
                                                                                                   \
		if (next && known_provider == ALLOCATOR)                                           \
			return ALLOCATED(ODB_ROLE_ALLOCATION, bytes, next(bytes, second, third));  \
		if (!bytes || (is_aligned))                                                        \
			thread.asked_bytes = bytes + 1;                                            \
		if (next)                                                                          \
			return next(bytes, second, third);                                         \
		return allocate(bytes, (is_aligned) ? second : 0)                                  \
			       ?: fail_new(symbol, bytes, second, third,                           \
					   __builtin_return_address(0));                           \
	}

#define HOOK_DELETE(id, symbol)                                                                    \
	DECLARE_NEXT_AS(id, symbol, NEXT_CXX);                                                     \
	AGENT_EXPORT operator_delete id __asm__(symbol);                                           \
	void id(void *block, size_t second, size_t third)                                          \
	{                                                                                          \
		operator_delete *next = provider() == NOBODY ? NULL : NEXT(id);                    \
                                                                                                   \
		if (known_provider == ALLOCATOR)                                                   \
			RELEASING(block);                                                          \
		if (next)                                                                          \
			next(block, second, third);                                                \
		else                                                                               \
			__real_free(block);                                                        \
	}

#define HOOK_BOTH(id, new, delete)                                                                 \
	HOOK_NEW(new_##id, new SIZE, false)                                                        \
	HOOK_NEW(new_##id##_nothrow, new SIZE NOTHROW, false)                                      \
	HOOK_NEW(new_##id##_aligned, new SIZE ALIGNED, true)                                       \
	HOOK_NEW(new_##id##_aligned_nothrow, new SIZE ALIGNED NOTHROW, true)                       \
	HOOK_DELETE(delete_##id, delete)                                                           \
	HOOK_DELETE(delete_##id##_sized, delete SIZE)                                              \
	HOOK_DELETE(delete_##id##_nothrow, delete NOTHROW)                                         \
	HOOK_DELETE(delete_##id##_aligned, delete ALIGNED)                                         \
	HOOK_DELETE(delete_##id##_sized_aligned, delete SIZE ALIGNED)                              \
	HOOK_DELETE(delete_##id##_aligned_nothrow, delete ALIGNED NOTHROW)

HOOK_BOTH(object, "_Znw", "_ZdlPv")
HOOK_BOTH(array, "_Zna", "_ZdaPv")
