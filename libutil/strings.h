// SPDX-License-Identifier: LGPL-2.1-or-later
/* A list of strings that it owns. A zeroed list is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "libutil/buffer.h"

struct op_strings {
	char **items;
	size_t count;
	size_t capacity;
};

/* Leaves the list empty and usable. Suits OP_SCOPED. */
void op_strings_release(struct op_strings *list);

/* These fail only for want of memory. */
OP_MUST_USE bool op_strings_add(struct op_strings *list, const char *text);
/* Adds the items of a comma list, trimmed, without the empty ones. "\," is a literal comma. */
OP_MUST_USE bool op_strings_split(struct op_strings *list, const char *text);
/* The same for names of functions, in which a comma within <>, () or [] separates nothing. */
OP_MUST_USE bool op_strings_split_names(struct op_strings *list, const char *text);
/* The same, but a @text that names a file is one item, whatever commas and blanks it has. */
OP_MUST_USE bool op_strings_split_paths(struct op_strings *list, const char *text);

/* Writes the comma list that op_strings_split() reads. */
void op_strings_join(const struct op_strings *list, struct op_buffer *out);
bool op_strings_contain(const struct op_strings *list, const char *text);
void op_strings_sort(struct op_strings *list);
