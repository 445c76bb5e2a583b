// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/peek.h"

#include <sys/uio.h>
#include <unistd.h>

#include "daemon/procfs.h"

#define MAX_PAGES 17

/* A read may end early only between pieces, so each page is one. */
static size_t read_stack(uint32_t tid, uint64_t address, void *room, size_t room_bytes)
{
	struct iovec here = { room, room_bytes }, there[MAX_PAGES];
	const size_t page_bytes = (size_t)getpagesize();
	size_t n_pages = 0;
	ssize_t got;

	for (size_t len; room_bytes && n_pages < MAX_PAGES; room_bytes -= len, address += len) {
		len = OP_MIN(room_bytes, page_bytes - address % page_bytes);
		there[n_pages++] = (struct iovec){ (void *)(uintptr_t)address, len };
	}
	got = process_vm_readv((pid_t)tid, &here, 1, there, n_pages, 0);
	return got < 0 ? 0 : (size_t)got;
}

bool peek_thread(uint32_t pid, uint32_t tid, void *room, size_t room_bytes,
		 struct unwind_input *ret)
{
	*ret = (struct unwind_input){ .stack = room, .in_kernel = true };
	if (!procfs_read_position(pid, tid, &ret->sp, &ret->pc))
		return false;
	ret->stack_bytes = read_stack(tid, ret->sp, room, room_bytes);
	return true;
}
