// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which code was where, and when. An object keeps its spans in a section, in order of birth, as
 * they are laid out here; doc/jit.md describes them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/clock.h"
#include "libutil/compiler.h"

#define JIT_SPANS_SECTION ".opscope.spans"
#define JIT_NEVER UINT64_MAX
/* A runtime may run code for this long before it announces it. */
#define JIT_LATE_NS (2 * OP_NS_PER_S)

struct jit_span {
	uint64_t address; /* In the process. */
	uint64_t placed;  /* In the object. */
	uint64_t born_ns; /* 0 if the format has no times. */
	uint64_t died_ns; /* JIT_NEVER unless it was unloaded or moved. */
	uint32_t size;
	uint32_t order; /* Of its record among all, which decides between equal times. */
};

struct jit_query {
	uint64_t address;
	uint64_t time_ns; /* JIT_NEVER if unknown. */
	uint64_t placed;  /* The answer: the address in the object, or 0. */
};

/*
 * An address belongs to the span that was born over it last, unless that had died; failing that, to
 * one that was born just afterwards. Takes O((spans + queries) log queries). Fails only for want
 * of memory.
 */
OP_MUST_USE bool jit_spans_resolve(const struct jit_span *spans, size_t n_spans,
				   struct jit_query *queries, size_t n_queries);
