// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A bounds-checked reader of bytes that come from outside. A read past the end yields zeros and
 * sets @failed, which stays set, so a parser checks once after a run of reads. Numbers are
 * little-endian.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "libutil/compiler.h"

struct op_cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct op_cursor op_cursor_over(const void *bytes, size_t len)
{
	const uint8_t *at = bytes;

	return (struct op_cursor){ .at = at, .end = len ? at + len : at };
}

static inline size_t op_cursor_left(const struct op_cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline void op_cursor_fail(struct op_cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Steps over @len bytes and returns where they start, or NULL. */
static inline const void *op_cursor_bytes(struct op_cursor *cursor, uint64_t len)
{
	const uint8_t *start = cursor->at;

	if (op_unlikely(len > op_cursor_left(cursor))) {
		op_cursor_fail(cursor);
		return NULL;
	}
	/* Only an empty cursor is over NULL, which the analyzer cannot tell. */
	if (len && !start)
		__builtin_unreachable();
	if (len)
		cursor->at += len;
	return start;
}

/* Steps over @len bytes and returns a cursor confined to them. */
static inline struct op_cursor op_cursor_slice(struct op_cursor *cursor, uint64_t len)
{
	const void *start = op_cursor_bytes(cursor, len);
	struct op_cursor slice = op_cursor_over(start, start ? len : 0);

	slice.failed = cursor->failed;
	return slice;
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t op_cursor_uint(struct op_cursor *cursor, size_t len)
{
	const void *bytes = op_cursor_bytes(cursor, len);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, len);
	return le64toh(value);
}

static inline uint8_t op_cursor_u8(struct op_cursor *cursor)
{
	return (uint8_t)op_cursor_uint(cursor, 1);
}

static inline uint16_t op_cursor_u16(struct op_cursor *cursor)
{
	return (uint16_t)op_cursor_uint(cursor, 2);
}

static inline uint32_t op_cursor_u32(struct op_cursor *cursor)
{
	return (uint32_t)op_cursor_uint(cursor, 4);
}

static inline uint64_t op_cursor_u64(struct op_cursor *cursor)
{
	return op_cursor_uint(cursor, 8);
}

static inline uint64_t op_cursor_leb128(struct op_cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	if (op_likely(!is_signed && cursor->at < cursor->end && *cursor->at < 0x80))
		return *cursor->at++;
	for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift < 57)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	op_cursor_fail(cursor);
	return 0;
}

static inline uint64_t op_cursor_uleb(struct op_cursor *cursor)
{
	return op_cursor_leb128(cursor, false);
}

static inline int64_t op_cursor_sleb(struct op_cursor *cursor)
{
	return (int64_t)op_cursor_leb128(cursor, true);
}

/* A NUL-terminated string in place; "" on failure. */
static inline const char *op_cursor_string(struct op_cursor *cursor)
{
	size_t left = op_cursor_left(cursor);
	const char *text = (const char *)cursor->at;
	const uint8_t *nul = left ? memchr(cursor->at, 0, left) : NULL;

	if (!nul) {
		op_cursor_fail(cursor);
		return "";
	}
	cursor->at = nul + 1;
	return text;
}
