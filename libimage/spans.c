// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/spans.h"

#include <stdlib.h>
#include <string.h>

#include "libutil/array.h"

#define DIGIT_BITS 9
#define DIGIT_VALUES (1 << DIGIT_BITS)
/* Below this, clearing a radix sort's counters costs more than inserting. */
#define FEW_SPANS 48

void spans_release(struct spans *spans)
{
	free(spans->items);
	*spans = (struct spans){ 0 };
}

bool spans_add(struct spans *spans, uint64_t start, uint64_t end, uint32_t value)
{
	if (start >= end)
		return true;
	if (spans->count == UINT32_MAX ||
	    !op_reserve(spans->items, spans->capacity, spans->count + 1))
		return false;
	spans->items[spans->count++] = (struct span){ .start = start, .end = end, .value = value };
	return true;
}

static void insertion_sort(struct span *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct span moved = items[i];
		size_t at = i;

		for (; at && items[at - 1].start > moved.start; at--)
			items[at] = items[at - 1];
		items[at] = moved;
	}
}

static void sort_by_digit(const struct span *from, struct span *to, size_t count, unsigned shift)
{
	uint32_t places[DIGIT_VALUES + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(from[i].start >> shift) % DIGIT_VALUES + 1]++;
	for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
}

/* Only the bits in which the starts differ take a pass: three, for most programs. */
static bool radix_sort(struct spans *spans)
{
	struct span *spare = reallocarray(NULL, spans->count, sizeof(*spare));
	uint64_t varying = 0;

	if (!spare)
		return false;
	for (size_t i = 1; i < spans->count; i++)
		varying |= spans->items[i].start ^ spans->items[0].start;
	while (varying) {
		const unsigned shift = (unsigned)__builtin_ctzll(varying);
		struct span *sorted = spare;

		sort_by_digit(spans->items, sorted, spans->count, shift);
		spare = spans->items;
		spans->items = sorted;
		varying &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
	}
	free(spare);
	spans->capacity = spans->count;
	return true;
}

/* Of the span numbered @number, from 1, and those around it, the first that reaches @address. */
static const struct span *first_reaching(const struct spans *spans, size_t number, uint64_t address)
{
	while (number && spans->items[number - 1].end <= address)
		number = spans->items[number - 1].outer;
	return number ? &spans->items[number - 1] : NULL;
}

bool spans_seal(struct spans *spans)
{
	if (spans->count <= FEW_SPANS)
		insertion_sort(spans->items, spans->count);
	else if (!radix_sort(spans))
		return false;
	for (size_t i = 0; i < spans->count; i++) {
		const struct span *outer = first_reaching(spans, i, spans->items[i].start);

		spans->items[i].outer = outer ? (uint32_t)(outer - spans->items) + 1 : 0;
	}
	return true;
}

size_t spans_rank(const struct spans *spans, uint64_t address)
{
	size_t low = 0, left = spans->count;

	while (left) {
		const size_t half = left / 2;
		const bool after = spans->items[low + half].start <= address;

		low += after ? half + 1 : 0;
		left = after ? left - half - 1 : half;
	}
	return low;
}

const struct span *spans_first(const struct spans *spans, uint64_t address)
{
	return first_reaching(spans, spans_rank(spans, address), address);
}

const struct span *spans_next(const struct spans *spans, const struct span *span, uint64_t address)
{
	return first_reaching(spans, span->outer, address);
}

static const struct span *extreme(const struct spans *spans, uint64_t address, int direction)
{
	const struct span *best = spans_first(spans, address);

	for (const struct span *span = best; span; span = spans_next(spans, span, address))
		if (OP_COMPARE(span->value, best->value) == direction)
			best = span;
	return best;
}

const struct span *spans_lowest(const struct spans *spans, uint64_t address)
{
	return extreme(spans, address, -1);
}

const struct span *spans_highest(const struct spans *spans, uint64_t address)
{
	return extreme(spans, address, 1);
}
