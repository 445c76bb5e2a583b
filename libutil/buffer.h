// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A run of bytes being built; the counterpart of op_cursor. When it cannot grow it sets @failed
 * and ignores further writes, so the caller checks once. A zeroed buffer is empty and on the heap.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/compiler.h"

struct op_buffer {
	uint8_t *bytes;
	size_t len;
	size_t capacity;
	bool fixed;
	bool failed;
};

/* A buffer that fills the caller's storage and never allocates. */
static inline struct op_buffer op_buffer_over(void *storage, size_t capacity)
{
	return (struct op_buffer){ .bytes = storage, .capacity = capacity, .fixed = true };
}

/* Leaves a heap buffer empty and usable. Suits OP_SCOPED. */
void op_buffer_release(struct op_buffer *buffer);

/* Adds @len uninitialized bytes and returns them, or NULL. */
void *op_buffer_extend(struct op_buffer *buffer, size_t len);

void op_buffer_add(struct op_buffer *buffer, const void *bytes, size_t len);
void op_buffer_fill(struct op_buffer *buffer, char byte, size_t count);
void op_buffer_add_text(struct op_buffer *buffer, const char *text); /* Without the NUL. */
void op_buffer_add_uint(struct op_buffer *buffer, uint64_t value, size_t len); /* Little-endian. */
/* The same in either byte order. */
void op_buffer_add_number(struct op_buffer *buffer, uint64_t value, size_t len, bool big_endian);
void op_buffer_add_uleb(struct op_buffer *buffer, uint64_t value);
void op_buffer_add_sleb(struct op_buffer *buffer, int64_t value);
void op_buffer_printf(struct op_buffer *buffer, const char *format, ...) OP_PRINTF(2, 3);

/* The contents with a NUL after them, valid until the next write; "" if the buffer has failed. */
const char *op_buffer_text(struct op_buffer *buffer);
