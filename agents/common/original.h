// SPDX-License-Identifier: LGPL-2.1-or-later
/* The function that a hook stands in front of. */
#pragma once

#include <dlfcn.h>

/*
 * It is kept in *@known. dlsym() is neither for signal handlers nor for the child of a fork, so a
 * constructor should ask first.
 */
static inline void *agent_original(void **known, const char *name)
{
	void *function = __atomic_load_n(known, __ATOMIC_RELAXED);

	if (!function) {
		function = dlsym(RTLD_NEXT, name);
		__atomic_store_n(known, function, __ATOMIC_RELAXED);
	}
	return function;
}
