/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Controls the tracer from within a program that runs under optrace. There is nothing to link,
 * except -ldl before glibc 2.34: without the tracer, every function does nothing and returns 0.
 * Any thread may call them. They leave errno as it was.
 */
#ifndef OPTRACE_H
#define OPTRACE_H

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Private. Members are only ever added at the end, and then the symbol's number goes up. */
struct optrace_calls {
	void (*start)(void);
	void (*pause)(void);
	void (*reset)(void);
	void (*hide)(const char *pattern);
	uintptr_t (*name)(const char *label, const char *name, const char *file, unsigned line);
	size_t (*enter)(uintptr_t id);
	size_t (*resume)(uintptr_t id);
	void (*leave)(size_t depth);
};

#define OPTRACE_INLINE static __inline__ __attribute__((no_instrument_function, unused))

OPTRACE_INLINE const struct optrace_calls *optrace_find(void)
{
	static void *found;
	void *calls = __atomic_load_n(&found, __ATOMIC_RELAXED);

	if (!calls) {
		int saved = errno;

		calls = dlsym(NULL, "optrace_calls_1");
		if (!calls) {
			dlerror();
			calls = &found;
		}
		__atomic_store_n(&found, calls, __ATOMIC_RELAXED);
		errno = saved;
	}
	return calls == &found ? NULL : (const struct optrace_calls *)calls;
}

/* Call this, or any of the others, once before using them in a signal handler. */
OPTRACE_INLINE int optrace_is_present(void)
{
	return optrace_find() != NULL;
}

/* Records from now on, in all threads of this process. Results add up across pauses. */
OPTRACE_INLINE void optrace_start(void)
{
	if (optrace_find())
		optrace_find()->start();
}

OPTRACE_INLINE void optrace_pause(void)
{
	if (optrace_find())
		optrace_find()->pause();
}

/* Discards what this process has recorded. It stays running, or paused. */
OPTRACE_INLINE void optrace_reset(void)
{
	if (optrace_find())
		optrace_find()->reset();
}

/* From now on, as optrace --hide=@pattern: the time of such functions goes to their callers. */
OPTRACE_INLINE void optrace_hide(const char *pattern)
{
	if (optrace_find())
		optrace_find()->hide(pattern);
}

/*
 * The ID of a function that has no machine code, such as an interpreter's, defined at @line of
 * @file, which may be NULL. @label, such as "[lua]", stands in for its image. The texts are copied.
 * An ID lasts as long as the process and its forks. Keep it: this takes two system calls.
 */
OPTRACE_INLINE uintptr_t optrace_name(const char *label, const char *name, const char *file,
				      unsigned line)
{
	return optrace_find() ? optrace_find()->name(label, name, file, line) : 0;
}

/*
 * Begins a call of the function @id in this thread, and returns its depth. The call ends at the
 * latest with the traced C function that it was begun in, so hide those that only pass calls on.
 */
OPTRACE_INLINE size_t optrace_enter(uintptr_t id)
{
	return id && optrace_find() ? optrace_find()->enter(id) : 0;
}

/* The same, but no call is counted: for one that was ended only because its coroutine yielded. */
OPTRACE_INLINE size_t optrace_resume(uintptr_t id)
{
	return id && optrace_find() ? optrace_find()->resume(id) : 0;
}

/*
 * Ends the call at @depth, and all within it that have not ended: tail calls, or after an error.
 * Does nothing if it has ended already, unless another named call has taken its place.
 */
OPTRACE_INLINE void optrace_leave(size_t depth)
{
	if (depth && optrace_find())
		optrace_find()->leave(depth);
}

#undef OPTRACE_INLINE

#ifdef __cplusplus
}
#endif

#endif
