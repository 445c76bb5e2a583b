// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "control/directory.h"
#include "control/protocol.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "opcontrol/client.h"

/* Connecting would tell for sure, but only root may, and the daemon would wake for it. */
bool daemon_is_running(const char *path)
{
	OP_SCOPED(op_drop_fd) int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char line[32];
	long pid;

	if (faccessat(dir, CONTROL_SOCKET, F_OK, 0) < 0)
		return false;
	if (!op_read_line(dir, DIRECTORY_LOCK, line, sizeof(line)))
		return errno == EACCES;
	pid = strtol(line, NULL, 10);
	return pid > 0 && (!kill((pid_t)pid, 0) || errno == EPERM);
}

bool daemon_call_start(struct daemon_call *call, const char *path, enum order order,
		       const char *argument, struct op_error *err)
{
	static const char *const flags[] = { [ORDER_START] = "--start",
					     [ORDER_STOP] = "--stop",
					     [ORDER_RESET] = "--reset",
					     [ORDER_SAVE] = "--save",
					     [ORDER_EVENTS] = "--event" };
	const char *argv[] = { "opcontrol", "--session-dir", path, flags[order], argument, NULL };
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return op_fail_os(err, "cannot run opcontrol");
	call->pid = fork();
	if (!call->pid) {
		/* Ctrl-C must not end it half way through. */
		setsid();
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		_exit(client_exec(argv));
	}
	op_drop_fd(&ends[1]);
	call->fd = ends[0];
	call->messages.len = 0;
	if (call->pid > 0)
		return true;
	call->pid = 0;
	op_drop_fd(&call->fd);
	return op_fail_os(err, "cannot run opcontrol");
}

bool daemon_call_read(struct daemon_call *call, struct op_error *err)
{
	char bytes[1024];
	ssize_t len = TEMP_FAILURE_RETRY(read(call->fd, bytes, sizeof(bytes)));
	const char *text;
	int status = 0;

	if (len > 0) {
		op_buffer_add(&call->messages, bytes, (size_t)len);
		return false;
	}
	TEMP_FAILURE_RETRY(waitpid(call->pid, &status, 0));
	call->pid = 0;
	op_drop_fd(&call->fd);
	err->code = 0;
	if (!status)
		return true;
	/* The reason comes last. */
	op_buffer_text(&call->messages);
	text = call->messages.len ? op_trim((char *)call->messages.bytes) : "opcontrol failed";
	text = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
	op_error_set(err, OP_ERR_INVALID, "%s", op_after_prefix(text, "opcontrol: ") ?: text);
	return true;
}

void daemon_call_release(struct daemon_call *call)
{
	struct op_error ignored;

	while (call->pid && !daemon_call_read(call, &ignored))
		;
	op_buffer_release(&call->messages);
}
