// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes one binary's profile as a gmon.out, for gprof. */
#include "cli/report.h"
#include "libpp/gmon.h"
#include "libpp/output.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define DEFAULT_OUTPUT "gmon.out"

struct options {
	struct cli_report common;
	char *output_path;
	double threshold;
};

static const struct poptOption all_options[] = {
	{ "output-filename", 'o', POPT_ARG_STRING, NULL, 'o', "write here (" DEFAULT_OUTPUT ")",
	  "FILE" },
	{ "threshold", 't', POPT_ARG_STRING, NULL, 't',
	  "leave out the time of symbols below this percentage", "PCT" },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, cli_report_options, 0, "General:", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"The specification must come down to one binary and one event.\n"
	"\n"
	"Examples:\n"
	"  opgprof ./app && gprof ./app\n"
	"  opgprof -o lib.out lib-image:./libmix.so && gprof -p libmix.so lib.out\n";

static void release_options(struct options *options)
{
	cli_report_release(&options->common);
	free(options->output_path);
}

static bool take_option(void *context, int code, const char *value, struct op_error *err)
{
	struct options *options = context;

	if (code == 't')
		return cli_parse_percent("--threshold", value, 100, &options->threshold, err);
	free(options->output_path);
	options->output_path = op_expand_home(value);
	return options->output_path || op_fail_memory(err);
}

static int run(struct options *options)
{
	OP_SCOPED(pp_drop_profile) struct pp_profile *profile = NULL;
	OP_SCOPED(pp_output_close) struct pp_output output = { 0 };
	OP_SCOPED(op_buffer_release) struct op_buffer gmon = { 0 };
	struct pp_load_options *load = &options->common.load;
	struct op_error err;

	load->wants = PP_GMON_WANTS;
	load->merge = PP_AXIS_CPU | PP_AXIS_TGID | PP_AXIS_TID | PP_AXIS_UNIT_MASK;
	load->merge_libraries = true;
	if (!pp_profile_load(&options->common.spec, load, &profile, &err) ||
	    !pp_make_gmon(profile, options->threshold, &gmon, &err) ||
	    !pp_output_open(&output, options->output_path ?: DEFAULT_OUTPUT, true, &err))
		return cli_fail(&err);
	fwrite(gmon.bytes, 1, gmon.len, output.file);
	return pp_output_commit(&output, &err) ? cli_finish(EXIT_SUCCESS) : cli_fail(&err);
}

int main(int argc, const char **argv)
{
	OP_SCOPED(release_options) struct options options = { 0 };
	const struct cli_report_command command = { .options = all_options,
						    .examples = examples,
						    .take_option = take_option,
						    .context = &options };
	int status = cli_report_parse(&options.common, &command, argc, argv);

	return status == CLI_GO_ON ? run(&options) : status;
}
