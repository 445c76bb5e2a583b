// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/sort.h"

#include "libutil/compiler.h"

/* Without a branch on the order, which would be mispredicted every other time. */
static void merge(const struct op_sort_key *from, size_t middle, size_t end, struct op_sort_key *to)
{
	size_t a = 0, b = middle;

	while (a < middle && b < end) {
		const size_t takes_b =
			(from[b].high < from[a].high) |
			((from[b].high == from[a].high) & (from[b].low < from[a].low));

		*to++ = from[a + ((b - a) & -takes_b)];
		a += 1 - takes_b;
		b += takes_b;
	}
	while (a < middle)
		*to++ = from[a++];
	while (b < end)
		*to++ = from[b++];
}

const struct op_sort_key *op_sort_keys(struct op_sort_key *keys, size_t count)
{
	struct op_sort_key *from = keys, *to = count ? keys + count : keys;

	for (size_t run = 1; run < count; run *= 2) {
		struct op_sort_key *merged = to;

		for (size_t at = 0; at < count; at += 2 * run)
			merge(from + at, OP_MIN(run, count - at), OP_MIN(2 * run, count - at),
			      to + at);
		to = from;
		from = merged;
	}
	return from;
}
