// SPDX-License-Identifier: GPL-2.0-or-later
#include "opcontrol/client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "control/protocol.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define PATIENCE_MS 10000

/* Returns -1 with errno set on failure. */
static int connect_to(const char *path)
{
	OP_SCOPED(op_drop_fd) int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	OP_SCOPED(op_drop_fd)
	int fd = dir < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = control_address(dir);

	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return op_take_fd(&fd);
}

static bool becomes_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS) > 0;
}

static enum outcome show_reply(struct control_reply reply, struct op_buffer *output)
{
	if (output)
		op_buffer_add_text(output, reply.output);
	else
		fputs(reply.output, stdout);
	fflush(stdout);
	for (char *line; (line = strsep(&reply.messages, "\n"));)
		if (*line)
			cli_failf("%s", line);
	return reply.is_done ? OUTCOME_DONE : OUTCOME_FAILED;
}

enum outcome client_ask(const char *path, const char *verb, const char *argument,
			struct op_buffer *output)
{
	OP_SCOPED(op_drop_fd) int fd = connect_to(path);
	OP_SCOPED(op_drop_fd) int process = -1;
	char text[CONTROL_MAX_REPLY_BYTES + 1];
	struct ucred daemon = { 0 };
	socklen_t daemon_len = sizeof(daemon);
	ssize_t len;

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ECONNREFUSED))
		return OUTCOME_NO_DAEMON;
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &daemon, &daemon_len) < 0)
		return cli_failf("cannot reach the daemon of %s: %m", path);
	if (daemon.uid != 0)
		return cli_failf("%s/" CONTROL_SOCKET " is not root's; remove it", path);
	if (!verb)
		return OUTCOME_DONE;
	if (!strcmp(verb, CONTROL_SHUTDOWN))
		process = (int)syscall(SYS_pidfd_open, daemon.pid, 0);
	len = snprintf(text, sizeof(text), "%s%s%.512s", verb, argument ? " " : "",
		       argument ? argument : "");
	if (send(fd, text, (size_t)len, MSG_NOSIGNAL) == len && !becomes_readable(fd))
		cli_failf("still waiting for the daemon, pid %d; its disk may be slow", daemon.pid);
	len = TEMP_FAILURE_RETRY(recv(fd, text, sizeof(text) - 1, 0));
	if (len <= 0)
		return cli_failf("the daemon ended without answering; see %s/samples/oprofiled.log",
				 path);
	if (process >= 0)
		becomes_readable(process);
	return show_reply(control_read_reply(text, (size_t)len), output);
}

int client_exec(const char *const *argv)
{
	OP_SCOPED(op_drop_memory) char *installed = op_path_join(OP_BINDIR, argv[0]);
	OP_SCOPED(op_drop_memory)
	char *path = installed ? op_installed_path(argv[0], installed) : NULL;

	if (path)
		execv(path, (char *const *)argv);
	return cli_failf("cannot run %s: %m; install opscope again", path ? path : argv[0]);
}

bool client_spawn(const char *path, bool verbose)
{
	const char *argv[] = { "oprofiled", "--session-dir", path, verbose ? "--verbose" : NULL,
			       NULL };
	int status;
	pid_t pid;

	fflush(stdout);
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (!pid)
		_exit(client_exec(argv));
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return !cli_failf("cannot start the daemon: %m");
	return !status || !cli_failf("the daemon did not start");
}
