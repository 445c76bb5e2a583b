// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/cli.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

#include "libutil/buffer.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_OPTIONS 128

static atomic_bool progress_shown;

/* One write, so that threads do not mix their lines. Newlines in @text stay. */
static void print_line(const char *label, const char *text, bool is_progress)
{
	OP_SCOPED(op_buffer_release) struct op_buffer line = { 0 };
	OP_SCOPED(op_drop_memory) char *copy = strdup(text);

	if (atomic_exchange(&progress_shown, is_progress && *text))
		op_buffer_add_text(&line, "\r\033[K");
	if (*text || !is_progress)
		op_buffer_printf(&line, "%s: %s", program_invocation_short_name, label);
	for (char *rest = copy; rest;) {
		op_add_printable(&line, strsep(&rest, "\n"));
		op_buffer_add_text(&line, is_progress ? "" : "\n");
	}
	if (copy && !line.failed)
		fputs(op_buffer_text(&line), stderr);
	else if (!is_progress)
		fprintf(stderr, "%s: %sout of memory\n", program_invocation_short_name, label);
}

static void emit_quietly(OP_UNUSED void *context, enum op_notice_level level, const char *text)
{
	if (level == OP_NOTICE_DEBUG || (level == OP_NOTICE_PROGRESS && !isatty(STDERR_FILENO)))
		return;
	print_line(level == OP_NOTICE_WARNING ? "warning: " : "", text,
		   level == OP_NOTICE_PROGRESS);
}

static void emit_verbosely(void *context, enum op_notice_level level, const char *text)
{
	emit_quietly(context, level == OP_NOTICE_DEBUG ? OP_NOTICE_INFO : level, text);
}

const struct op_notices *cli_notices(bool verbose)
{
	static const struct op_notices notices[] = { { .emit = emit_quietly },
						     { .emit = emit_verbosely } };

	return &notices[verbose];
}

int cli_fail(const struct op_error *err)
{
	print_line("", err->text, false);
	return EXIT_FAILURE;
}

int cli_failf(const char *format, ...)
{
	char text[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	print_line("", text, false);
	return EXIT_FAILURE;
}

static void list_names(const struct poptOption *option, const char **names, size_t *count)
{
	for (; option->longName || option->shortName || option->arg; option++) {
		if ((option->argInfo & POPT_ARG_MASK) == POPT_ARG_INCLUDE_TABLE)
			list_names(option->arg, names, count);
		else if (option->longName && *count < MAX_OPTIONS)
			names[(*count)++] = option->longName;
	}
}

int cli_fail_option(poptContext context, const struct poptOption *options, int code)
{
	const char *word = poptBadOption(context, POPT_BADOPTION_NOALIAS);
	const char *typed = op_after_prefix(word, "--"), *nearest = NULL;
	const char *names[MAX_OPTIONS];
	size_t count = 0;
	char name[64];

	if (code == POPT_ERROR_BADOPT && typed) {
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(typed, "="), typed);
		list_names(options, names, &count);
		nearest = op_nearest_word(name, names, count);
	}
	if (nearest)
		return cli_failf("%s: %s; did you mean --%s?", word, poptStrerror(code), nearest);
	return cli_failf("%s: %s; see %s --help", word, poptStrerror(code),
			 program_invocation_short_name);
}

void cli_reserve_streams(void)
{
	OP_SCOPED(op_drop_fd) int fd = -1;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
}

void cli_print_version(void)
{
	/* Scripts look for the words "oprofile" and "compiled on". */
	printf("%s: oprofile %s (opscope) compiled on %s\n", program_invocation_short_name,
	       PACKAGE_VERSION, __DATE__);
}

int cli_print_about(poptContext context, int code, const char *examples)
{
	if (code == CLI_VERSION) {
		cli_print_version();
	} else if (code == CLI_USAGE) {
		poptPrintUsage(context, stdout, 0);
	} else {
		poptPrintHelp(context, stdout, 0);
		printf("\n%s", examples);
	}
	return cli_finish(EXIT_SUCCESS);
}

int cli_finish(int status)
{
	print_line("", "", true);
	if ((!fflush(stdout) && !ferror(stdout)) || errno == EPIPE)
		return status;
	return cli_failf("cannot write the output: %s", strerror(errno));
}

void cli_drop_context(poptContext *context)
{
	poptFreeContext(*context);
}
