// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The names that Lua source gives its functions. Lua itself knows only what a caller calls one,
 * which differs from call to call and is missing after a tail call or a call from C.
 */
#pragma once

#include <stdint.h>

#include "libutil/arena.h"

struct oplua_definition {
	/* Lua gives one of these two as its first line. */
	uint32_t keyword_line;
	uint32_t parameters_line;
	uint32_t last_line;
	const char *name; /* NULL if it is anonymous. */
};

struct oplua_definitions {
	struct oplua_definition *items; /* In the order of the source. */
	size_t count;
};

/* Takes any text, and gives what it has found if memory runs out. The result is in @arena. */
struct oplua_definitions oplua_definitions_scan(const char *source, struct op_arena *arena);
/* The functions that begin on @line are those from @first up to @end. */
void oplua_definitions_at(const struct oplua_definitions *definitions, uint32_t line, size_t *first,
			  size_t *end);
