// SPDX-License-Identifier: GPL-2.0-or-later
#include "broker/master.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/clerk.h"
#include "broker/loan.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

/* One is at work for each thread that asks at once. The rest are stuck in the kernel. */
#define MAX_CLERKS 256
/*
 * A busy machine must not keep us from a binary until it has vanished, or a ring until it is full.
 */
#define URGENT_NICE (-10)
#define LOAN_PATIENCE_MS 5000
#define FAREWELL_NS (200 * OP_NS_PER_MS)

/* Counters and their buffers; other processes' files; map_files, BPF and tracefs; kallsyms. */
#define CLERK_RIGHTS                                                                               \
	(OP_CAPABILITY(CAP_PERFMON) | OP_CAPABILITY(CAP_IPC_LOCK) |                                \
	 OP_CAPABILITY(CAP_SYS_PTRACE) | OP_CAPABILITY(CAP_DAC_READ_SEARCH) |                      \
	 OP_CAPABILITY(CAP_SYS_ADMIN) | OP_CAPABILITY(CAP_SYSLOG))
/* The loan and the group; the collector's priority; signals for the command. */
#define MASTER_RIGHTS                                                                              \
	(OP_CAPABILITY(CAP_CHOWN) | OP_CAPABILITY(CAP_FOWNER) | OP_CAPABILITY(CAP_FSETID) |        \
	 OP_CAPABILITY(CAP_SYS_NICE) | OP_CAPABILITY(CAP_KILL))

struct master {
	const struct broker_options *options;
	const struct op_account *account; /* NULL while nothing is lent. */
	int socket;
	pid_t collector;
	pid_t clerks[MAX_CLERKS];
	size_t n_clerks;
	bool is_finished;
};

static uint64_t clerk_rights(void)
{
	const uint64_t held = op_capabilities(0);

	/*
	 * Containers lack these two. Without the first, only those with fewer rights can be seen.
	 */
	if (!(held & OP_CAPABILITY(CAP_SYS_PTRACE)))
		return held;
	return CLERK_RIGHTS |
	       (held & OP_CAPABILITY(CAP_DAC_READ_SEARCH) ? 0 : OP_CAPABILITY(CAP_DAC_OVERRIDE));
}

static int compare_numbers(const void *a, const void *b)
{
	return OP_COMPARE(*(const int *)a, *(const int *)b);
}

/* A descriptor that is left open would hold the session's lock, or the end of a user's pipe. */
static void close_all_but(int *kept, size_t count)
{
	int next = 0;

	op_sort(kept, count, sizeof(*kept), compare_numbers);
	for (size_t i = 0; i < count; i++) {
		for (; next < kept[i]; next++)
			close(next);
		next = OP_MAX(next, kept[i] + 1);
	}
	closefrom(next);
}

static void reap(struct master *master)
{
	for (size_t i = 0; i < master->n_clerks;)
		if (waitpid(master->clerks[i], NULL, WNOHANG))
			master->clerks[i] = master->clerks[--master->n_clerks];
		else
			i++;
}

static _Noreturn void run_clerk(const struct master *master, int socket)
{
	struct clerk clerk = { .granted = master->options->granted, .is_apart = true };

	close_all_but(&socket, 1);
	prctl(PR_SET_NAME, "opscope-clerk");
	if (op_capabilities_keep(clerk_rights()) && !prctl(PR_SET_PDEATHSIG, SIGKILL))
		while (protocol_serve(socket, clerk_handle, &clerk))
			;
	_exit(EXIT_SUCCESS);
}

