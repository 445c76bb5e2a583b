// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/bounds.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* No machine has smaller pages. */
#define PAGE_BYTES (4 * OP_KIB)
#define MAX_STACK_BYTES OP_GIB

/* The kernel reads the mask before it finds the request wrong. Sandboxes allow the call. */
static bool is_readable(uint64_t address)
{
	return syscall(SYS_rt_sigprocmask, -1, address, NULL, _NSIG / 8) < 0 && errno != EFAULT;
}

bool bounds_is_readable(uint64_t address, uint64_t bytes)
{
	if (address + bytes < address)
		return false;
	for (uint64_t page = address / PAGE_BYTES * PAGE_BYTES; page < address + bytes;
	     page += PAGE_BYTES)
		if (!is_readable(page))
			return false;
	return true;
}

/* pthread_getattr_np() would allocate, under a lock that our caller may hold. */
void bounds_init(struct bounds *bounds)
{
	uint64_t first_top = getauxval(AT_RANDOM), here = (uintptr_t)&first_top;
	struct rlimit limit = { 0 };
	uint64_t first_bytes;

	getrlimit(RLIMIT_STACK, &limit);
	first_bytes = OP_MIN(limit.rlim_cur, MAX_STACK_BYTES);
	*bounds = (struct bounds){ 0 };
	if (first_top - here < first_bytes) {
		bounds->high = first_top;
		bounds->low = bounds->floor = first_top - first_bytes;
		return;
	}
	/* The C library keeps a thread's descriptor at the top of its stack. */
	bounds->high = (uintptr_t)pthread_self();
	bounds->low = bounds->high / PAGE_BYTES * PAGE_BYTES;
	bounds->floor = bounds->low - OP_MIN(bounds->low, MAX_STACK_BYTES);
}

uint64_t bounds_probe(struct bounds *bounds, uint64_t sp, uint64_t wanted_bytes)
{
	uint64_t page = sp / PAGE_BYTES * PAGE_BYTES;

	while (page < bounds->low && page >= bounds->floor) {
		if (is_readable(bounds->low - PAGE_BYTES))
			bounds->low -= PAGE_BYTES;
		else
			bounds->floor = bounds->low;
	}
	if (sp >= bounds->low && sp < bounds->high)
		return bounds->high;
	bounds->other_low = page;
	do
		page += PAGE_BYTES;
	while (page - sp < wanted_bytes && is_readable(page));
	return bounds->other_high = page;
}
