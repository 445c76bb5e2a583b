// SPDX-License-Identifier: GPL-2.0-or-later
/* A report cannot go on after such a fault: the names that it has found point into the file. */
#include "cli/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libutil/compiler.h"

#define LINE_BYTES (PATH_MAX + 128)
#define NULL_BYTES 65536 /* Nothing is mapped below this. */

/* Any lock may be held, so this uses neither stdio nor the heap. The result may be in @line. */
static const char *file_mapped_at(uintptr_t address, char line[static LINE_BYTES])
{
	const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	size_t len = 0;

	for (unsigned char byte; len < LINE_BYTES && read(maps, &byte, 1) == 1;) {
		char *rest;

		line[len++] = (char)(byte == '\n' ? '\0' : byte < ' ' || byte > '~' ? '?' : byte);
		if (byte != '\n')
			continue;
		if (address >= strtoull(line, &rest, 16) && address < strtoull(rest + 1, NULL, 16))
			return strchr(line, '/') ?: "a file";
		len = 0;
	}
	return "a file";
}

/* Returns only if it cannot say so. */
static void end_with(const char *subject, const char *text)
{
	const char *const words[] = { program_invocation_short_name, ": ", subject, text };
	struct iovec pieces[OP_COUNT(words)];

	for (size_t i = 0; i < OP_COUNT(words); i++)
		pieces[i] = (struct iovec){ (void *)words[i], strlen(words[i]) };
	if (writev(STDERR_FILENO, pieces, OP_COUNT(pieces)) > 0)
		_exit(EXIT_FAILURE);
}

static void explain(int number, siginfo_t *info, OP_UNUSED void *context)
{
	char line[LINE_BYTES];

	if (info->si_code == BUS_ADRERR)
		end_with(
			file_mapped_at((uintptr_t)info->si_addr, line),
			" was cut short or became unreadable while in use; run the command again\n");
	signal(number, SIG_DFL);
	raise(number);
}

static struct sigaction usual_on_segv;

/* libdw uses some of what it allocates without looking whether it got any. */
static void explain_null(int number, siginfo_t *info, OP_UNUSED void *context)
{
	if (errno == ENOMEM && (uintptr_t)info->si_addr < NULL_BYTES)
		end_with("", "out of memory\n");
	sigaction(number, &usual_on_segv, NULL);
	if (info->si_code <= 0)
		raise(number);
}

void cli_catch_faults(void)
{
	static bool is_done;

	if (is_done)
		return;
	is_done = true;
	sigaction(SIGSEGV,
		  &(struct sigaction){ .sa_sigaction = explain_null, .sa_flags = SA_SIGINFO },
		  &usual_on_segv);
	sigaction(SIGBUS, &(struct sigaction){ .sa_sigaction = explain, .sa_flags = SA_SIGINFO },
		  NULL);
}