static int hire(struct master *master, pid_t dismissed, struct reply *reply)
{
	int ends[2];

	for (size_t i = 0; i < master->n_clerks; i++)
		if (master->clerks[i] == dismissed)
			kill(dismissed, SIGKILL);
	reap(master);
	errno = EAGAIN;
	if (master->n_clerks == MAX_CLERKS ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	reply->pid = fork();
	if (!reply->pid)
		run_clerk(master, ends[1]);
	op_drop_fd(&ends[1]);
	if (reply->pid < 0)
		op_drop_fd(&ends[0]);
	else
		master->clerks[master->n_clerks++] = reply->pid;
	reply->n_clerks = master->n_clerks;
	return ends[0];
}

void master_hasten(pid_t tid)
{
	if (getpriority(PRIO_PROCESS, (id_t)tid) == 0)
		setpriority(PRIO_PROCESS, (id_t)tid, URGENT_NICE);
}

static int handle(void *context, const struct message *message, OP_UNUSED int fd,
		  struct reply *reply)
{
	struct master *master = context;
	const struct broker_options *options = master->options;

	errno = EPERM;
	switch (message->verb) {
	case VERB_HIRE:
		return hire(master, message->pid, reply);
	case VERB_SHARE:
		return options->share && options->share(options->dir, (gid_t)message->number)
			       ? NO_DESCRIPTOR
			       : -1;
	case VERB_SIGNAL:
		return options->command && !kill(options->command, (int)message->number)
			       ? NO_DESCRIPTOR
			       : -1;
	case VERB_HASTEN:
		/* Without CAP_KILL, a thread that is the collector's gives EPERM. */
		if (tgkill(master->collector, message->tid, 0) < 0 && errno != EPERM)
			return -1;
		master_hasten(message->tid);
		return NO_DESCRIPTOR;
	case VERB_FINISH:
		master->is_finished = true;
		return NO_DESCRIPTOR;
	default:
		return -1;
	}
}

static void end_loan(struct master *master)
{
	for (size_t i = 0; master->account && i < OP_COUNT(master->options->lent); i++)
		loan_take_back(master->options->lent[i], master->account);
	master->account = NULL;
}

/* The broker of a collector that was killed may still be at work. Its lock goes when it does. */
static void begin_loan(struct master *master)
{
	const int *lent = master->options->lent;

	for (int ms = 0;
	     ms < LOAN_PATIENCE_MS && flock(lent[0], LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	     ms++)
		poll(NULL, 0, 1);
	if (master->account &&
	    !(loan_give(lent[0], master->account) && loan_give(lent[1], master->account)))
		end_loan(master);
}

/* One that waits for a user's file system may outlast even SIGKILL. */
static void dismiss_clerks(struct master *master)
{
	const uint64_t deadline_ns = op_now_ns() + FAREWELL_NS;
	sigset_t ended;

	sigemptyset(&ended);
	sigaddset(&ended, SIGCHLD);
	for (size_t i = 0; i < master->n_clerks; i++)
		kill(master->clerks[i], SIGKILL);
	while (reap(master), master->n_clerks && op_now_ns() < deadline_ns)
		sigtimedwait(&ended, NULL, &(struct timespec){ .tv_nsec = FAREWELL_NS });
}

void master_run(int socket, const struct broker_options *options, const struct op_account *account)
{
	struct master master = { options, account, socket, .collector = getppid() };
	const uint64_t rights = clerk_rights() | MASTER_RIGHTS;
	int kept[] = { socket, options->lent[0], options->lent[1], options->dir };
	struct reply greeting = { 0 };
	sigset_t all;

	/* What is meant for the collector's process group must not end us before the collector. */
	setpgid(0, 0);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	prctl(PR_SET_NAME, "opscope-broker");
	close_all_but(kept, OP_COUNT(kept));
	op_capabilities_bound(rights);
	if (!op_capabilities_keep(rights) || chdir("/") < 0)
		_exit(EXIT_FAILURE);
	master_hasten(getpid());
	begin_loan(&master);
	greeting.error = master.account ? 0 : EPERM;
	if (protocol_send(socket, &greeting, sizeof(greeting), -1))
		while (!master.is_finished && protocol_serve(socket, handle, &master))
			;
	/* After a crash, what is left there may be a successor's already. */
	if (master.is_finished && options->leave)
		options->leave(options->dir);
	end_loan(&master);
	flock(options->lent[0], LOCK_UN);
	dismiss_clerks(&master);
	_exit(EXIT_SUCCESS);
}
