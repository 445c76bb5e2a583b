// SPDX-License-Identifier: GPL-2.0-or-later
/* A report cannot go on after such a fault: the names that it has found point into the file. */
#include "cli/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "libutil/compiler.h"

#define LINE_BYTES (PATH_MAX + 128)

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

static void explain(int number, siginfo_t *info, OP_UNUSED void *context)
{
	char line[LINE_BYTES];
	const char *const words[] = {
		program_invocation_short_name,
		": ",
		file_mapped_at((uintptr_t)info->si_addr, line),
		" was cut short or became unreadable while in use; run the command again\n",
	};
	struct iovec pieces[OP_COUNT(words)];

	for (size_t i = 0; i < OP_COUNT(words); i++)
		pieces[i] = (struct iovec){ (void *)words[i], strlen(words[i]) };
	if (info->si_code == BUS_ADRERR && writev(STDERR_FILENO, pieces, OP_COUNT(pieces)) > 0)
		_exit(EXIT_FAILURE);
	signal(number, SIG_DFL);
	raise(number);
}

void cli_catch_faults(void)
{
	sigaction(SIGBUS, &(struct sigaction){ .sa_sigaction = explain, .sa_flags = SA_SIGINFO },
		  NULL);
}
