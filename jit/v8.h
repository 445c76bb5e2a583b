// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mends the file names in V8's line records, whose first bytes some versions destroy. The name of a
 * function, such as "JS:*parse /src/a.js:3:15", has its script's path intact.
 */
#pragma once

#include "libutil/arena.h"
#include "libutil/map.h"

/* A zeroed one is empty. */
struct v8_scripts {
	struct op_map by_remains;
	const char *latest;
	struct op_arena arena;
};

void v8_scripts_release(struct v8_scripts *scripts);

/* Learns from the name of the function whose lines come next. Fails only for want of memory. */
OP_MUST_USE bool v8_scripts_note(struct v8_scripts *scripts, const char *function);

/* The path that @len bytes and a NUL stand for; "" if it cannot be told. */
const char *v8_scripts_mend(const struct v8_scripts *scripts, const char *name, size_t len);
