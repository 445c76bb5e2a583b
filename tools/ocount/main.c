// SPDX-License-Identifier: GPL-2.0-or-later
/* ocount: counts events, without sampling. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/launch.h"
#include "libutil/account.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "tools/ocount/ocount.h"

#define SOFTWARE_DEFAULT "task-clock,context-switches,cpu-migrations,page-faults"
/* How often to see whether tasks that are not our children have ended. */
#define LOOK_NS (100 * OP_NS_PER_MS)
/* How long a command has to end by itself once it is told to. */
#define GRACE_NS (2 * OP_NS_PER_S)

struct run {
	const struct ocount_options *options;
	struct event_list *events;
	struct counting *counting;
	struct cli_child child;
	int output_fd;
	sigset_t signals;
	uint64_t start_ns;
	int status;
};

static void run_release(struct run *run)
{
	cli_child_abandon(&run->child);
	counting_destroy(run->counting);
	free(run->events);
	op_drop_fd(&run->output_fd);
}

static void drop_catalog(struct event_catalog **catalog)
{
	event_catalog_destroy(*catalog);
}

static void show_encodings(const struct event_list *events, const struct op_notices *notices)
{
	for (size_t i = 0; i < events->n_events; i++) {
		for (size_t j = 0; j < events->events[i].n_variants; j++) {
			const struct perf_event_attr *attr = &events->events[i].variants[j].attr;

			op_debug(
				notices,
				"%s: type %u config %#jx config1 %#jx config2 %#jx kernel %d user %d",
				events->events[i].name, attr->type, (uintmax_t)attr->config,
				(uintmax_t)attr->config1, (uintmax_t)attr->config2,
				!attr->exclude_kernel, !attr->exclude_user);
		}
	}
}

static bool choose_events(struct run *run, struct op_error *err)
{
	const struct op_notices *notices = cli_notices(run->options->verbose);
	const struct op_strings *specs = &run->options->events;
	OP_SCOPED(drop_catalog) struct event_catalog *catalog = NULL;
	struct event_list *events = run->events = calloc(1, sizeof(*events));

	if (!events)
		return op_fail_memory(err);
	if (!event_catalog_create(&(struct event_catalog_options){ .notices = notices }, &catalog,
				  err))
		return false;
	for (size_t i = 0; i < OP_MAX(specs->count, 1); i++)
		if (!event_list_add(events, catalog, specs->count ? specs->items[i] : "default",
				    EVENT_COUNTING, err))
			return false;
	for (size_t i = 0; i < events->n_events; i++) {
		struct event *event = &events->events[i];

		if (!event->is_default || events->n_ratios || event_probe(event, err) ||
		    err->code != OP_ERR_UNSUPPORTED)
			continue;
		op_inform(notices, "no hardware counters here (see ophelp --check); counting "
				   "software events");
		memmove(event, event + 1, (--events->n_events - i--) * sizeof(*event));
		if (!event_list_add(events, catalog, SOFTWARE_DEFAULT, EVENT_COUNTING, err))
			return false;
	}
	event_list_prune(events, notices);
	if (run->options->scope != COUNTING_CPUS && event_list_confine(events))
		op_inform(notices,
			  "counting in user mode only, which leaves out context switches; for "
			  "the rest, run \"sudo sysctl kernel.perf_event_paranoid=1\"");
	show_encodings(events, notices);
	return true;
}

static bool open_output(struct run *run, struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *path = NULL;

	if (!run->options->output_path)
		return true;
	path = op_expand_home(run->options->output_path);
	if (!path)
		return op_fail_memory(err);
	run->output_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	return run->output_fd >= 0 || op_fail_os(err, "cannot write %s", path);
}

/* After the command is forked, so that it inherits neither change. */
static void take_over_signals_and_limits(struct run *run)
{
	struct sigaction hangup;

	op_raise_limit(RLIMIT_NOFILE);
	sigemptyset(&run->signals);
	sigaddset(&run->signals, SIGCHLD);
	sigaddset(&run->signals, SIGINT);
	sigaddset(&run->signals, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&run->signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &run->signals, NULL);
	signal(SIGPIPE, SIG_IGN);
}

static bool start(struct run *run, struct op_error *err)
{
	const struct ocount_options *options = run->options;

	if (!choose_events(run, err) ||
	    (options->command && !cli_child_start(&run->child, options->command, err)))
		return false;
	take_over_signals_and_limits(run);
	if (!counting_start(run->events, options->scope,
			    options->command ? &run->child.pid : options->ids,
			    options->command ? 1 : options->n_ids, cli_notices(options->verbose),
			    &run->counting, err) ||
	    !open_output(run, err))
		return false;
	run->start_ns = op_now_ns();
	if (options->command)
		return cli_child_release(&run->child, &run->status, err);
	printf("ocount: Press Ctl-c or 'kill -SIGINT %d' to stop counting\n", getpid());
	fflush(stdout);
	return true;
}

