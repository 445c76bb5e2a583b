// SPDX-License-Identifier: GPL-2.0-or-later
/* Sweeps through time, painting each span over the addresses that are asked about. */
#include "jit/spans.h"

#include <string.h>

#include "libutil/array.h"
#include "libutil/scoped.h"

/* A segment tree whose leaves are @addresses. A leaf shows the highest coat on its way up. */
struct canvas {
	uint64_t *addresses;
	size_t *coats;
	size_t count;
};

static size_t first_leaf_from(const struct canvas *canvas, uint64_t address)
{
	size_t low = 0, high = canvas->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (canvas->addresses[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return canvas->count + low;
}

/* Each @coat is higher than those before. */
static void paint(struct canvas *canvas, const struct jit_span *span, size_t coat)
{
	size_t low = first_leaf_from(canvas, span->address);
	size_t high = first_leaf_from(canvas, span->address + span->size);

	for (; low < high; low /= 2, high /= 2) {
		if (low % 2)
			canvas->coats[low++] = coat;
		if (high % 2)
			canvas->coats[--high] = coat;
	}
}

static size_t coat_at(const struct canvas *canvas, uint64_t address)
{
	size_t coat = 0;

	for (size_t at = first_leaf_from(canvas, address); at; at /= 2)
		coat = OP_MAX(coat, canvas->coats[at]);
	return coat;
}

static void answer(struct jit_query *query, const struct jit_span *span)
{
	query->placed = span->placed + (query->address - span->address);
}

static void find_earlier(struct canvas *canvas, const struct jit_span *spans, size_t n_spans,
			 struct jit_query **queries, size_t n_queries)
{
	for (size_t i = 0, painted = 0; i < n_queries; i++) {
		struct jit_query *query = queries[i];
		size_t coat;

		for (; painted < n_spans && spans[painted].born_ns <= query->time_ns; painted++)
			paint(canvas, &spans[painted], painted + 1);
		coat = coat_at(canvas, query->address);
		if (coat &&
		    (query->time_ns < spans[coat - 1].died_ns || query->time_ns == JIT_NEVER))
			answer(query, &spans[coat - 1]);
	}
}

static void find_later(struct canvas *canvas, const struct jit_span *spans, size_t n_spans,
		       struct jit_query **queries, size_t n_queries)
{
	for (size_t i = n_queries, left = n_spans; i--;) {
		struct jit_query *query = queries[i];
		size_t coat;

		if (query->placed)
			continue;
		for (; left && spans[left - 1].born_ns > query->time_ns; left--)
			paint(canvas, &spans[left - 1], n_spans - left + 1);
		coat = coat_at(canvas, query->address);
		if (coat && spans[n_spans - coat].born_ns - query->time_ns <= JIT_LATE_NS)
			answer(query, &spans[n_spans - coat]);
	}
}

static int compare_addresses(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_times(const void *left, const void *right)
{
	const struct jit_query *a = *(struct jit_query *const *)left;
	const struct jit_query *b = *(struct jit_query *const *)right;

	return OP_COMPARE(a->time_ns, b->time_ns);
}

bool jit_spans_resolve(const struct jit_span *spans, size_t n_spans, struct jit_query *queries,
		       size_t n_queries)
{
	OP_SCOPED(op_drop_memory)
	struct jit_query **by_time = calloc(n_queries + 1, sizeof(void *));
	OP_SCOPED(op_drop_memory) uint64_t *addresses = calloc(n_queries + 1, sizeof(*addresses));
	OP_SCOPED(op_drop_memory) size_t *coats = calloc(n_queries + 1, 2 * sizeof(*coats));
	struct canvas canvas = { addresses, coats, n_queries };

	if (!by_time || !addresses || !coats)
		return false;
	for (size_t i = 0; i < n_queries; i++) {
		by_time[i] = &queries[i];
		addresses[i] = queries[i].address;
		queries[i].placed = 0;
	}
	op_sort(by_time, n_queries, sizeof(void *), compare_times);
	op_sort(addresses, n_queries, sizeof(*addresses), compare_addresses);
	find_earlier(&canvas, spans, n_spans, by_time, n_queries);
	memset(coats, 0, 2 * n_queries * sizeof(*coats));
	find_later(&canvas, spans, n_spans, by_time, n_queries);
	return true;
}
