// SPDX-License-Identifier: LGPL-2.1-or-later
/* Private to libdb: the checksum and compression of a sealed file's sections. */
#pragma once

#include "libdb/format.h"
#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/error.h"

/* Writes @plain, whose first @head_bytes are never compressed. An empty one writes nothing. */
OP_MUST_USE bool odb_section_write(int fd, enum odb_part type, const struct op_buffer *plain,
				   size_t head_bytes, struct op_error *err);

OP_MUST_USE bool odb_section_check(const struct odb_section *section, const void *stored,
				   struct op_error *err);
/* Moves @in from stored bytes to plain ones, which may then be in @room. */
OP_MUST_USE bool odb_section_unpack(const struct odb_section *section, struct op_cursor *in,
				    struct op_buffer *room, struct op_error *err);
