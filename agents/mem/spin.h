// SPDX-License-Identifier: LGPL-2.1-or-later
/* A lock that is held for nanoseconds. A zeroed word is free. It leaves errno as it was. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

#include "libutil/compiler.h"

/* Whether the process has never had another thread, and so needs no atomic instructions. */
static inline bool spin_is_alone(void)
{
#if __has_include(<sys/single_threaded.h>)
	return __libc_single_threaded;
#else
	return false;
#endif
}

void spin_wait(uint32_t *word);

static inline void spin_lock(uint32_t *word)
{
	if (spin_is_alone()) {
		__atomic_store_n(word, 1, __ATOMIC_RELAXED);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
	} else if (op_unlikely(__atomic_exchange_n(word, 1, __ATOMIC_SEQ_CST))) {
		spin_wait(word);
	}
}

static inline void spin_unlock(uint32_t *word)
{
	__atomic_store_n(word, 0, __ATOMIC_RELEASE);
}

/* A sleep that is no point of cancellation. */
void spin_nap(void);
