// SPDX-License-Identifier: LGPL-2.1-or-later
/* What opmem.h calls. */
#include "agents/mem/opmem.h"

#include "agents/mem/record.h"

static void pool_alloc(const void *old, const void *block, size_t bytes)
{
	if (old && block)
		record_release(ODB_RESOURCE_POOL, (uintptr_t)old, 0, &CALLER);
	if (is_due(block, bytes))
		record_block(ODB_RESOURCE_POOL, old ? ODB_ROLE_REALLOCATION : ODB_ROLE_ALLOCATION,
			     block, bytes, &CALLER);
}

static void pool_release(const void *start, size_t bytes)
{
	if (start || bytes)
		record_release(ODB_RESOURCE_POOL, (uintptr_t)start, bytes, &CALLER);
}

AGENT_EXPORT const struct opmem_calls opmem_calls_1 = { pool_alloc, pool_release };
