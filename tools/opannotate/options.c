// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/opannotate/options.h"

#include <string.h>

#include "libutil/path.h"
#include "libutil/scoped.h"

/* Flags go by their letters. Those without one follow. */
enum {
	INCLUDE_FILE = 0x80,
	EXCLUDE_FILE,
	CALL_SITES,
	OBJDUMP_PARAMS,
};

static struct poptOption own_options[] = {
	{ "source", 's', POPT_ARG_NONE, NULL, 's', "samples beside source lines", NULL },
	{ "assembly", 'a', POPT_ARG_NONE, NULL, 'a',
	  "samples beside instructions; with -s, source between them", NULL },
	{ "call-sites", 0, POPT_ARG_NONE, NULL, CALL_SITES,
	  "show inlined code under each line that calls it", NULL },
	{ "threshold", 't', POPT_ARG_STRING, NULL, 't',
	  "hide files, or with -a functions, below this percentage", "PCT" },
	{ "output-dir", 'o', POPT_ARG_STRING, NULL, 'o',
	  "write a file for each source file, or with -a each binary", "DIR" },
	{ "search-dirs", 'd', POPT_ARG_STRING, NULL, 'd', "prefixes to try for source files",
	  "DIRS" },
	{ "base-dirs", 'b', POPT_ARG_STRING, NULL, 'b', "prefixes to take off their names first",
	  "DIRS" },
	{ "include-file", 0, POPT_ARG_STRING, NULL, INCLUDE_FILE,
	  "take only these source files or directories", "GLOBS" },
	{ "exclude-file", 0, POPT_ARG_STRING, NULL, EXCLUDE_FILE, "leave these out", "GLOBS" },
	{ "objdump-params", 0, POPT_ARG_STRING, NULL, OBJDUMP_PARAMS,
	  "more arguments for objdump, such as -Mintel", "ARGS" },
	POPT_TABLEEND
};

static const struct poptOption all_options[] = {
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, own_options, 0, "Annotation:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_symbol_options, 0, "Symbols:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_report_options, 0, "General:", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"A specification selects samples, as for opreport.\n"
	"\n"
	"Examples:\n"
	"  opannotate -s -t 5                    source files with at least 5%\n"
	"  opannotate -s -a -i parse_header      one function, source and instructions\n"
	"  opannotate -s --call-sites            which call of an inlined function is hot\n"
	"  opannotate -s -b /build/app -d ~/app  the sources have moved\n"
	"  opannotate -s -o annotated            a tree of annotated files\n";

static bool set_list(struct op_strings *list, const char *value)
{
	op_strings_release(list);
	return op_strings_split_paths(list, value);
}

static bool set_objdump_params(struct op_strings *list, const char *value)
{
	OP_SCOPED(op_drop_memory) char *words = strdup(value);

	for (char *at = words; at && (at = strpbrk(at, " \t\n"));)
		*at = ',';
	return words && set_list(list, words);
}

static bool take_option(void *context, int code, const char *value, struct op_error *err)
{
	struct options *options = context;
	struct pp_annotation_options *annotation = &options->annotation;

	switch (code) {
	case 's':
		return options->style.with_source = true;
	case 'a':
		return options->assembly = true;
	case CALL_SITES:
		return annotation->call_sites = true;
	case 't':
		return cli_parse_percent("--threshold", value, 100, &annotation->threshold, err);
	case 'o':
		if (!*value)
			return op_fail(err, OP_ERR_INVALID, "--output-dir needs a directory");
		free(options->output_dir);
		options->output_dir = op_expand_home(value);
		return options->output_dir || op_fail_memory(err);
	case 'd':
	case 'b':
		return cli_set_paths(code == 'd' ? &annotation->dirs.search
						 : &annotation->dirs.base,
				     value, err);
	case OBJDUMP_PARAMS:
		return set_objdump_params(&options->objdump.arguments, value) ||
		       op_fail_memory(err);
	default:
		return set_list(code == INCLUDE_FILE ? &annotation->include_files
						     : &annotation->exclude_files,
				value) ||
		       op_fail_memory(err);
	}
}

/* objdump sees no debug information, so what it would do with that is done here. */
static void adopt_objdump_params(struct options *options)
{
	const struct op_strings *params = &options->objdump.arguments;

	options->style.with_source |=
		op_strings_contain(params, "-S") || op_strings_contain(params, "--source");
	options->style.with_locations =
		op_strings_contain(params, "-l") || op_strings_contain(params, "--line-numbers");
	options->annotation.call_sites |= op_strings_contain(params, "--inlines");
}

int options_parse(struct options *options, int argc, const char **argv)
{
	const struct cli_report_command command = { .options = all_options,
						    .examples = examples,
						    .take_option = take_option,
						    .context = options,
						    .using_for = "session-dir" };
	struct cli_report *common = &options->common;
	const struct pp_annotation_options *annotation = &options->annotation;
	int status = cli_report_parse(common, &command, argc, argv);
	const char *objdump = getenv("OBJDUMP");

	if (status != CLI_GO_ON)
		return status;
	if (!options->assembly && !options->style.with_source)
		return cli_failf("choose --source, --assembly or both; see opannotate --help");
	if (!options->assembly && options->objdump.arguments.count)
		return cli_failf("--objdump-params needs --assembly");
	adopt_objdump_params(options);
	options->objdump.program = objdump && *objdump ? objdump : NULL;
	options->annotation.filter = common->filter;
	options->style.command_line = op_buffer_text(&common->command_line);
	options->style.for_terminal = !options->output_dir && isatty(STDOUT_FILENO);
	common->load.merge_libraries = true;
	common->load.hiding.builtins = annotation->call_sites && options->style.with_source;
	common->load.pool_jit = !options->assembly;
	common->load.wants = PP_WANT_SYMBOLS;
	if (options->style.with_source)
		common->load.wants = PP_ANNOTATION_WANTS;
	else if (annotation->include_files.count || annotation->exclude_files.count)
		common->load.wants |= PP_WANT_SYMBOL_LINES;
	return CLI_GO_ON;
}

void options_release(struct options *options)
{
	cli_report_release(&options->common);
	op_strings_release(&options->annotation.include_files);
	op_strings_release(&options->annotation.exclude_files);
	op_strings_release(&options->annotation.dirs.search);
	op_strings_release(&options->annotation.dirs.base);
	op_strings_release(&options->objdump.arguments);
	free(options->output_dir);
}
