// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The inlined calls of one unit. Its functions are indexed once, and each function's calls when an
 * address first falls in it.
 */
#pragma once

#include "libimage/unit.h"

struct inlined_call {
	Dwarf_Die die;
	uint32_t outer;	      /* One more than the index of the call that it is within, or 0. */
	bool described;	      /* Whether the rest is set. */
	const char *function; /* NULL if unknown. */
	uint64_t file;	      /* Of the call, by its number in the unit's line table. */
	uint32_t line;
};

struct inline_function {
	Dwarf_Die die;
	bool indexed;
	struct inlined_call *calls;
	size_t n_calls;
	size_t capacity;
	struct spans index; /* Of @calls. */
};

/* Set @unit, which is borrowed, and zero the rest. */
struct inlines {
	const struct unit *unit;
	enum {
		INLINES_UNREAD,
		INLINES_SHALLOW,
		INLINES_DEEP
	} depth;
	struct inline_function *functions;
	size_t n_functions;
	size_t capacity;
	struct spans index; /* Of @functions. */
};

/* The calls at an address, from the innermost out. */
struct inline_walk {
	struct inline_function *function;
	uint32_t next;
};

void inlines_release(struct inlines *inlines);

/* Starts a walk, which is valid until the next is started. On failure the walk is empty. */
OP_MUST_USE bool inlines_at(struct inlines *inlines, uint64_t address, struct inline_walk *ret,
			    struct op_error *err);
const struct inlined_call *inlines_next(struct inline_walk *walk); /* NULL at the end. */
