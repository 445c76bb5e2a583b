// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The exact peak of a total that many threads change, nearly always without touching shared memory.
 *
 * Below the peak, the room that is left is lent to the threads as credit: one that allocates within
 * its credit cannot set a new peak. While nothing is freed, the order of allocations makes no
 * difference, and each thread just adds up its own. Any other change takes the lock, and if it must
 * know the true total it calls in all the shares.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agents/mem/spin.h"

enum {
	SHARE_NONE,
	SHARE_CREDIT,
	SHARE_RISE,
	SHARE_UNIT = 4,
};

/* One thread's. A zeroed one is ready for use. */
struct gauge_share {
	uint64_t word;	      /* Its kind, plus its bytes times SHARE_UNIT. */
	uint64_t peak_number; /* Which cannot change while it has credit. */
	struct gauge_share *next;
};

/* Zero it, and point @published at where the peak's number and time go, as in libdb/blocks.h. */
struct gauge {
	_Alignas(64) uint32_t lock;
	uint32_t n_rises; /* New peaks since anything was freed. */
	uint32_t n_calm;  /* Changes since the shares were called in, or the peak rose. */
	uint64_t total;	  /* With the credit, and without the rises, that shares have. */
	uint64_t peak;
	uint64_t peak_number;
	struct gauge_share *shares;
	uint64_t *published;
};

uint64_t gauge_change(struct gauge *gauge, struct gauge_share *share, int64_t bytes,
		      uint64_t now_ns);
/* Makes it usable again after this thread was taken out of a change, which may be half counted. */
void gauge_recover(struct gauge *gauge);

/* False if the share has been called in since @word was read. */
static inline bool share_replace(struct gauge_share *share, uint64_t word, uint64_t new_word)
{
	if (!spin_is_alone())
		return __atomic_compare_exchange_n(&share->word, &word, new_word, false,
						   __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	share->word = new_word;
	return true;
}

/* These return the number of the latest peak before the change, or 0 if it is part of a peak. */

static inline uint64_t gauge_add(struct gauge *gauge, struct gauge_share *share, uint64_t bytes,
				 uint64_t now_ns)
{
	uint64_t word = __atomic_load_n(&share->word, __ATOMIC_RELAXED), units = bytes * SHARE_UNIT;

	if (word & SHARE_CREDIT && word > units && share_replace(share, word, word - units))
		return share->peak_number;
	if (word & SHARE_RISE && share_replace(share, word, word + units))
		return 0;
	return gauge_change(gauge, share, (int64_t)bytes, now_ns);
}

static inline uint64_t gauge_subtract(struct gauge *gauge, struct gauge_share *share,
				      uint64_t bytes, uint64_t now_ns)
{
	uint64_t word = __atomic_load_n(&share->word, __ATOMIC_RELAXED);

	if (word & SHARE_CREDIT && share_replace(share, word, word + bytes * SHARE_UNIT))
		return share->peak_number;
	return gauge_change(gauge, share, -(int64_t)bytes, now_ns);
}