static bool print_block(struct run *run, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	if (!counting_update(run->counting, err))
		return false;
	ocount_print(&text, run->options, run->events, run->counting, op_now_ns() - run->start_ns);
	if (text.failed)
		return op_fail_memory(err);
	return op_write_all(run->output_fd >= 0 ? run->output_fd : STDOUT_FILENO, text.bytes,
			    text.len) ||
	       op_fail_os(err, "cannot write the counts");
}

/* A process lives on while its first thread is a zombie and another runs. */
static bool is_alive(int id, bool as_process)
{
	char path[32], status[4096];

	snprintf(path, sizeof(path), "/proc/%d/status", id);
	if (!op_read_line(AT_FDCWD, path, status, sizeof(status)))
		return errno != ENOENT && errno != ESRCH;
	return !strstr(status, "\nState:\tZ") || (as_process && !strstr(status, "\nThreads:\t1\n"));
}

static bool target_has_ended(struct run *run)
{
	const struct ocount_options *options = run->options;

	if (options->command)
		return cli_child_wait(&run->child, false, &run->status);
	for (size_t i = 0; options->scope != COUNTING_CPUS && i < options->n_ids; i++)
		if (is_alive(options->ids[i], options->scope == COUNTING_PROCESSES))
			return false;
	return options->scope != COUNTING_CPUS;
}

/* Sleeps until @deadline_ns at most. True if we were told to stop. */
static bool await(const struct run *run, uint64_t deadline_ns, siginfo_t *info)
{
	uint64_t now_ns = op_now_ns();
	uint64_t ns = deadline_ns > now_ns ? OP_MIN(deadline_ns - now_ns, 3600 * OP_NS_PER_S) : 0;
	struct timespec timeout = { (time_t)(ns / OP_NS_PER_S), (long)(ns % OP_NS_PER_S) };

	return sigtimedwait(&run->signals, info, &timeout) > 0 && info->si_signo != SIGCHLD;
}

/* @signal_number is 0 if the terminal has sent the command one already. */
static void end_command(struct run *run, int signal_number)
{
	uint64_t deadline_ns = op_now_ns() + GRACE_NS;
	siginfo_t info;

	if (!run->child.pid)
		return;
	kill(run->child.pid, signal_number);
	while (!cli_child_wait(&run->child, false, &run->status)) {
		if (await(run, deadline_ns, &info) || op_now_ns() >= deadline_ns) {
			kill(run->child.pid, SIGKILL);
			cli_child_wait(&run->child, true, &run->status);
			return;
		}
	}
}

static bool count(struct run *run, struct op_error *err)
{
	const struct ocount_options *options = run->options;
	bool is_attached = !options->command && options->scope != COUNTING_CPUS;
	uint64_t interval_ns = options->interval_ms * OP_NS_PER_MS, n_printed = 0;
	uint64_t due_ns = interval_ns ? run->start_ns + interval_ns : UINT64_MAX;
	siginfo_t info;

	while (!target_has_ended(run)) {
		uint64_t look_ns = is_attached ? op_now_ns() + LOOK_NS : UINT64_MAX;
		bool printed;

		if (await(run, OP_MIN(due_ns, look_ns), &info)) {
			end_command(run, info.si_code == SI_KERNEL ? 0 : info.si_signo);
			break;
		}
		if (!interval_ns || op_now_ns() < due_ns)
			continue;
		printed = print_block(run, err);
		if (!printed || ++n_printed == options->n_intervals) {
			/* We end it, so its status says nothing. */
			end_command(run, SIGTERM);
			run->status = EXIT_SUCCESS;
			return printed;
		}
		/* After a pause, skip the intervals that were missed. */
		due_ns += ((op_now_ns() - due_ns) / interval_ns + 1) * interval_ns;
	}
	return print_block(run, err);
}

int main(int argc, const char **argv)
{
	OP_SCOPED(ocount_options_release) struct ocount_options options = { 0 };
	OP_SCOPED(run_release) struct run run = { .options = &options, .output_fd = -1 };
	struct op_error err;
	int status;

	cli_reserve_streams();
	if (!ocount_parse(argc, argv, &options, &status))
		return status;
	if (start(&run, &err) && count(&run, &err))
		return run.status;
	if (err.os_errno != EPIPE)
		cli_fail(&err);
	return run.status || err.os_errno == EPIPE ? run.status : EXIT_FAILURE;
}
