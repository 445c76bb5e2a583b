// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (16 * OP_KIB)

struct op_arena_chunk {
	struct op_arena_chunk *next;
	alignas(max_align_t) char bytes[];
};

void op_arena_release(struct op_arena *arena)
{
	for (struct op_arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	*arena = (struct op_arena){ 0 };
}

static char *add_chunk(struct op_arena *arena, size_t len)
{
	struct op_arena_chunk *chunk = len < SIZE_MAX / 2 ? calloc(1, sizeof(*chunk) + len) : NULL;

	if (!chunk)
		return NULL;
	chunk->next = arena->chunks;
	arena->chunks = chunk;
	return chunk->bytes;
}

static void *take(struct op_arena *arena, size_t len, size_t alignment)
{
	size_t padding = -(uintptr_t)arena->at & (alignment - 1);

	if (len > CHUNK_BYTES / 4)
		return add_chunk(arena, len);
	if (!arena->at || padding + len > arena->left) {
		char *bytes = add_chunk(arena, CHUNK_BYTES);

		if (!bytes)
			return NULL;
		arena->at = bytes;
		arena->left = CHUNK_BYTES;
		padding = 0;
	}
	arena->at += padding + len;
	arena->left -= padding + len;
	return arena->at - len;
}

void *op_arena_array(struct op_arena *arena, size_t count, size_t item_bytes)
{
	size_t len;

	if (__builtin_mul_overflow(count, item_bytes, &len))
		return NULL;
	return take(arena, len, alignof(max_align_t));
}

char *op_arena_copy(struct op_arena *arena, const void *bytes, size_t len)
{
	char *copy = len < SIZE_MAX ? take(arena, len + 1, 1) : NULL;

	if (copy && len)
		memcpy(copy, bytes, len);
	return copy;
}

char *op_arena_text(struct op_arena *arena, const char *text)
{
	return op_arena_copy(arena, text, strlen(text));
}

char *op_arena_printf(struct op_arena *arena, const char *format, ...)
{
	va_list args;
	char *text;
	int len;

	va_start(args, format);
	len = vsnprintf(NULL, 0, format, args);
	va_end(args);
	text = len < 0 ? NULL : take(arena, (size_t)len + 1, 1);
	if (!text)
		return NULL;
	va_start(args, format);
	vsnprintf(text, (size_t)len + 1, format, args);
	va_end(args);
	return text;
}
