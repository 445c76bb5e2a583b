// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Mends the file names in V8's line records, whose first bytes some versions destroy. The name of a
 * function, such as "JS:*parse /src/a.js:3:15", has its script's path intact.
 *
 * V8 also gives inlined code the file of the function that it was inlined into, with its own line
 * and column. Baseline code inlines nothing, so its records tell which script has such a position.
 */
#pragma once

#include "libutil/arena.h"
#include "libutil/map.h"

/* A zeroed one is empty. */
struct v8_scripts {
	struct op_map by_remains;
	const char *latest;
	uint64_t function;		/* A hash of the latest name, without its tier. */
	bool is_baseline, is_optimized; /* Its tier. */
	struct op_map own_positions;	/* By function and position; position 0 if all are there. */
	struct op_map by_position;	/* To the script, or "" if there are several. */
	struct op_arena arena;
};

void v8_scripts_release(struct v8_scripts *scripts);

/* Learns from the name of the function whose lines come next. Fails only for want of memory. */
OP_MUST_USE bool v8_scripts_note(struct v8_scripts *scripts, const char *function);

/* The path that @len bytes and a NUL stand for; "" if it cannot be told. */
const char *v8_scripts_mend(const struct v8_scripts *scripts, const char *name, size_t len);

/*
 * Learns from a position in the latest function, or corrects @path, its mended file, to the script
 * that it was inlined from: "" if that cannot be told. Fails only for want of memory.
 */
OP_MUST_USE bool v8_scripts_place(struct v8_scripts *scripts, uint32_t line, uint32_t column,
				  const char **path);
