// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Signals that ask us to end go to the main loop. A crash, or a second such signal, restores the
 * terminal in its handler. For SIGKILL, a guard process waits for our end and does so.
 */
#include "tools/optop/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>

#include "libutil/file.h"
#include "libutil/scoped.h"

#define ESCAPE_DELAY_MS 25

/* Signal handlers need it. */
static struct {
	SCREEN *screen;
	FILE *keys;
	int keys_fd;
	struct termios before, during;
	char farewell[256];
	int signals[2];
	int lifeline;
	pid_t owner, guard;
	volatile sig_atomic_t ending;
	struct sigaction earlier[NSIG];
} terminal;

static void restore(void)
{
	if (op_write_all(STDOUT_FILENO, terminal.farewell, strlen(terminal.farewell)))
		tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.before);
}

static void dismiss_guard(void)
{
	if (terminal.guard > 0)
		kill(terminal.guard, SIGKILL);
}

static void on_fatal(int number)
{
	if (getpid() == terminal.owner) {
		dismiss_guard();
		restore();
	}
	sigaction(number, &terminal.earlier[number], NULL);
}

/* A fault comes again on return, for whoever handled it before. */
static void on_crash(int number, siginfo_t *info, OP_UNUSED void *context)
{
	on_fatal(number);
	if (info->si_code <= 0 || (number != SIGSEGV && number != SIGBUS))
		raise(number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved = errno;

	if (number != SIGWINCH && number != SIGCHLD) {
		if (terminal.ending)
			on_crash(number, info, context);
		terminal.ending = number;
	}
	if (write(terminal.signals[1], "", 1) < 0)
		errno = saved;
}

static void catch_each(const int *numbers, size_t count, void (*handle)(int, siginfo_t *, void *))
{
	const struct sigaction action = { .sa_sigaction = handle,
					  .sa_flags = SA_SIGINFO | SA_RESTART };

	for (size_t i = 0; i < count; i++) {
		struct sigaction *earlier = &terminal.earlier[numbers[i]];

		if (!sigaction(numbers[i], NULL, earlier) && earlier->sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
}

static void catch_signals(void)
{
	static const int orderly[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH, SIGCHLD };
	static const int fatal[] = { SIGABRT, SIGALRM, SIGBUS,	SIGFPE,	 SIGILL,  SIGPIPE,
				     SIGSEGV, SIGSYS,  SIGTRAP, SIGUSR1, SIGUSR2, SIGXCPU };

	catch_each(orderly, OP_COUNT(orderly), on_signal);
	catch_each(fatal, OP_COUNT(fatal), on_crash);
}

static _Noreturn void run_guard(int lifeline)
{
	struct termios now;
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "opscope-tty");
	dup2(lifeline, STDIN_FILENO);
	closefrom(STDERR_FILENO);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	/* A shell may have been quicker, and set modes of its own. */
	if (!tcgetattr(STDOUT_FILENO, &now) &&
	    (now.c_lflag != terminal.during.c_lflag || now.c_oflag != terminal.during.c_oflag))
		terminal.before = now;
	restore();
	_exit(EXIT_SUCCESS);
}

static void start_guard(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	terminal.guard = fork();
	if (!terminal.guard)
		run_guard(ends[0]);
	close(ends[0]);
	terminal.lifeline = ends[1];
}

static void compose_farewell(void)
{
	static const char *const names[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	size_t len = 0;

	for (size_t i = 0; i < OP_COUNT(names); i++) {
		const char *text = tigetstr(names[i]);

		for (; text && text != (char *)-1 && *text; text++) {
			/* Requests for padding are for tputs(). */
			if (!strncmp(text, "$<", 2) && strchr(text, '>'))
				text = strchr(text, '>');
			else if (len + 1 < sizeof(terminal.farewell))
				terminal.farewell[len++] = *text;
		}
	}
}

bool terminal_check(struct op_error *err)
{
	return isatty(STDOUT_FILENO) ||
	       op_fail(err, OP_ERR_INVALID,
		       "the output is not a terminal; for a report in a file or pipe, use opreport");
}

static bool fail_type(struct op_error *err)
{
	return op_fail(err, OP_ERR_UNSUPPORTED,
		       "cannot draw on a terminal of type \"%s\"; set TERM, such as to xterm",
		       getenv("TERM") ?: "");
}

bool terminal_open(struct op_error *err)
{
	terminal.keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal.keys || tcgetattr(STDOUT_FILENO, &terminal.before) < 0 ||
	    pipe2(terminal.signals, O_CLOEXEC | O_NONBLOCK) < 0)
		return op_fail_os(err, "cannot use the terminal");
	terminal.keys_fd = fileno(terminal.keys);
	terminal.owner = getpid();
	/* ncurses leaves alone the signals that have handlers, and so keeps only Ctrl-Z. */
	catch_signals();
	terminal.screen = newterm(NULL, stdout, terminal.keys);
	if (!terminal.screen)
		return fail_type(err);
	if (!tigetstr("cup")) {
		terminal_close();
		return fail_type(err);
	}
	compose_farewell();
	cbreak();
	noecho();
	nonl();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	tcgetattr(STDOUT_FILENO, &terminal.during);
	start_guard();
	return true;
}

void terminal_close(void)
{
	if (!terminal.screen)
		return;
	endwin();
	delscreen(op_take(terminal.screen));
	terminal.farewell[0] = '\0';
	dismiss_guard();
	if (terminal.guard > 0) {
		TEMP_FAILURE_RETRY(waitpid(terminal.guard, NULL, 0));
		close(terminal.lifeline);
	}
	terminal.guard = 0;
}

int terminal_keys_fd(void)
{
	return terminal.keys_fd;
}

int terminal_signals_fd(void)
{
	return terminal.signals[0];
}

int terminal_take_signals(void)
{
	struct winsize size;
	char bytes[64];

	while (read(terminal.signals[0], bytes, sizeof(bytes)) > 0)
		;
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col &&
	    is_term_resized(size.ws_row, size.ws_col)) {
		resizeterm(size.ws_row, size.ws_col);
		clearok(curscr, true);
	}
	return terminal.ending;
}
