// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/buffer.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libutil/array.h"

void op_buffer_release(struct op_buffer *buffer)
{
	if (buffer->fixed)
		return;
	free(buffer->bytes);
	*buffer = (struct op_buffer){ 0 };
}

void *op_buffer_extend(struct op_buffer *buffer, size_t len)
{
	size_t needed;

	if (buffer->failed || __builtin_add_overflow(buffer->len, len, &needed) ||
	    (buffer->fixed && needed > buffer->capacity) ||
	    !op_reserve(buffer->bytes, buffer->capacity, OP_MAX(needed, 1))) {
		buffer->failed = true;
		return NULL;
	}
	buffer->len = needed;
	return buffer->bytes + needed - len;
}

void op_buffer_add(struct op_buffer *buffer, const void *bytes, size_t len)
{
	void *room = len ? op_buffer_extend(buffer, len) : NULL;

	if (room)
		memcpy(room, bytes, len);
}

void op_buffer_fill(struct op_buffer *buffer, char byte, size_t count)
{
	void *room = count ? op_buffer_extend(buffer, count) : NULL;

	if (room)
		memset(room, byte, count);
}

void op_buffer_add_text(struct op_buffer *buffer, const char *text)
{
	op_buffer_add(buffer, text, strlen(text));
}

void op_buffer_add_uint(struct op_buffer *buffer, uint64_t value, size_t len)
{
	uint64_t little = htole64(value);

	op_buffer_add(buffer, &little, len);
}

void op_buffer_add_number(struct op_buffer *buffer, uint64_t value, size_t len, bool big_endian)
{
	op_buffer_add_uint(buffer, big_endian ? __builtin_bswap64(value) >> (64 - 8 * len) : value,
			   len);
}

void op_buffer_add_uleb(struct op_buffer *buffer, uint64_t value)
{
	uint8_t bytes[10];
	size_t len = 0;

	for (; value > 0x7f; value >>= 7)
		bytes[len++] = (uint8_t)value | 0x80;
	bytes[len++] = (uint8_t)value;
	op_buffer_add(buffer, bytes, len);
}

void op_buffer_add_sleb(struct op_buffer *buffer, int64_t value)
{
	uint8_t bytes[10];
	size_t len = 0;

	for (; value < -64 || value > 63; value >>= 7)
		bytes[len++] = (uint8_t)value | 0x80;
	bytes[len++] = (uint8_t)value & 0x7f;
	op_buffer_add(buffer, bytes, len);
}

void op_buffer_printf(struct op_buffer *buffer, const char *format, ...)
{
	char usual[128], *room;
	va_list args;
	int len;

	va_start(args, format);
	len = vsnprintf(usual, sizeof(usual), format, args);
	va_end(args);
	room = op_buffer_extend(buffer, len < 0 ? SIZE_MAX : (size_t)len + 1);
	if (!room)
		return;
	va_start(args, format);
	if ((size_t)len < sizeof(usual))
		memcpy(room, usual, (size_t)len + 1);
	else
		vsnprintf(room, (size_t)len + 1, format, args);
	va_end(args);
	buffer->len--;
}

const char *op_buffer_text(struct op_buffer *buffer)
{
	op_buffer_add(buffer, "", 1);
	if (buffer->failed)
		return "";
	buffer->len--;
	return (const char *)buffer->bytes;
}
