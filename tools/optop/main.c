// SPDX-License-Identifier: GPL-2.0-or-later
/* optop: a live view of what is being sampled, or a browser for what was. */
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>

#include "cli/cli.h"
#include "cli/faults.h"
#include "cli/report.h"
#include "libutil/account.h"
#include "libutil/clock.h"
#include "libutil/scoped.h"
#include "tools/optop/terminal.h"
#include "tools/optop/top.h"

/* Until the window has this much in it, steps come sooner. */
#define FIRST_STEP_NS (400 * OP_NS_PER_MS)
/* Where an update is costly, the next waits this many times as long as it took. */
#define REST_FACTOR 30

static void release_top(struct top **pointer)
{
	struct top *top = *pointer;

	if (!top)
		return;
	page_release(&top->page);
	watch_close(&top->watch);
	event_listing_release(&top->events);
	op_scratch_remove(&top->scratch);
	options_release(&top->options);
	free(top);
}

/* @last_cost_ns lets the lesser of two costs count: symbols are read only once. */
static void step(struct top *top, uint64_t *last_cost_ns)
{
	const char *dir = pp_spec_value(&top->options.spec, PP_TAG_SESSION_DIR);
	uint64_t cost_ns = op_clock_ns(CLOCK_PROCESS_CPUTIME_ID), delay_ns = top->options.delay_ns;
	bool had_daemon = top->has_daemon;

	top->has_daemon =
		!top->options.records && top->watch.window.session && daemon_is_running(dir);
	if ((!top->is_frozen && watch_step(&top->watch)) || top->has_daemon != had_daemon ||
	    top->level->view.kind == VIEW_OUTPUT)
		content_refresh(top);
	cost_ns = op_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cost_ns;
	if (top->watch.window.span_ns < FIRST_STEP_NS)
		delay_ns = OP_MIN(delay_ns, FIRST_STEP_NS);
	top->next_step_ns =
		op_now_ns() + OP_MAX(delay_ns, REST_FACTOR * OP_MIN(cost_ns, *last_cost_ns));
	*last_cost_ns = cost_ns;
}

static void refresh_page(struct top *top)
{
	if (!top->is_page_stale)
		return;
	if (content_needs_loading(top) && !*top->message && !top->watch.window.has_writer) {
		top_say(top, false, "Reading the samples...");
		screen_draw(top);
		top->message[0] = '\0';
	}
	content_refresh(top);
}

static void tend_command(struct top *top)
{
	if (!command_tend(&top->command))
		return;
	top_say(top, top->command.status, "%s has ended with status %d; o shows its output.",
		top->command.child.name, top->command.status);
	/* As in operf, a command sets how long the whole system is sampled. */
	if (top->options.target == TARGET_SYSTEM && top->recorder.pid && !top->pending)
		control_order(top, ORDER_STOP, NULL);
}

/* Returns the signal that ended it, or 0. */
static int interact(struct top *top)
{
	uint64_t last_cost_ns = 0;

	while (!top->is_done) {
		struct pollfd watched[] = { { .fd = terminal_keys_fd(), .events = POLLIN },
					    { .fd = terminal_signals_fd(), .events = POLLIN },
					    { .fd = control_fd(top), .events = POLLIN } };
		uint64_t now_ns = op_now_ns();
		int signal;

		if (now_ns >= top->next_step_ns)
			step(top, &last_cost_ns);
		refresh_page(top);
		screen_draw(top);
		now_ns = OP_MIN(op_now_ns(), top->next_step_ns);
		poll(watched, OP_COUNT(watched),
		     (int)((top->next_step_ns - now_ns) / OP_NS_PER_MS) + 1);
		signal = terminal_take_signals();
		if (signal || (watched[0].revents & (POLLHUP | POLLERR | POLLNVAL)))
			return signal ?: SIGHUP;
		if (watched[2].revents)
			control_listen(top);
		tend_command(top);
		for (int key; !top->is_done && (key = getch()) != ERR; refresh_page(top))
			keys_take(top, key);
	}
	return 0;
}

/* A session that nobody writes, and that has nothing to show, is an error as in opreport. */
static bool open_session(struct top *top, struct op_error *err)
{
	const struct pp_spec *spec = &top->options.spec;
	struct watch *watch = &top->watch;

	if (!top->options.records && !watch_open(watch, spec, top->options.window_ns, err))
		return false;
	step(top, &(uint64_t){ 0 });
	content_refresh(top);
	if (watch->profile ||
	    (watch->error.code == OP_ERR_NOT_FOUND &&
	     (top->options.records || top->has_daemon || watch->window.has_writer)))
		return true;
	for (size_t i = 0; i < watch->warnings.count; i++)
		op_warn(cli_notices(false), "%s", watch->warnings.items[i]);
	*err = watch->error;
	return false;
}

static bool begin(struct top *top, struct op_error *err)
{
	if (!terminal_check(err) || !control_begin(top, err))
		return false;
	cli_catch_faults();
	op_raise_limit(RLIMIT_NOFILE);
	if (!open_session(top, err) || !terminal_open(err))
		return false;
	screen_prepare();
	return !top->command.exists ||
	       cli_child_release(&top->command.child, &top->command.status, err);
}

static int run(int argc, const char **argv, int *signal)
{
	OP_SCOPED(release_top) struct top *top = calloc(1, sizeof(*top));
	struct op_error err;
	int status;
	bool ok;

	if (!top)
		return cli_failf("out of memory");
	top->level = top->levels;
	if (!options_parse(&top->options, argc, argv, &status))
		return cli_finish(status);
	setlocale(LC_CTYPE, "");
	ok = begin(top, &err);
	if (ok)
		*signal = interact(top);
	terminal_close();
	control_end(top);
	if (!ok)
		cli_fail(&err);
	return cli_finish(top->command.status ?: !ok);
}

int main(int argc, const char **argv)
{
	int number = 0, status;

	cli_reserve_streams();
	status = run(argc, argv, &number);
	if (number) {
		signal(number, SIG_DFL);
		raise(number);
	}
	return status;
}
