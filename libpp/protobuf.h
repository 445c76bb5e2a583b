// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: the two kinds of field that a protocol buffer needs for pprof. */
#pragma once

#include "libutil/buffer.h"

/* A number that is 0 is left out, as readers assume it. */
static inline void pb_add_number(struct op_buffer *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	op_buffer_add_uleb(out, field << 3);
	op_buffer_add_uleb(out, value);
}

/* Moves @content, which is a message, a string or packed numbers, into a field of @out. */
static inline void pb_add_nested(struct op_buffer *out, unsigned field, struct op_buffer *content)
{
	op_buffer_add_uleb(out, field << 3 | 2);
	op_buffer_add_uleb(out, content->len);
	op_buffer_add(out, content->bytes, content->len);
	out->failed |= content->failed;
	content->len = 0;
}
