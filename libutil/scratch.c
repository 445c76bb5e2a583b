// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/scratch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

/* It keeps standard output and error, so that whoever reads those also waits for the removal. */
static _Noreturn void run_janitor(const char *path, int lifeline)
{
	struct op_error ignored;
	char byte;

	setsid();
	dup2(lifeline, STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	_exit(!op_remove_tree(AT_FDCWD, path, &ignored));
}

/* False with errno set. */
static bool start(struct op_scratch *scratch)
{
	OP_SCOPED(op_drop_fd) int read_end = -1, write_end = -1;
	int ends[2], saved;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	/* The command may have been started with a standard descriptor closed. */
	read_end = ends[0];
	write_end = fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(ends[1]);
	if (write_end < 0 || !mkdtemp(scratch->path))
		return false;
	scratch->janitor = fork();
	if (!scratch->janitor)
		run_janitor(scratch->path, read_end);
	if (scratch->janitor > 0) {
		scratch->lifeline = op_take_fd(&write_end);
		return true;
	}
	saved = errno;
	rmdir(scratch->path);
	errno = saved;
	return false;
}

bool op_scratch_create(struct op_scratch *scratch, const char *parent, struct op_error *err)
{
	const char *temporary = getenv("TMPDIR");
	OP_SCOPED(op_drop_memory) char *dir = NULL;
	sigset_t all, before;
	bool ok;

	if (scratch->janitor)
		return true;
	dir = op_absolute_path(parent ?: temporary && *temporary ? temporary : "/tmp");
	if (!dir)
		return op_fail_memory(err);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	errno = ENAMETOOLONG;
	ok = snprintf(scratch->path, PATH_MAX, "%s/.opscope-XXXXXX", dir[1] ? dir : "") <
		     PATH_MAX &&
	     start(scratch);
	if (!ok) {
		op_error_set_os(err, "cannot create a directory in %s", dir);
		if (!parent)
			op_error_advise(err, "set TMPDIR to another place");
		*scratch = (struct op_scratch){ 0 };
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ok;
}

void op_scratch_remove(struct op_scratch *scratch)
{
	if (!scratch->janitor)
		return;
	close(scratch->lifeline);
	TEMP_FAILURE_RETRY(waitpid(scratch->janitor, NULL, 0));
	*scratch = (struct op_scratch){ 0 };
}

static void end_tidily(int number)
{
	closefrom(STDERR_FILENO + 1);
	while (wait(NULL) > 0)
		;
	raise(number);
}

void op_scratch_guard_signals(void)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM };
	const struct sigaction action = { .sa_handler = end_tidily, .sa_flags = SA_RESETHAND };
	struct sigaction before;

	for (size_t i = 0; i < OP_COUNT(fatal); i++)
		if (!sigaction(fatal[i], NULL, &before) && before.sa_handler == SIG_DFL)
			sigaction(fatal[i], &action, NULL);
}
