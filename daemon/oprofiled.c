// SPDX-License-Identifier: GPL-2.0-or-later
/* oprofiled: the daemon's process. It detaches, and waits for samples, requests and signals. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "broker/broker.h"
#include "cli/cli.h"
#include "control/access.h"
#include "daemon/service.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"

#define CHECK_MS 1000
#define NAP_MS 50

struct arguments {
	char *session_dir;
	int foreground, start, verbose;
};

static const char examples[] =
	"opcontrol starts the daemon and holds its settings. Run it yourself only as a service.\n"
	"\nExamples:\n"
	"  opcontrol --frequency=19 --epoch=60s    choose the settings\n"
	"  oprofiled --foreground --start          sample with them until SIGTERM\n";

/* Returns in the child, with a descriptor through which the waiting parent learns of success. */
static int fork_daemon(void)
{
	int ends[2];
	char ready;
	pid_t pid;

	/* A descriptor held for days would keep the caller's pipes open and its mounts busy. */
	closefrom(STDERR_FILENO + 1);
	if (pipe2(ends, O_CLOEXEC) < 0 || (pid = fork()) < 0)
		exit(cli_failf("cannot start the daemon: %m"));
	if (pid) {
		close(ends[1]);
		_exit(TEMP_FAILURE_RETRY(read(ends[0], &ready, 1)) == 1 ? EXIT_SUCCESS
									: EXIT_FAILURE);
	}
	close(ends[0]);
	setsid();
	return ends[1];
}

static bool detach(int parent, int log_fd)
{
	OP_SCOPED(op_drop_fd) int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	OP_SCOPED(op_drop_fd) int ready = parent;

	if (null < 0)
		return !cli_failf("cannot open /dev/null: %m");
	return dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
	       dup2(log_fd >= 0 ? log_fd : null, STDERR_FILENO) >= 0 && !chdir("/") &&
	       write(ready, "", 1) == 1;
}

static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	signal(SIGPIPE, SIG_IGN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* poll() refuses more descriptors than the limit on them allows, which can be lowered under us. */
static void wait_for(struct pollfd *watched, size_t count, int timeout_ms)
{
	if (poll(watched, count, timeout_ms) >= 0 || errno == EINTR)
		return;
	poll(NULL, 0, OP_MIN(timeout_ms, NAP_MS));
	for (size_t i = 0; i < count; i++)
		if (poll(&watched[i], 1, 0) < 0)
			watched[i].revents = watched[i].events;
}

/* False if it ends because the broker has. */
static bool serve(struct service *service, int signals)
{
	enum {
		SIGNALS,
		WORKER,
		SERVER,
		BROKER,
		COLLECTOR
	};
	struct pollfd watched[] = { [SIGNALS] = { signals, POLLIN, 0 },
				    [WORKER] = { worker_fd(service->store.worker), POLLIN, 0 },
				    [SERVER] = { service->server.epoll_fd, POLLIN, 0 },
				    [BROKER] = { broker_fd(), 0, 0 },
				    [COLLECTOR] = { -1, POLLIN, 0 } };
	uint64_t next_check_ns = 0;

	while (!service->is_ending) {
		struct signalfd_siginfo info;
		struct request *request;

		watched[COLLECTOR].fd = service->collector ? collector_fd(service->collector) : -1;
		wait_for(watched, OP_COUNT(watched),
			 service->collector ? collector_timeout_ms(service->collector) : CHECK_MS);
		service_collect(service);
		if (watched[BROKER].revents) {
			op_warn(&service->log.notices, "the broker has died, so sampling ends");
			return false;
		}
		if (watched[WORKER].revents)
			worker_collect(service->store.worker);
		if (watched[SERVER].revents && (request = server_next(&service->server)))
			service_handle(service, request);
		if (watched[SIGNALS].revents && read(signals, &info, sizeof(info)) == sizeof(info))
			service_order(service,
				      info.ssi_signo == SIGHUP ? CONTROL_RELOAD : CONTROL_SHUTDOWN);
		if (op_now_ns() < next_check_ns)
			continue;
		next_check_ns = op_now_ns() + CHECK_MS * OP_NS_PER_MS;
		server_recover(&service->server);
		service_check_directory(service);
	}
	return true;
}

static bool open_service(struct service *service, const struct arguments *arguments)
{
	struct request *request = request_create(cli_notices(false));
	struct op_error err = { .text = "out of memory" };
	bool ok =
		request &&
		service_open(service, arguments->session_dir, arguments->verbose, request, &err) &&
		(!arguments->start || service_start(service, &request->notices, &err));

	if (request) {
		fputs(op_buffer_text(&request->output), stdout);
		request_reply(request, NULL);
	}
	fflush(stdout);
	return ok || !cli_fail(&err);
}

static int run(const struct arguments *arguments)
{
	int parent = arguments->foreground ? -1 : fork_daemon();
	OP_SCOPED(op_drop_fd) int signals = catch_signals();
	struct service service = { 0 };
	bool ok;

	if (signals < 0)
		return cli_failf("cannot wait for signals: %m");
	/* A system-wide profile shows what other users run. */
	umask(access_umask(ACCESS_NO_GROUP));
	collector_prepare_process();
	ok = open_service(&service, arguments) && (parent < 0 || detach(parent, service.log.fd));
	ok = ok && serve(&service, signals);
	return service_close(&service) && ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, const char **argv)
{
	struct arguments arguments = { 0 };
	const struct poptOption table[] = {
		{ "session-dir", 0, POPT_ARG_STRING, &arguments.session_dir, 0,
		  "the directory for samples and settings (default " ODB_SYSTEM_DIR ")", "DIR" },
		{ "start", 's', POPT_ARG_NONE, &arguments.start, 0, "begin sampling at once",
		  NULL },
		{ "foreground", 'f', POPT_ARG_NONE, &arguments.foreground, 0,
		  "do not detach, as under a service manager", NULL },
		{ "verbose", 'V', POPT_ARG_NONE, &arguments.verbose, 0, "log more", NULL },
		{ "version", 'v', POPT_ARG_NONE, NULL, CLI_VERSION, "print the version", NULL },
		{ "help", '?', POPT_ARG_NONE, NULL, CLI_HELP, "print this help", NULL },
		{ "usage", 0, POPT_ARG_NONE, NULL, CLI_USAGE, "list the options", NULL },
		POPT_TABLEEND
	};
	OP_SCOPED(cli_drop_context)
	poptContext context = poptGetContext(NULL, argc, argv, table, 0);
	int code = poptGetNextOpt(context);
	OP_SCOPED(op_drop_memory) OP_UNUSED char *session_dir = arguments.session_dir;

	cli_reserve_streams();
	if (code < -1)
		return cli_fail_option(context, table, code);
	if (cli_is_about(code))
		return cli_print_about(context, code, examples);
	if (poptPeekArg(context))
		return cli_failf("unexpected argument %s; settings are made with opcontrol",
				 poptPeekArg(context));
	if (geteuid() != 0)
		return cli_failf(
			"only root can run the daemon; use sudo, or operf for one program");
	return run(&arguments);
}
