/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Lets a pool, arena or slab allocator report its blocks to opmem. They are a resource of their
 * own, "pool", so the memory that they are cut from is not counted twice. There is nothing to link,
 * except -ldl before glibc 2.34: without the agent, every function does nothing. Any thread may
 * call them. They leave errno as it was.
 */
#ifndef OPMEM_H
#define OPMEM_H

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Private. Members are only ever added at the end, and then the symbol's number goes up. */
struct opmem_calls {
	void (*alloc)(const void *old, const void *block, size_t bytes);
	void (*release)(const void *start, size_t bytes);
};

#define OPMEM_INLINE static __inline__ __attribute__((always_inline, artificial, unused))

OPMEM_INLINE const struct opmem_calls *opmem_find(void)
{
	static void *found;
	static __thread volatile int is_seeking;
	void *calls = __atomic_load_n(&found, __ATOMIC_RELAXED);

	if (!calls) {
		int saved = errno;

		/* A search that fails allocates, and the caller may be malloc(). */
		if (is_seeking)
			return NULL;
		is_seeking = 1;
		calls = dlsym(NULL, "opmem_calls_1");
		if (!calls) {
			dlerror();
			calls = &found;
		}
		__atomic_store_n(&found, calls, __ATOMIC_RELAXED);
		is_seeking = 0;
		errno = saved;
	}
	return calls == &found ? NULL : (const struct opmem_calls *)calls;
}

/* Call this, or any of the others, once before using them in a signal handler. */
OPMEM_INLINE int opmem_is_present(void)
{
	return opmem_find() != NULL;
}

/* After @block has been handed out. Accepts NULL. */
OPMEM_INLINE void opmem_pool_alloc(const void *block, size_t bytes)
{
	if (opmem_find())
		opmem_find()->alloc(NULL, block, bytes);
}

/* After @block has replaced @old, and before anyone else can be given that. */
OPMEM_INLINE void opmem_pool_realloc(const void *old, const void *block, size_t bytes)
{
	if (opmem_find())
		opmem_find()->alloc(old, block, bytes);
}

/* Before @block can be handed out again. Accepts NULL, and a block that was never reported. */
OPMEM_INLINE void opmem_pool_free(const void *block)
{
	if (opmem_find())
		opmem_find()->release(block, 0);
}

/* The same for all blocks that start in the @bytes from @start, as when an arena is reset. */
OPMEM_INLINE void opmem_pool_clear(const void *start, size_t bytes)
{
	if (bytes && opmem_find())
		opmem_find()->release(start, bytes);
}

#undef OPMEM_INLINE

#ifdef __cplusplus
}
#endif

#endif
