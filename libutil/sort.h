// SPDX-License-Identifier: LGPL-2.1-or-later
/* Sorts by numbers, several times as fast as qsort() does with a function to call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Ordered by @high and then by @low, whose last bits usually say what the key stands for. */
struct op_sort_key {
	uint64_t high;
	uint64_t low;
};

/* @keys has room for twice @count. Returns the half in which they end up, ascending. */
const struct op_sort_key *op_sort_keys(struct op_sort_key *keys, size_t count);
