// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool op_array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes)
{
	size_t doubled = *capacity > SIZE_MAX / 2 ? needed : OP_MAX(*capacity * 2, 8);
	size_t target = OP_MAX(doubled, needed);
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, target, item_bytes);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = target;
	return true;
}

void op_sort(void *items, size_t count, size_t item_bytes,
	     int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, item_bytes, compare);
}
