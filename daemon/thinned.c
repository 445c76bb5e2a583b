// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/thinned.h"

#include <stdlib.h>

/* Two bins to each power of two, from 1 us to 134 ms. A longer wait has been peeked at. */
#define FIRST_POWER 10
#define N_BINS 34
/* A bin without a stack borrows from one at most this far off: a factor of 2. */
#define REACH 2

struct bin {
	struct wait_time time;
	struct trace trace;
};

struct thinned {
	struct bin bins[N_BINS];
};

static size_t bin_of(uint64_t length_ns)
{
	unsigned power = 63 - __builtin_clzll(length_ns | 1);

	return power < FIRST_POWER ? 0 : 2 * (power - FIRST_POWER) + (length_ns >> (power - 1) & 1);
}

void thinned_destroy(struct thinned *thinned)
{
	for (size_t i = 0; thinned && i < N_BINS; i++)
		trace_release(&thinned->bins[i].trace);
	free(thinned);
}

bool thinned_add(struct thinned **thinned, struct wait_time time)
{
	size_t bin = bin_of(time.blocked_ns);

	if (bin >= N_BINS || (!*thinned && !(*thinned = calloc(1, sizeof(**thinned)))))
		return false;
	(*thinned)->bins[bin].time.blocked_ns += time.blocked_ns;
	(*thinned)->bins[bin].time.runnable_ns += time.runnable_ns;
	return true;
}

static void store_bin(struct bin *bin, const struct trace *trace, struct attributor *attributor,
		      const struct spender *spender)
{
	attribute_time(attributor, spender, trace, THREAD_BLOCKED, bin->time.blocked_ns);
	attribute_time(attributor, spender, trace, THREAD_RUNNABLE, bin->time.runnable_ns);
	bin->time = (struct wait_time){ 0 };
}

void thinned_learn(struct thinned *thinned, uint64_t length_ns, struct trace *trace,
		   struct attributor *attributor, const struct spender *spender)
{
	struct trace spare;
	struct bin *bin;

	if (bin_of(length_ns) >= N_BINS || !trace->n_frames)
		return;
	bin = &thinned->bins[bin_of(length_ns)];
	store_bin(bin, trace, attributor, spender);
	spare = bin->trace;
	bin->trace = *trace;
	*trace = spare;
}

static const struct trace *nearest_trace(const struct thinned *thinned, size_t bin)
{
	for (size_t distance = 0; distance <= REACH; distance++) {
		if (bin >= distance && thinned->bins[bin - distance].trace.n_frames)
			return &thinned->bins[bin - distance].trace;
		if (bin + distance < N_BINS && thinned->bins[bin + distance].trace.n_frames)
			return &thinned->bins[bin + distance].trace;
	}
	return NULL;
}

bool thinned_store(struct thinned *thinned, bool all, struct attributor *attributor,
		   const struct spender *spender)
{
	bool had_time = false;

	for (size_t i = 0; i < N_BINS; i++) {
		struct bin *bin = &thinned->bins[i];
		const struct trace *trace = nearest_trace(thinned, i);

		had_time |= bin->time.blocked_ns || bin->time.runnable_ns;
		if (trace || all)
			store_bin(bin, trace, attributor, spender);
	}
	return had_time;
}
