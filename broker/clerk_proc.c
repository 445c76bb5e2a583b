// SPDX-License-Identifier: GPL-2.0-or-later
/* A clerk's work on processes. Reading one may wait for its locks, so it is all done here. */
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "broker/clerk.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

/* The kernel's default of 65,530 mappings takes a fifth of this. */
#define MAX_TEXT_BYTES (32 * OP_MIB)
#define MAX_MEMORY_BYTES OP_MIB
#define MIN_PAGE_BYTES 4096

static int list_names(const char *path)
{
	OP_SCOPED(op_buffer_release) struct op_buffer names = { 0 };
	OP_SCOPED(op_drop_dir) DIR *dir = opendir(path);

	if (!dir)
		return -1;
	for (struct dirent *entry; (entry = readdir(dir));)
		op_buffer_printf(&names, "%s\n", entry->d_name);
	errno = ENOMEM;
	return names.failed ? -1 : clerk_wrap(names.bytes, names.len);
}

static int read_link(const char *path)
{
	char target[PATH_MAX];
	const ssize_t len = readlink(path, target, sizeof(target));

	return len < 0 ? -1 : clerk_wrap(target, (size_t)len);
}

static int read_text(const char *path)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };
	struct op_error err;

	if (op_read_file(AT_FDCWD, path, MAX_TEXT_BYTES, &text, &err))
		return clerk_wrap(text.bytes, text.len);
	errno = err.os_errno ?: EFBIG;
	return -1;
}

int clerk_open_text(const struct clerk *clerk, const struct message *message)
{
	static const char *const names[] = {
		[BROKER_KALLSYMS] = "kallsyms", [BROKER_MODULES] = "modules",
		[BROKER_PROCESSES] = "",	[BROKER_THREADS] = "task",
		[BROKER_MAPS] = "maps",		[BROKER_PROGRAM] = "exe",
		[BROKER_STATUS] = "status",	[BROKER_CLOCKS] = "timens_offsets",
		[BROKER_STAT] = "stat",		[BROKER_SYSCALL] = "syscall",
	};
	const uint64_t text = message->number;
	char path[64];

	errno = EPERM;
	if (text >= OP_COUNT(names))
		return -1;
	if (text >= BROKER_STAT)
		snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", message->pid, message->tid,
			 names[text]);
	else if (text >= BROKER_THREADS)
		snprintf(path, sizeof(path), "/proc/%d/%s", message->pid, names[text]);
	else
		snprintf(path, sizeof(path), "/proc/%s", names[text]);
	if (text == BROKER_PROCESSES || text == BROKER_THREADS)
		return list_names(path);
	if (text == BROKER_PROGRAM)
		return read_link(path);
	/* The kernel's own lists show addresses by the rights of whoever opened them. */
	return text < BROKER_THREADS || !clerk->is_apart ? open(path, O_RDONLY | O_CLOEXEC)
							 : read_text(path);
}

int clerk_find_owner(const struct message *message, struct broker_file *ret)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", message->pid);
	return stat(path, &ret->st) < 0 ? -1 : NO_DESCRIPTOR;
}

/* A read may end early only between pieces, so each page is one. */
int clerk_read_memory(const struct message *message)
{
	struct iovec here = { .iov_len = OP_MIN(message->bytes, MAX_MEMORY_BYTES) };
	struct iovec there[MAX_MEMORY_BYTES / MIN_PAGE_BYTES + 1];
	OP_SCOPED(op_drop_memory) void *room = here.iov_base = malloc(here.iov_len + 1);
	uint64_t address = message->number;
	size_t n_pages = 0;
	ssize_t got;

	if (!room)
		return -1;
	for (size_t len, left = here.iov_len; left; left -= len, address += len) {
		len = OP_MIN(left, MIN_PAGE_BYTES - address % MIN_PAGE_BYTES);
		there[n_pages++] = (struct iovec){ (void *)(uintptr_t)address, len };
	}
	got = process_vm_readv(message->tid, &here, 1, there, n_pages, 0);
	return got < 0 ? -1 : clerk_wrap(room, (size_t)got);
}
