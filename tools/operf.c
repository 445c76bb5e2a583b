// SPDX-License-Identifier: GPL-2.0-or-later
/* operf: profiles one command, one process or the whole system, without a daemon. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

#include "broker/broker.h"
#include "cli/cli.h"
#include "cli/launch.h"
#include "control/approach.h"
#include "daemon/collector.h"
#include "daemon/log.h"
#include "daemon/procfs.h"
#include "daemon/rights.h"
#include "daemon/upkeep.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "tools/operf_options.h"

#define STATUS_RECORDING_FAILED 2
/* How long a command may take to act on the signal that ends the run. */
#define KILL_AFTER_MS 2000

struct run {
	struct operf_options options;
	struct plan plan;
	struct cli_child child;
	struct directory directory;
	struct log log;
	struct store_options store;
	struct collector *collector;
	struct cli_signals signals;
	int status;
	bool is_saved, has_lost_broker;
};

static void release_run(struct run **pointer)
{
	struct run *run = *pointer;

	if (!run)
		return;
	cli_child_abandon(&run->child);
	collector_destroy(run->collector);
	worker_destroy(run->store.worker);
	broker_stop();
	log_close(&run->log);
	directory_close(&run->directory);
	operf_options_release(&run->options);
	free(run);
}

static bool open_directory(struct run *run, struct op_error *err)
{
	const char *given = run->options.settings.session_dir;
	OP_SCOPED(op_drop_memory) char *path = approach_resolve(given ? given : ODB_LOCAL_DIR, err);

	if (!path)
		return false;
	/* A system-wide profile shows what other users run. */
	if (run->options.target == TARGET_SYSTEM)
		umask(077);
	if (!directory_create(&run->directory, path, err))
		return false;
	run->directory.is_private = run->options.target == TARGET_SYSTEM;
	log_open(&run->log, &run->directory, "operf.log", run->options.verbose,
		 cli_notices(run->options.verbose));
	log_line(&run->log, "operf started: ", run->options.description);
	return true;
}

static bool prepare(struct run *run, struct op_error *err)
{
	const struct operf_options *options = &run->options;
	struct collector_options wanted = { .settings = &options->settings,
					    .plan = &run->plan,
					    .target = options->target,
					    .setup_notices = &run->log.notices };
	uint32_t pid = options->pid;

	if (options->target == TARGET_PROCESS && !procfs_read_tgid(options->pid, &pid))
		return op_fail(err, OP_ERR_NOT_FOUND, "there is no process %d", options->pid);
	/*
	 * The command is forked first, so that it inherits none of what we change about ourselves.
	 */
	if (options->command && !cli_child_start(&run->child, options->command, err))
		return false;
	run->child.signal = broker_signal;
	collector_prepare_process();
	if (!cli_signals_catch(&run->signals, err) ||
	    !plan_make(&run->plan, &options->settings, options->target == TARGET_SYSTEM,
		       cli_notices(options->verbose), err) ||
	    !open_directory(run, err) ||
	    !rights_give_up(&run->directory, run->child.pid,
			    options->target == TARGET_SYSTEM ? RIGHTS_FOR_SYSTEM
							     : RIGHTS_FOR_PROCESSES,
			    &run->log.notices, err) ||
	    !worker_create(&run->store.worker, err))
		return false;
	run->store.directory = &run->directory;
	run->store.notices = &run->log.notices;
	run->store.writer = "operf";
	run->store.command = options->description;
	wanted.store = run->store;
	wanted.pid = options->target == TARGET_COMMAND ? run->child.pid : (pid_t)pid;
	return collector_create(&wanted, &run->collector, err);
}

/* If the run does not get going, the earlier sessions stay as they were. */
static bool begin(struct run *run, struct op_error *err)
{
	struct store *store = collector_store(run->collector);

	if (!run->options.append && !directory_shift(&run->directory, err))
		return false;
	if (collector_start(run->collector, err)) {
		fputs("operf: Profiler started\n", stderr);
		if (!run->options.command || cli_child_release(&run->child, &run->status, err))
			return true;
		unlinkat(store->live.dir, store->live.name, 0);
		store_end_segment(store, false, (struct completion){ 0 });
	}
	if (!run->options.append)
		directory_unshift(&run->directory);
	return false;
}

