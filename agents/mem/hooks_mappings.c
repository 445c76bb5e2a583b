// SPDX-License-Identifier: LGPL-2.1-or-later
/* Anonymous mappings. Those that the C library makes for itself pass no hook. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agents/mem/hooks.h"

DECLARE_NEXT(mmap);
DECLARE_NEXT(mmap64);
DECLARE_NEXT(munmap);
DECLARE_NEXT(mremap);

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker sends the agent's calls here. */
void *__wrap_mmap(void *hint, size_t bytes, int protection, int flags, int fd, off_t offset);
int __wrap_munmap(void *start, size_t bytes);

void *__wrap_mmap(void *hint, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	return NEXT(mmap)(hint, bytes, protection, flags, fd, offset);
}

int __wrap_munmap(void *start, size_t bytes)
{
	return NEXT(munmap)(start, bytes);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

static uint64_t in_pages(size_t bytes)
{
	uint64_t page_bytes = getpagesize();

	return OP_ROUND_UP(bytes, page_bytes);
}

static bool unmapping(void *start, size_t bytes, const struct caller *caller)
{
	return bytes && (uintptr_t)start % getpagesize() == 0 &&
	       record_release(ODB_RESOURCE_MAPPING, (uintptr_t)start, in_pages(bytes), caller);
}

static void *mapped(void *start, size_t bytes, int flags, enum odb_role role,
		    const struct caller *caller)
{
	if (start != MAP_FAILED && flags & MAP_FIXED)
		unmapping(start, bytes, caller);
	if (start != MAP_FAILED && flags & MAP_ANONYMOUS)
		record_resource(ODB_RESOURCE_MAPPING, role, (uintptr_t)start, in_pages(bytes), NULL,
				caller);
	return start;
}

AGENT_EXPORT void *mmap(void *hint, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	return mapped(NEXT(mmap)(hint, bytes, protection, flags, fd, offset), bytes, flags,
		      ODB_ROLE_ALLOCATION, &CALLER);
}

AGENT_EXPORT void *mmap64(void *hint, size_t bytes, int protection, int flags, int fd,
			  off64_t offset)
{
	return mapped(NEXT(mmap64)(hint, bytes, protection, flags, fd, offset), bytes, flags,
		      ODB_ROLE_ALLOCATION, &CALLER);
}

AGENT_EXPORT int munmap(void *start, size_t bytes)
{
	unmapping(start, bytes, &CALLER);
	return NEXT(munmap)(start, bytes);
}

AGENT_EXPORT void *mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...)
{
	uint64_t before_ns = record_now();
	void *start, *wanted;
	bool is_anonymous;
	va_list more;

	va_start(more, flags);
	wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(more, void *) : NULL;
	va_end(more);
	start = NEXT(mremap)(old, old_bytes, bytes, flags, wanted);
	if (start == MAP_FAILED || !old_bytes || flags & MREMAP_DONTUNMAP)
		return start;
	is_anonymous = record_late_release(ODB_RESOURCE_MAPPING, (uintptr_t)old,
					   in_pages(old_bytes), before_ns, &CALLER);
	return mapped(start, bytes, MAP_FIXED | (is_anonymous ? MAP_ANONYMOUS : 0),
		      ODB_ROLE_REALLOCATION, &CALLER);
}
