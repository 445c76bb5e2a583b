// SPDX-License-Identifier: LGPL-2.1-or-later
/* A lock that is held for nanoseconds. A zeroed word is free. It leaves errno as it was. */
#pragma once

#include <stdint.h>

#include "libutil/compiler.h"

void spin_wait(uint32_t *word);

static inline void spin_lock(uint32_t *word)
{
	if (op_unlikely(__atomic_exchange_n(word, 1, __ATOMIC_SEQ_CST)))
		spin_wait(word);
}

static inline void spin_unlock(uint32_t *word)
{
	__atomic_store_n(word, 0, __ATOMIC_RELEASE);
}

/* A sleep that is no point of cancellation. */
void spin_nap(void);
