// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A FUSE server on which every name is a copy of FILE: one_file_fs MOUNT FILE [deaf] COMMAND...
 * It runs COMMAND once mounted, and ends with it. If deaf, it never answers root. Run it in a mount
 * namespace of its own.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define FILE_NODE 2

static int fuse, file;
static char in[1 << 18] __attribute__((aligned(8))), data[1 << 20];

static void answer(const struct fuse_in_header *request, int error, const void *body, size_t len)
{
	struct fuse_out_header header = { sizeof(header) + len, -error, request->unique };

	if (writev(fuse, (struct iovec[]){ { &header, sizeof(header) }, { (void *)body, len } },
		   2) < 0)
		perror("one_file_fs");
}

static struct fuse_attr attributes(uint64_t node)
{
	return (struct fuse_attr){ .ino = node,
				   .size = lseek(file, 0, SEEK_END),
				   .mode = (node == FILE_NODE ? S_IFREG : S_IFDIR) | 0755,
				   .nlink = 1 };
}

static void serve(const struct fuse_in_header *request)
{
	const struct fuse_read_in *range = (const void *)(request + 1);
	struct fuse_init_out init = { FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION,
				      .max_write = 4096 };
	struct fuse_entry_out entry = { FILE_NODE, .entry_valid = 60, .attr_valid = 60,
					.attr = attributes(FILE_NODE) };
	struct fuse_attr_out attr = { .attr_valid = 60, .attr = attributes(request->nodeid) };

	if (request->opcode == FUSE_INIT)
		answer(request, 0, &init, sizeof(init));
	else if (request->opcode == FUSE_LOOKUP)
		answer(request, 0, &entry, sizeof(entry));
	else if (request->opcode == FUSE_GETATTR)
		answer(request, 0, &attr, sizeof(attr));
	else if (request->opcode == FUSE_OPEN)
		answer(request, 0, &(struct fuse_open_out){ 0 }, sizeof(struct fuse_open_out));
	else if (request->opcode == FUSE_STATFS)
		answer(request, 0, &(struct fuse_statfs_out){ 0 }, sizeof(struct fuse_statfs_out));
	else if (request->opcode == FUSE_READ)
		answer(request, 0, data, pread(file, data, range->size, (off_t)range->offset));
	else if (request->opcode != FUSE_FORGET && request->opcode != FUSE_BATCH_FORGET &&
		 request->opcode != FUSE_INTERRUPT)
		answer(request, ENOSYS, NULL, 0);
}

int main(int argc, char **argv)
{
	const struct fuse_in_header *request = (const void *)in;
	const int is_deaf = argc > 3 && !strcmp(argv[3], "deaf");
	char options[128];
	int status = 0;
	pid_t command;

	if (argc < 4 + is_deaf)
		return 2;
	fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	file = open(argv[2], O_RDONLY | O_CLOEXEC);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
		 fuse);
	if (mount("test", argv[1], "fuse", 0, options) < 0)
		return 77;
	command = fork();
	if (!command)
		_exit(execvp(argv[3 + is_deaf], argv + 3 + is_deaf) ? 127 : 0);
	/* A busy machine must not make it seem deaf. */
	setpriority(PRIO_PROCESS, 0, -20);
	while (!waitpid(command, &status, WNOHANG))
		if (poll(&(struct pollfd){ .fd = fuse, .events = POLLIN }, 1, 20) > 0 &&
		    read(fuse, in, sizeof(in)) > 0 &&
		    (!is_deaf || request->uid || request->opcode == FUSE_INIT))
			serve(request);
	return !!status;
}
