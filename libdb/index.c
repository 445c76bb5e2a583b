// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/index.h"

#include <sys/mman.h>

#define FIRST_SLOTS 512

void odb_index_release(struct odb_index *index)
{
	if (index->slots)
		munmap(index->slots, (index->mask + 1) * sizeof(*index->slots));
	*index = (struct odb_index){ 0 };
}

void odb_index_add(struct odb_index *index, uint32_t hash, uint64_t position)
{
	size_t at = hash & index->mask;

	while (index->slots[at].eighths)
		at = (at + 1) & index->mask;
	index->slots[at] = (struct odb_slot){ hash, (uint32_t)(position / 8) };
	index->count++;
}

bool odb_index_reserve(struct odb_index *index)
{
	size_t n_slots = index->slots ? index->mask + 1 : 0;
	struct odb_index grown = { .mask = OP_MAX(2 * n_slots, FIRST_SLOTS) - 1 };

	if (index->count < n_slots / 8 * 5)
		return true;
	grown.slots = mmap(NULL, (grown.mask + 1) * sizeof(*grown.slots), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (grown.slots == MAP_FAILED)
		return false;
	for (size_t i = 0; i < n_slots; i++)
		if (index->slots[i].eighths)
			odb_index_add(&grown, index->slots[i].hash,
				      odb_slot_position(&index->slots[i]));
	odb_index_release(index);
	*index = grown;
	return true;
}
