// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finds the address ranges that hold an address. They may nest and overlap. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/compiler.h"

struct span {
	uint64_t start;
	uint64_t end;
	uint32_t value;
	uint32_t outer; /* One more than the index of the last earlier span that holds @start, or 0.
			 */
};

struct spans {
	struct span *items;
	size_t count;
	size_t capacity;
};

void spans_release(struct spans *spans);

/* These fail only for want of memory. Empty ranges are ignored. Look-ups need a sealed set. */
OP_MUST_USE bool spans_add(struct spans *spans, uint64_t start, uint64_t end, uint32_t value);
OP_MUST_USE bool spans_seal(struct spans *spans);

/* How many spans start at or before @address. */
size_t spans_rank(const struct spans *spans, uint64_t address);

/* The spans that hold @address, from the latest start to the earliest; then NULL. */
const struct span *spans_first(const struct spans *spans, uint64_t address);
const struct span *spans_next(const struct spans *spans, const struct span *span, uint64_t address);

/* The span with the lowest or highest value among those that hold @address, or NULL. */
const struct span *spans_lowest(const struct spans *spans, uint64_t address);
const struct span *spans_highest(const struct spans *spans, uint64_t address);
