// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the hooks of the heap share. CALLER must be used in the hook itself, so these are macros. */
#pragma once

#include "agents/mem/next.h"
#include "agents/mem/record.h"

/*
 * The value of @call, which allocates @bytes. An allocator may build one of its functions on
 * another, whose hook has then reported the block already.
 */
#define ALLOCATED(role, bytes, call)                                                               \
	({                                                                                         \
		void *block_;                                                                      \
                                                                                                   \
		thread.last_address = 0;                                                           \
		block_ = (call);                                                                   \
		if ((uintptr_t)block_ != thread.last_address &&                                    \
		    op_unlikely(is_due(block_, bytes)))                                            \
			record_block(ODB_RESOURCE_HEAP, role, block_, bytes, &CALLER);             \
		block_;                                                                            \
	})

#define RELEASING(block)                                                                           \
	do {                                                                                       \
		if (op_unlikely(may_be_live(block)))                                               \
			record_release(ODB_RESOURCE_HEAP, (uintptr_t)(block), 0, &CALLER);         \
	} while (0)

/* From now on free() only reports. */
void heap_stop_freeing(void);
/* Counts the descriptors that were closed in ways that no hook sees. */
void descriptors_review(void);
/* Has the agent's exit handler registered, if no hook has done that. */
void exit_start(void);
/* Finds out whether operator new needs its hooks. */
void cxx_start(void);
