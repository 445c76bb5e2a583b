// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Uses libopagent across a fork and a closing of all descriptors. Prints its child's pid and its
 * own.
 */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <opagent.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
	op_agent_t agent = op_open_agent();
	int status, other;
	pid_t child;

	assert(agent && op_major_version() == 1 && op_minor_version() == 0);
	assert(op_write_native_code(NULL, "f", 1, NULL, 1) == -1 && errno == EINVAL);
	assert(op_close_agent(NULL) == -1 && errno == EINVAL);
	assert(!op_write_debug_line_info(agent, NULL, 0, NULL));
	assert(!op_write_native_code(agent, "parent", 0x1000, NULL, 16));
	child = fork();
	if (!child)
		return op_write_native_code(agent, "child", 0x2000, "code", 4);
	assert(waitpid(child, &status, 0) == child && !status);

	for (int fd = 3; fd < 100; fd++)
		close(fd);
	other = open("other", O_WRONLY | O_CREAT, 0600);
	for (int fd = other + 1; fd < 100; fd++)
		dup2(other, fd);
	assert(!op_write_native_code(agent, "after_close", 0x3000, NULL, 16));
	assert(!op_close_agent(agent) && !lseek(other, 0, SEEK_END));
	printf("%d %d\n", child, getpid());
	return 0;
}
