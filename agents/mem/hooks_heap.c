// SPDX-License-Identifier: LGPL-2.1-or-later
/* The allocation functions of C. */
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "agents/mem/hooks.h"

DECLARE_NEXT_ALLOCATOR(malloc);
DECLARE_NEXT_ALLOCATOR(calloc);
DECLARE_NEXT_ALLOCATOR(realloc);
DECLARE_NEXT_ALLOCATOR(free);
DECLARE_NEXT(memalign);
DECLARE_NEXT(aligned_alloc);
DECLARE_NEXT(posix_memalign);
DECLARE_NEXT(valloc);
DECLARE_NEXT(pvalloc);

AGENT_EXPORT void free_sized(void *block, size_t bytes);
AGENT_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t bytes);

/* The size to record for a block that operator new has rounded up. */
static inline size_t as_asked(size_t bytes, size_t alignment)
{
	uint64_t asked = thread.asked_bytes;

	if (op_likely(!asked))
		return bytes;
	thread.asked_bytes = 0;
	return bytes - (asked - 1) <= alignment ? asked - 1 : bytes;
}

AGENT_EXPORT void *malloc(size_t bytes)
{
	size_t asked = as_asked(bytes, 1);

	return ALLOCATED(ODB_ROLE_ALLOCATION, asked, NEXT(malloc)(bytes));
}

static bool is_in_loader(uint64_t pc)
{
	const ElfW(Ehdr) *loader = (const void *)_r_debug.r_ldbase;
	const ElfW(Phdr) *segments =
		loader ? (const void *)((const char *)loader + loader->e_phoff) : NULL;

	for (size_t i = 0; loader && i < loader->e_phnum; i++)
		if (pc - (uintptr_t)loader - segments[i].p_vaddr < segments[i].p_memsz)
			return true;
	return false;
}

AGENT_EXPORT void *calloc(size_t count, size_t each)
{
	size_t bytes = count * each;

	/* Before glibc 2.34, dlsym() asks for memory, and does without it. */
	if (op_unlikely(!next_calloc.function && thread.is_muted))
		return NULL;
	/* The loader's list of a new thread's variables has an entry for the agent's. */
	if (op_unlikely(each == 2 * sizeof(void *)) && count > 1 && is_in_loader(CALLER.pc))
		bytes -= each;
	return ALLOCATED(ODB_ROLE_ALLOCATION, bytes, NEXT(calloc)(count, each));
}

static __attribute__((noinline)) void *move(void *old, size_t bytes, const struct caller *caller)
{
	struct doubtful_release release = { 0 };
	bool is_reported;
	void *block;

	if (may_be_live(old))
		release = record_doubt(ODB_RESOURCE_HEAP, old);
	thread.last_address = 0;
	block = NEXT(realloc)(old, bytes);
	is_reported = (uintptr_t)block == thread.last_address;
	record_outcome(&release, block || !bytes, caller);
	if (!is_reported && is_due(block, bytes))
		record_block(ODB_RESOURCE_HEAP, old ? ODB_ROLE_REALLOCATION : ODB_ROLE_ALLOCATION,
			     block, bytes, caller);
	return block;
}

AGENT_EXPORT void *realloc(void *old, size_t bytes)
{
	return move(old, bytes, &CALLER);
}

AGENT_EXPORT void *reallocarray(void *old, size_t count, size_t each)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, each, &bytes)) {
		errno = ENOMEM;
		return NULL;
	}
	return move(old, bytes, &CALLER);
}

static void keep(void *block OP_UNUSED)
{
}

void heap_stop_freeing(void)
{
	next_free.function = keep;
}

AGENT_EXPORT void free(void *block)
{
	RELEASING(block);
	/* dlsym() frees its last error, which may be while it looks for this. */
	if (op_likely(next_free.function || !thread.is_muted))
		NEXT(free)(block);
}

void free_sized(void *block, size_t bytes OP_UNUSED)
{
	RELEASING(block);
	NEXT(free)(block);
}

void free_aligned_sized(void *block, size_t alignment OP_UNUSED, size_t bytes OP_UNUSED)
{
	RELEASING(block);
	NEXT(free)(block);
}

AGENT_EXPORT void *memalign(size_t alignment, size_t bytes)
{
	size_t asked = as_asked(bytes, alignment);

	return ALLOCATED(ODB_ROLE_ALLOCATION, asked, NEXT(memalign)(alignment, bytes));
}

AGENT_EXPORT void *aligned_alloc(size_t alignment, size_t bytes)
{
	size_t asked = as_asked(bytes, alignment);

	return ALLOCATED(ODB_ROLE_ALLOCATION, asked, NEXT(aligned_alloc)(alignment, bytes));
}

AGENT_EXPORT int posix_memalign(void **ret, size_t alignment, size_t bytes)
{
	size_t asked = as_asked(bytes, alignment);
	int error;

	ALLOCATED(ODB_ROLE_ALLOCATION, asked,
		  (error = NEXT(posix_memalign)(ret, alignment, bytes)) ? NULL : *ret);
	return error;
}

AGENT_EXPORT void *valloc(size_t bytes)
{
	return ALLOCATED(ODB_ROLE_ALLOCATION, bytes, NEXT(valloc)(bytes));
}

AGENT_EXPORT void *pvalloc(size_t bytes)
{
	return ALLOCATED(ODB_ROLE_ALLOCATION, bytes, NEXT(pvalloc)(bytes));
}