static bool is_over(struct run *run, bool was_signalled)
{
	if (run->child.pid && was_signalled)
		cli_child_wait(&run->child, false, &run->status);
	if (run->child.pid)
		return false;
	return (run->options.command && !run->options.wait_for_children) ||
	       collector_target_has_ended(run->collector);
}

static void collect(struct run *run)
{
	struct pollfd watched[] = { { .fd = run->signals.fd, .events = POLLIN },
				    { .fd = worker_fd(run->store.worker), .events = POLLIN },
				    { .events = POLLIN },
				    { .fd = broker_fd() } };

	for (;;) {
		watched[2].fd = collector_fd(run->collector);
		poll(watched, OP_COUNT(watched), collector_timeout_ms(run->collector));
		if ((watched[0].revents && cli_signals_take(&run->signals, &run->child)) ||
		    is_over(run, watched[0].revents))
			return;
		if (watched[3].revents) {
			op_warn(&run->log.notices, "the broker has died, so sampling ends");
			run->has_lost_broker = true;
			return;
		}
		collector_work(run->collector);
		if (watched[1].revents)
			worker_collect(run->store.worker);
	}
}

static void end_command(struct run *run)
{
	uint64_t deadline_ns = op_now_ns() + KILL_AFTER_MS * OP_NS_PER_MS;
	struct pollfd watched = { .fd = run->signals.fd, .events = POLLIN };

	while (run->child.pid && !cli_child_wait(&run->child, false, &run->status)) {
		if (run->has_lost_broker) {
			op_warn(&run->log.notices, "the command runs on, as pid %d",
				run->child.pid);
			return;
		}
		poll(&watched, 1, KILL_AFTER_MS / 20);
		if (cli_signals_take(&run->signals, &run->child) || op_now_ns() >= deadline_ns)
			broker_signal(run->child.pid, SIGKILL);
	}
}

static void note_saved(void *context, const struct op_error *err)
{
	struct run *run = context;

	run->is_saved = !err;
	if (err)
		cli_fail(err);
}

static void finish(struct run *run)
{
	OP_SCOPED(op_buffer_release) struct op_buffer summary = { 0 };
	uint64_t ring_bytes = collector_ring_bytes(run->collector);
	bool was_cut_short = run->child.pid;
	struct tally tally = { 0 };
	size_t n_running;

	collector_stop(run->collector, (struct completion){ note_saved, run, NULL });
	upkeep_submit(&run->store, (struct completion){ 0 });
	collector_tally(run->collector, &tally);
	n_running = collector_count_processes(run->collector);
	collector_destroy(op_take(run->collector));
	end_command(run);
	worker_wait(run->store.worker);
	if (n_running && run->options.target == TARGET_COMMAND && !was_cut_short &&
	    !run->options.wait_for_children)
		op_inform(
			&run->log.notices,
			"the command has left %zu %s running; --wait-children samples those to the end",
			n_running, n_running == 1 ? "process" : "processes");
	tally_warn(&tally, &run->log.notices);
	tally_describe(&tally, ring_bytes, &summary);
	log_text(&run->log, op_buffer_text(&summary));
	if ((!run->is_saved || run->has_lost_broker) && !run->status)
		run->status = STATUS_RECORDING_FAILED;
	op_inform(cli_notices(false), "%" PRIu64 " %s in %s", tally.stored,
		  tally.stored == 1 ? "sample" : "samples", run->directory.path);
	fputs("Profiling done.\n", stderr);
}

static int profile(int argc, const char **argv, struct cli_signals *signals)
{
	OP_SCOPED(release_run) struct run *run = calloc(1, sizeof(*run));
	struct op_error err;

	if (!run)
		return cli_failf("out of memory");
	if (!operf_options_parse(&run->options, argc, argv, &run->status))
		return cli_finish(run->status);
	if (!prepare(run, &err) || !begin(run, &err)) {
		cli_fail(&err);
		return run->status ? run->status : EXIT_FAILURE;
	}
	if (!run->options.command) {
		printf("operf: Press Ctl-c or 'kill -SIGINT %d' to stop profiling\n", getpid());
		fflush(stdout);
	}
	collect(run);
	finish(run);
	*signals = run->signals;
	return run->status;
}

int main(int argc, const char **argv)
{
	struct cli_signals signals = { 0 };
	int status;

	cli_reserve_streams();
	status = profile(argc, argv, &signals);
	cli_signals_exit(&signals, status);
	return status;
}
