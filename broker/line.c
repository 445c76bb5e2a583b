// SPDX-License-Identifier: GPL-2.0-or-later
#include "broker/line.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/clerk.h"
#include "broker/master.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MAX_IDLE_LINES 4
/* More than are ever at work or idle. */
#define MANY_CLERKS 16
#define SLICE_MS 25
#define PATIENT_FACTOR 20
/* However busy a clerk looks, a request with a patience ends after so long. */
#define MAX_WAIT_MS 10000

/* To write where it could before, to lock buffers, and to let the JIT converter change its user. */
#define RIGHTS_WITHOUT_LOAN                                                                        \
	(OP_CAPABILITY(CAP_DAC_OVERRIDE) | OP_CAPABILITY(CAP_FOWNER) |                             \
	 OP_CAPABILITY(CAP_IPC_LOCK) | OP_CAPABILITY(CAP_SETUID) | OP_CAPABILITY(CAP_SETGID))

/* Rights belong to a whole process, and so does what stands in for them. */
static struct {
	pthread_mutex_t mutex;
	/* Its pid is 0 without a broker, and is set while there is one thread. */
	struct line master;
	struct line idle[MAX_IDLE_LINES];
	size_t n_idle;
	bool is_patient;
	_Atomic uint64_t cpu_ns;
	_Atomic bool has_stuck_clerks;
} broker = { .mutex = PTHREAD_MUTEX_INITIALIZER, .master.socket = -1 };

bool line_is_brokered(void)
{
	return broker.master.pid;
}

int broker_fd(void)
{
	return broker.master.socket;
}

pid_t broker_pid(void)
{
	return broker.master.pid;
}

uid_t broker_user(void)
{
	return line_is_brokered() ? 0 : geteuid();
}

uint64_t broker_cpu_ns(void)
{
	return broker.cpu_ns;
}

bool broker_has_stuck_clerks(void)
{
	return broker.has_stuck_clerks;
}

/* Its CPU time would tell as well, but not of one that a busy machine keeps waiting. */
static bool is_runnable(pid_t pid)
{
	char path[32], text[64];
	OP_SCOPED(op_drop_fd) int fd = -1;
	ssize_t len;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	len = read(fd, text, sizeof(text));
	return len > 0 && memmem(text, (size_t)len, ") R ", 4);
}

static bool is_answered(const struct line *line, unsigned patience_ms)
{
	struct pollfd watched = { .fd = line->socket, .events = POLLIN };

	patience_ms *= broker.is_patient ? PATIENT_FACTOR : 1;
	for (unsigned waited_ms = 0, blocked_ms = 0; patience_ms && !poll(&watched, 1, SLICE_MS);) {
		waited_ms += SLICE_MS;
		blocked_ms += is_runnable(line->pid) ? 0 : SLICE_MS;
		if (blocked_ms >= patience_ms || waited_ms >= MAX_WAIT_MS)
			return poll(&watched, 1, 0);
	}
	return true;
}

static int exchange(struct line *line, const struct message *message, int fd, unsigned patience_ms,
		    struct reply *reply)
{
	int made;

	if (!protocol_send(line->socket, message, sizeof(*message), fd))
		return -1;
	if (!is_answered(line, patience_ms)) {
		errno = ETIME;
		return -1;
	}
	if (!protocol_receive(line->socket, reply, sizeof(*reply), &made))
		return -1;
	broker.cpu_ns += reply->cpu_ns - line->cpu_ns;
	line->cpu_ns = reply->cpu_ns;
	errno = reply->error;
	return reply->error ? -1 : made < 0 ? NO_DESCRIPTOR : made;
}

static int ask_master(const struct message *message, struct reply *reply)
{
	int result;

	pthread_mutex_lock(&broker.mutex);
	result = exchange(&broker.master, message, -1, LINE_ENDLESS_PATIENCE, reply);
	pthread_mutex_unlock(&broker.mutex);
	return result;
}

int line_ask_broker(const struct message *message)
{
	struct reply reply;

	return ask_master(message, &reply);
}

static bool hire(struct line *line, pid_t dismissed)
{
	struct reply reply = { 0 };
	int socket = ask_master(&(struct message){ .verb = VERB_HIRE, .pid = dismissed }, &reply);

	*line = (struct line){ .socket = socket, .pid = reply.pid };
	broker.has_stuck_clerks = socket < 0 || reply.n_clerks > MANY_CLERKS;
	return socket >= 0;
}

