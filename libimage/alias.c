// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/alias.h"

#include <string.h>

#include "libutil/compiler.h"
#include "libutil/text.h"

/* The kernel's linker script puts labels such as _stext at the start of a function. */
static bool is_boundary(const char *name)
{
	return !strcmp(name, "_stext") || !strcmp(name, "_text") || !strcmp(name, "_sinittext") ||
	       op_ends_with(name, "_text_start") || op_ends_with(name, "_text_end");
}

bool alias_is_better(struct alias a, struct alias b)
{
	const int order[] = {
		OP_COMPARE(is_boundary(a.name), is_boundary(b.name)),
		OP_COMPARE(a.local, b.local),
		OP_COMPARE(a.name[0] == '_', b.name[0] == '_'),
		OP_COMPARE(a.obsolete, b.obsolete),
		OP_COMPARE(a.weak, b.weak),
		OP_COMPARE(strcspn(a.name, "@"), strcspn(b.name, "@")),
	};

	for (size_t i = 0; i < OP_COUNT(order); i++)
		if (order[i])
			return order[i] < 0;
	return strcmp(a.name, b.name) < 0;
}
