// SPDX-License-Identifier: LGPL-2.1-or-later
/* Users' text inside other formats. */
#pragma once

#include "libutil/buffer.h"

/* The length of the UTF-8 character at the start of @text, or 0 if the bytes there are not one. */
size_t op_utf8_length(const char *text);

/* For an element or a quoted attribute. A byte that XML cannot hold becomes \xNN. */
void op_add_xml(struct op_buffer *out, const char *text);
/* One field, quoted if it must be. */
void op_add_csv(struct op_buffer *out, const char *text);
/* A string, with its quotes. A byte that is not UTF-8 becomes U+FFFD. */
void op_add_json(struct op_buffer *out, const char *text);
