// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/gauge.h"

#include "libdb/blocks.h"

/* Calling shares in costs a cache miss each, so they are given out only once a trend has shown. */
#define TREND 8

static void publish(struct gauge *gauge, unsigned column, uint64_t value)
{
	__atomic_store_n(&gauge->published[column], value, __ATOMIC_RELAXED);
}

static void call_in(struct gauge *gauge)
{
	for (struct gauge_share *share = gauge->shares; share; share = share->next) {
		uint64_t word = __atomic_exchange_n(&share->word, SHARE_NONE, __ATOMIC_RELAXED);

		gauge->total += word & SHARE_RISE ? word / SHARE_UNIT : -(word / SHARE_UNIT);
	}
	op_signal_fence();
	gauge->shares = NULL;
	gauge->n_calm = 0;
}

static void give(struct gauge *gauge, struct gauge_share *share, uint64_t kind, uint64_t bytes)
{
	uint64_t word = __atomic_load_n(&share->word, __ATOMIC_RELAXED);

	if (!word) {
		share->next = gauge->shares;
		op_signal_fence();
		gauge->shares = share;
		op_signal_fence();
	}
	share->peak_number = gauge->peak_number;
	gauge->total += bytes;
	__atomic_store_n(&share->word, (word | kind) + bytes * SHARE_UNIT, __ATOMIC_RELAXED);
}

static uint64_t change(struct gauge *gauge, struct gauge_share *share, int64_t bytes,
		       uint64_t now_ns)
{
	if (gauge->n_rises >= TREND) {
		if (bytes >= 0) {
			gauge->total += bytes;
			give(gauge, share, SHARE_RISE, 0);
			return 0;
		}
		call_in(gauge);
		gauge->peak = gauge->total;
		publish(gauge, ODB_PEAK_TIME, now_ns);
	}
	gauge->total += bytes;
	if (gauge->total > gauge->peak)
		call_in(gauge);
	if (gauge->total > gauge->peak) {
		gauge->peak = gauge->total;
		publish(gauge, ODB_PEAK_NUMBER, ++gauge->peak_number);
		publish(gauge, ODB_PEAK_TIME, ++gauge->n_rises < TREND ? now_ns : 0);
		return 0;
	}
	gauge->n_rises = 0;
	if (++gauge->n_calm >= TREND)
		give(gauge, share, SHARE_CREDIT, (gauge->peak - gauge->total) / 2);
	return gauge->peak_number;
}

uint64_t gauge_change(struct gauge *gauge, struct gauge_share *share, int64_t bytes,
		      uint64_t now_ns)
{
	uint64_t peak_number;

	spin_lock(&gauge->lock);
	peak_number = change(gauge, share, bytes, now_ns);
	spin_unlock(&gauge->lock);
	return peak_number;
}

void gauge_recover(struct gauge *gauge)
{
	if (!spin_is_held(&gauge->lock))
		return;
	call_in(gauge);
	spin_unlock(&gauge->lock);
}
