// SPDX-License-Identifier: LGPL-2.1-or-later
/* Memory that is handed out piecemeal and released at once. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

#include "libutil/compiler.h"

struct op_arena {
	struct op_arena_chunk *chunks;
	char *at;
	size_t left;
};

/* Leaves the arena empty and usable. Suits OP_SCOPED. */
void op_arena_release(struct op_arena *arena);

/* Each returns NULL for want of memory. Arrays are zeroed and aligned for any type. */
void *op_arena_array(struct op_arena *arena, size_t count, size_t item_bytes);
char *op_arena_copy(struct op_arena *arena, const void *bytes, size_t len); /* Adds a NUL. */
char *op_arena_text(struct op_arena *arena, const char *text);
char *op_arena_printf(struct op_arena *arena, const char *format, ...) OP_PRINTF(2, 3);
