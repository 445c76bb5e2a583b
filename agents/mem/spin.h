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

/* What this thread puts in a lock: never 0, and its own if spin_is_held() is to tell. */
extern __attribute__((visibility("hidden"),
		      tls_model("initial-exec"))) _Thread_local uint32_t spin_owner;

static inline bool spin_try(uint32_t *word)
{
	return __atomic_compare_exchange_n(word, &(uint32_t){ 0 }, spin_owner, false,
					   __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}

void spin_wait(uint32_t *word);

static inline void spin_lock(uint32_t *word)
{
	if (spin_is_alone()) {
		__atomic_store_n(word, spin_owner, __ATOMIC_RELAXED);
		op_signal_fence();
	} else if (op_unlikely(!spin_try(word))) {
		spin_wait(word);
	}
}

static inline void spin_unlock(uint32_t *word)
{
	__atomic_store_n(word, 0, __ATOMIC_RELEASE);
}

static inline bool spin_is_held(const uint32_t *word)
{
	return __atomic_load_n(word, __ATOMIC_RELAXED) == spin_owner;
}

/* A sleep that is no point of cancellation. */
void spin_nap(void);
