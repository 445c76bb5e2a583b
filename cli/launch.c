// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/launch.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "libutil/scoped.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static _Noreturn void run_when_released(int channel, const char *const *argv)
{
	char go;
	int error;

	if (TEMP_FAILURE_RETRY(recv(channel, &go, 1, 0)) == 1) {
		execvp(argv[0], (char *const *)argv);
		error = errno;
		send(channel, &error, sizeof(error), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_FOUND);
}

bool cli_child_start(struct cli_child *child, const char *const *argv, struct op_error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return op_fail_os(err, "cannot start %s", argv[0]);
	*child = (struct cli_child){ .pid = fork(), .channel = ends[0], .name = argv[0] };
	if (!child->pid) {
		close(ends[0]);
		run_when_released(ends[1], argv);
	}
	op_drop_fd(&ends[1]);
	if (child->pid < 0) {
		child->pid = 0;
		op_drop_fd(&child->channel);
		return op_fail_os(err, "cannot start %s", argv[0]);
	}
	/* If it was ignored, the kernel would discard the status. */
	signal(SIGCHLD, SIG_DFL);
	return true;
}

bool cli_child_release(struct cli_child *child, int *status, struct op_error *err)
{
	int error = 0;

	/* A successful exec closes the other end. */
	if (send(child->channel, "", 1, MSG_NOSIGNAL) == 1)
		TEMP_FAILURE_RETRY(recv(child->channel, &error, sizeof(error), MSG_WAITALL));
	if (!error) {
		op_drop_fd(&child->channel);
		return true;
	}
	cli_child_abandon(child);
	*status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	errno = error;
	op_error_set_os(err, "cannot run %s", child->name);
	if (error == ENOENT && !strchr(child->name, '/') && !access(child->name, X_OK))
		op_error_advise(err, "to run the one in this directory, write ./%s", child->name);
	return false;
}

void cli_child_abandon(struct cli_child *child)
{
	if (!child->pid || child->channel < 0)
		return;
	op_drop_fd(&child->channel);
	TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	child->pid = 0;
}

bool cli_child_wait(struct cli_child *child, bool block, int *status)
{
	int how = 0;

	if (!TEMP_FAILURE_RETRY(waitpid(child->pid, &how, block ? 0 : WNOHANG)))
		return false;
	child->pid = 0;
	*status = WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);
	if (WIFSIGNALED(how) && WTERMSIG(how) != SIGINT && WTERMSIG(how) != SIGPIPE)
		cli_failf("%s was ended by signal %d (%s)", child->name, WTERMSIG(how),
			  strsignal(WTERMSIG(how)));
	return true;
}

/* Blocked signals arrive even if a shell has set them to be ignored, as it does for "operf &". */
bool cli_signals_catch(struct cli_signals *caught, struct op_error *err)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGQUIT);
	sigaddset(&signals, SIGCHLD);
	/* But nohup means it. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	caught->fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return caught->fd >= 0 || op_fail_os(err, "cannot wait for signals");
}

int cli_signals_take(struct cli_signals *caught, const struct cli_child *child)
{
	struct signalfd_siginfo info;

	while (read(caught->fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		if (child->pid && info.ssi_code != SI_KERNEL && child->signal)
			child->signal(child->pid, (int)info.ssi_signo);
		else if (child->pid && info.ssi_code != SI_KERNEL)
			kill(child->pid, (int)info.ssi_signo);
		caught->saw_ctrl_c |= info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL;
		return (int)info.ssi_signo;
	}
	return 0;
}

void cli_signals_exit(const struct cli_signals *caught, int status)
{
	sigset_t none;

	if (!caught->saw_ctrl_c || status != 128 + SIGINT)
		return;
	sigemptyset(&none);
	raise(SIGINT);
	sigprocmask(SIG_SETMASK, &none, NULL);
}
