// SPDX-License-Identifier: GPL-2.0-or-later
#include "broker/clerk.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "libutil/file.h"
#include "libutil/scoped.h"

int clerk_wrap(const void *bytes, size_t len)
{
	OP_SCOPED(op_drop_fd) int fd = memfd_create("reply", MFD_CLOEXEC);

	return fd >= 0 && op_write_all(fd, bytes, len) && !lseek(fd, 0, SEEK_SET) ? op_take_fd(&fd)
										  : -1;
}

static int open_counter(const struct message *message, int cgroup)
{
	struct perf_event_attr attr = message->attr;

	attr.size = sizeof(attr);
	return (int)syscall(SYS_perf_event_open, &attr, cgroup < 0 ? message->pid : cgroup,
			    message->cpu, -1,
			    PERF_FLAG_FD_CLOEXEC | (cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP));
}

/* Only the first to map a buffer is held to the limit on locked memory. */
static int hold_ring(struct clerk *clerk, int counter, size_t bytes)
{
	if (clerk->ring_bytes)
		munmap(clerk->ring, clerk->ring_bytes);
	clerk->ring_bytes = 0;
	if (counter < 0)
		return NO_DESCRIPTOR;
	clerk->ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
	if (clerk->ring == MAP_FAILED)
		return -1;
	clerk->ring_bytes = bytes;
	return NO_DESCRIPTOR;
}

/* No one else sees a mount that is attached nowhere, and it goes with its last descriptor. */
static int mount_tracefs(void)
{
	OP_SCOPED(op_drop_fd) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	OP_SCOPED(op_drop_fd) int root = -1;

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	return root < 0 ? -1 : openat(root, "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int clerk_handle(void *context, const struct message *message, int fd, struct reply *reply)
{
	struct clerk *clerk = context;

	switch (message->verb) {
	case VERB_OPEN_COUNTER:
		return open_counter(message, fd);
	case VERB_HOLD_RING:
		return hold_ring(clerk, fd, message->bytes);
	case VERB_MOUNT_TRACEFS:
		return mount_tracefs();
	case VERB_DESCRIBE_BPF:
		return clerk_describe_bpf((uint32_t)message->number);
	case VERB_OPEN_TEXT:
		return clerk_open_text(clerk, message);
	case VERB_FIND_OWNER:
		return clerk_find_owner(message, &reply->file);
	case VERB_READ_MEMORY:
		return clerk_read_memory(message);
	case VERB_OPEN_BINARY:
	case VERB_COPY_BINARY:
		return clerk_open_binary(clerk, message, fd < 0 ? AT_FDCWD : fd, &reply->file);
	case VERB_OPEN_DUMP:
		return clerk_open_dump(clerk, message, fd, &reply->file);
	case VERB_OPEN_PLACE:
		return clerk_open_place(message, fd, &reply->file);
	case VERB_OPEN_GRANTED:
		return clerk_open_granted(clerk, message->path, fd);
	case VERB_OPEN_CACHED:
		return clerk_open_cached(message->path);
	case VERB_ADD_TO_CACHE:
		return clerk_add_to_cache(message->path, fd);
	default:
		errno = EPERM;
		return -1;
	}
}
