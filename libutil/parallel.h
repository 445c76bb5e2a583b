// SPDX-License-Identifier: LGPL-2.1-or-later
/* Shares independent jobs out among threads that last for one call. */
#pragma once

#include <stddef.h>

#define OP_MAX_THREADS 16

/* How many threads of this process can run at once, from 1 to OP_MAX_THREADS. */
size_t op_parallel_width(void);

/*
 * Calls @run once for each index below @count, in no fixed order, and returns when all are done. Of
 * the up to @n_threads threads, the caller's is one; it does the work of any that cannot be made.
 */
void op_parallel_for(size_t n_threads, size_t count, void (*run)(void *context, size_t index),
		     void *context);
