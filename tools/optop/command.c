// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/optop/command.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "daemon/procfs.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

#define KEPT_BYTES ((off_t)(256 * OP_KIB))
#define KILL_AFTER_MS 2000
#define LOOK_EVERY_MS 10

/* A pipe would hold the command up whenever we are busy. */
static int open_output(void)
{
	const char *dir = getenv("TMPDIR");
	int fd = open(dir && *dir ? dir : "/tmp", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);

	fd = fd < 0 ? memfd_create("output", MFD_CLOEXEC) : fd;
	fcntl(fd, F_SETFL, O_APPEND);
	return fd;
}

bool command_start(struct command *command, const char *const *argv, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int empty = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int ours[STDERR_FILENO + 1];
	bool ok;

	command->output = open_output();
	if (command->output < 0 || empty < 0)
		return op_fail_os(err, "cannot keep the output of %s", argv[0]);
	command->exists = true;
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		ours[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
		if (ours[fd] >= 0)
			dup2(fd == STDIN_FILENO ? empty : command->output, fd);
	}
	ok = cli_child_start(&command->child, argv, err);
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (ours[fd] >= 0)
			dup2(ours[fd], fd);
		op_drop_fd(&ours[fd]);
	}
	return ok;
}

static off_t kept_start(const struct command *command, off_t *end)
{
	struct stat st;

	*end = fstat(command->output, &st) < 0 ? 0 : st.st_size;
	return OP_MAX(*end, KEPT_BYTES) - KEPT_BYTES;
}

bool command_tend(struct command *command)
{
	off_t end, start = command->exists ? kept_start(command, &end) : 0;
	int how;

	if (start)
		fallocate(command->output, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, start);
	if (!command->child.pid || waitpid(command->child.pid, &how, WNOHANG) <= 0)
		return false;
	command->child.pid = 0;
	command->status = WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);
	return true;
}

bool command_output(const struct command *command, struct op_buffer *out)
{
	off_t end, start = kept_start(command, &end);
	size_t len = (size_t)(end - start);
	OP_SCOPED(op_drop_memory) char *bytes = malloc(len + 1);
	const char *first = bytes;

	if (!bytes || !op_read_at(command->output, bytes, len, (uint64_t)start))
		return false;
	if (start && memchr(bytes, '\n', len))
		first = (char *)memchr(bytes, '\n', len) + 1;
	op_buffer_add(out, first, len - (size_t)(first - bytes));
	return start;
}

/* A shell that is told to end leaves its pipeline running. */
static void signal_family(pid_t pid, int signal)
{
	OP_SCOPED(id_list_release) struct id_list family = { 0 };

	if (!procfs_is_ours() || !procfs_list_family(pid, &family))
		kill(pid, signal);
	for (size_t i = 0; i < family.count; i++)
		kill((pid_t)family.ids[i], signal);
}

static void end_child(struct command *command)
{
	uint64_t deadline_ns = op_now_ns() + KILL_AFTER_MS * OP_NS_PER_MS;

	signal_family(command->child.pid, SIGTERM);
	while (!command_tend(command)) {
		if (op_now_ns() >= deadline_ns)
			signal_family(command->child.pid, SIGKILL);
		usleep(LOOK_EVERY_MS * 1000);
	}
	command->status = EXIT_SUCCESS;
}

void command_finish(struct command *command)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	if (!command->exists)
		return;
	cli_child_abandon(&command->child);
	if (!command_tend(command) && command->child.pid)
		end_child(command);
	if (command_output(command, &text))
		op_inform(cli_notices(false), "the end of the output of %s:", command->child.name);
	if (text.len)
		fwrite(text.bytes, 1, text.len, stdout);
	op_drop_fd(&command->output);
	command->exists = false;
}
