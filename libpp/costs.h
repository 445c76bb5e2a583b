// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: what each source line costs by itself, and through each call that it makes. */
#pragma once

#include "libpp/export.h"
#include "libutil/map.h"

/* Functions go by their symbols' indexes. After those comes one for each image, as a program. */
#define PP_NO_CALLEE UINT32_MAX

struct pp_cost {
	uint32_t function;
	uint32_t callee;
	const char *file; /* NULL if unknown. */
	uint32_t line;
	uint64_t n_calls; /* Exact where calls were counted; otherwise the samples, or 0. */
	/*
	 * One for each series. A call of a function that is on the stack already costs nothing, so
	 * that the calls of any function add up to its inclusive total.
	 */
	uint64_t values[];
};

struct pp_costs {
	struct pp_cost **items; /* By function, file, line and callee. */
	size_t count;
	/* Private. */
	size_t capacity;
	struct op_map index;
	struct op_arena arena;
};

/* Fills a zeroed @costs, which must be released whatever happens. False for want of memory. */
OP_MUST_USE bool pp_costs_build(struct pp_costs *costs, const struct pp_export *export);
void pp_costs_release(struct pp_costs *costs); /* Suits OP_SCOPED. */