bool line_take(struct line *line)
{
	bool was_idle;

	pthread_mutex_lock(&broker.mutex);
	was_idle = broker.n_idle;
	if (was_idle)
		*line = broker.idle[--broker.n_idle];
	pthread_mutex_unlock(&broker.mutex);
	return was_idle || hire(line, 0);
}

void line_put_back(struct line *line)
{
	pthread_mutex_lock(&broker.mutex);
	if (line->socket >= 0 && broker.n_idle < MAX_IDLE_LINES)
		broker.idle[broker.n_idle++] = *line;
	else
		op_drop_fd(&line->socket);
	pthread_mutex_unlock(&broker.mutex);
}

int line_ask(struct line *line, const struct message *message, int fd, unsigned patience_ms,
	     struct reply *reply)
{
	struct reply own;

	/* A clerk that somebody has killed is no reason to fail. */
	for (bool may_retry = true;; may_retry = false) {
		const int result = exchange(line, message, fd, patience_ms, reply ?: &own);
		const int error = errno;

		if (result != -1 || (error != ETIME && error != EPIPE && error != ECONNRESET))
			return result;
		op_drop_fd(&line->socket);
		if (!hire(line, line->pid) || error == ETIME || !may_retry) {
			errno = error;
			return -1;
		}
	}
}

int line_ask_clerk(const struct message *message, int fd, unsigned patience_ms, struct reply *reply)
{
	struct line line;
	int result;

	if (!line_is_brokered())
		return clerk_handle(&(struct clerk){ 0 }, message, fd,
				    reply ?: &(struct reply){ 0 });
	if (!line_take(&line))
		return -1;
	result = line_ask(&line, message, fd, patience_ms, reply);
	line_put_back(&line);
	return result;
}

static int open_granted(int dir, const char *path)
{
	struct message message = { .verb = VERB_OPEN_GRANTED };

	if ((size_t)snprintf(message.path, sizeof(message.path), "%s", path) >= PATH_MAX)
		return -1;
	return line_ask_clerk(&message, dir, LINE_ENDLESS_PATIENCE, NULL);
}

static bool give_up_rights(const struct op_account *account)
{
	const uint64_t rights = account ? 0 : RIGHTS_WITHOUT_LOAN;

	op_capabilities_bound(rights);
	return (!account || op_account_become(account)) && op_capabilities_keep(rights) &&
	       !prctl(PR_SET_DUMPABLE, 0);
}

/* Once we are another user, the password file would give that one's home. */
static bool settle_home(void)
{
	const char *given = getenv("HOME");
	OP_SCOPED(op_drop_memory) char *home = given && *given ? NULL : op_expand_home("~/");

	return !home || !setenv("HOME", home, 1);
}

bool broker_start(const struct broker_options *options, struct op_error *err)
{
	OP_SCOPED(op_drop_fd) int unused = -1;
	struct op_account account;
	struct reply greeting;
	bool has_account;
	int ends[2];
	pid_t pid;

	if (geteuid())
		return true;
	broker.is_patient = options->is_patient;
	has_account = op_account_choose(&account);
	if (!settle_home() || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return op_fail_os(err, "cannot start the broker");
	pid = fork();
	if (!pid)
		master_run(ends[1], options, has_account ? &account : NULL);
	op_drop_fd(&ends[1]);
	broker.master = (struct line){ .socket = ends[0], .pid = OP_MAX(pid, 0) };
	if (pid < 0)
		return op_fail_os(err, "cannot start the broker");
	if (!protocol_receive(ends[0], &greeting, sizeof(greeting), &unused))
		return op_fail(
			err, OP_ERR_PERMISSION,
			"the broker could not give up its spare rights; if system calls are filtered, allow capset and prctl");
	if (greeting.error)
		op_warn(options->notices, "sampling as root, with fewer capabilities: %s",
			has_account ? "the session directory cannot be lent to another user"
				    : "no other user is to be had here");
	if (!give_up_rights(greeting.error ? NULL : &account))
		return op_fail_os(err, "cannot give up root's rights");
	op_open_readable_through(open_granted);
	/* Later, there may be no descriptor for it. */
	if (!hire(broker.idle, 0))
		return op_fail_os(err, "cannot start the broker's clerk");
	broker.n_idle = 1;
	return true;
}

void broker_stop(void)
{
	if (!line_is_brokered())
		return;
	op_open_readable_through(NULL);
	while (broker.n_idle)
		op_drop_fd(&broker.idle[--broker.n_idle].socket);
	line_ask_broker(&(struct message){ .verb = VERB_FINISH });
	op_drop_fd(&broker.master.socket);
	TEMP_FAILURE_RETRY(waitpid(broker.master.pid, NULL, 0));
	broker.master.pid = 0;
}
