// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies samples, and all that reports on them need, into an archive. */
#include <signal.h>
#include <string.h>

#include "cli/report.h"
#include "libpp/pack.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

enum {
	OUTPUT = 1,
	LIST_FILES,
	SOURCE,
};

static const struct poptOption option_table[] = {
	{ "output-directory", 'o', POPT_ARG_STRING, NULL, OUTPUT,
	  "a directory, or a new file that ends in .tar.zst", "PATH" },
	{ "source", 's', POPT_ARG_NONE, NULL, SOURCE, "copy the sampled source files too", NULL },
	{ "list-files", 'l', POPT_ARG_NONE, NULL, LIST_FILES,
	  "print what would be copied, and copy nothing", NULL },
	{ "exclude-dependent", 'x', POPT_ARG_NONE, NULL, CLI_EXCLUDE_DEPENDENT,
	  "leave out the samples in libraries and the kernel", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_report_options, 0, "Common options:", NULL },
	POPT_TABLEEND,
};

static const char examples[] =
	"Examples:\n"
	"  oparchive -o before                  the current session, as a directory\n"
	"  oparchive --source -o run.tar.zst    one file, with the sources\n"
	"  oparchive -o web image:'*nginx'      one program's samples only\n"
	"  opreport archive:run.tar.zst -l      read an archive, on any machine\n";

struct options {
	struct cli_report common;
	char *output;
	bool lists_files;
	bool with_source;
};

static void release_options(struct options *options)
{
	cli_report_release(&options->common);
	free(options->output);
}

static bool take_option(void *context, int code, const char *value, struct op_error *err)
{
	struct options *options = context;

	options->lists_files |= code == LIST_FILES;
	options->with_source |= code == SOURCE;
	if (code != OUTPUT)
		return true;
	free(options->output);
	options->output = strdup(value);
	return options->output || op_fail_memory(err);
}

/* Scripts give these paths to other commands, so only a terminal gets them escaped. */
static void print_path(OP_UNUSED void *context, const char *path)
{
	OP_SCOPED(op_buffer_release) struct op_buffer line = { 0 };

	op_add_printable(&line, path);
	puts(isatty(STDOUT_FILENO) || strchr(path, '\n') ? op_buffer_text(&line) : path);
}

int main(int argc, const char **argv)
{
	OP_SCOPED(release_options) struct options options = { 0 };
	const struct cli_report_command command = { option_table, examples, take_option, &options,
						    .using_for = "session-dir" };
	int status = cli_report_parse(&options.common, &command, argc, argv);
	const struct pp_pack_options pack = {
		.output = options.lists_files ? NULL : options.output,
		.list = options.lists_files ? print_path : NULL,
		.with_source = options.with_source,
		.exclude_dependent = options.common.load.exclude_dependent,
		.notices = options.common.load.notices,
	};
	struct op_error err;

	if (status != CLI_GO_ON)
		return status;
	if (!pack.output && !pack.list)
		return cli_failf("say where to write with -o DIRECTORY or -o FILE.tar.zst, or list "
				 "the files with -l");
	signal(SIGXFSZ, SIG_IGN);
	return pp_pack(&options.common.spec, &pack, &err) ? cli_finish(EXIT_SUCCESS)
							  : cli_fail(&err);
}
