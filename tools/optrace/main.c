// SPDX-License-Identifier: GPL-2.0-or-later
/* optrace: counts and times every call of a program that was built with -finstrument-functions. */
#include <signal.h>

#include "cli/cli.h"
#include "cli/faults.h"
#include "libdb/session.h"
#include "libpp/call_views.h"
#include "libpp/output.h"
#include "libutil/scoped.h"
#include "tools/optrace/optrace.h"

static bool write_view(const struct options *options, struct pp_calls *calls, FILE *out,
		       struct op_error *err)
{
	switch (options->view) {
	case VIEW_LIST:
		return pp_write_call_listing(calls, out, err);
	case VIEW_CHROME:
		return pp_write_chrome_trace(calls, out, err);
	case VIEW_SLOWEST:
		return pp_write_slowest_calls(calls, &options->functions, options->n_slowest, out,
					      err);
	default:
		return pp_write_call_records(calls, options->view == VIEW_NAMES, out, err);
	}
}

static bool read_timeline(struct options *options, struct op_error *err)
{
	const struct launcher *launcher = &options->launcher;
	const char *dir = launcher->session_dir ?: launcher->settings.session_dir;
	OP_SCOPED(pp_drop_demangler) struct pp_demangler *demangler = NULL;
	OP_SCOPED(pp_output_close) struct pp_output output = { 0 };
	OP_SCOPED(pp_calls_close)
	struct pp_calls calls = { &options->spec, &options->hiding, .min_ns = options->min_ns };
	sigset_t none;

	/* There is no command any more to pass signals on to. */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	cli_catch_faults();
	return (!dir || pp_spec_set(&options->spec, PP_TAG_SESSION_DIR, dir, err)) &&
	       pp_demangler_create(false, &demangler, err) &&
	       pp_output_open(&output, options->output_path, false, err) &&
	       pp_calls_open(&calls,
			     &(struct pp_load_options){ .demangler = demangler,
							.notices = cli_notices(launcher->verbose) },
			     err) &&
	       write_view(options, &calls, output.file, err) && pp_output_commit(&output, err);
}

static void run(struct options *options)
{
	struct launcher *launcher = &options->launcher;
	struct op_error err;
	bool ok = true;

	if ((launcher->command && !record(options)) || (options->import_path && !import(options)))
		return;
	for (size_t i = 0; ok && i < options->n_actions; i++)
		ok = control_send(launcher->settings.session_dir ?: ODB_LOCAL_DIR,
				  options->actions[i], &err);
	if (!ok || (options->view != VIEW_NONE && !read_timeline(options, &err))) {
		cli_fail(&err);
		launcher->status = launcher->status ?: EXIT_FAILURE;
	} else if (options->view != VIEW_NONE) {
		launcher->status = cli_finish(launcher->status);
	}
}

int main(int argc, const char **argv)
{
	struct options options = { 0 };

	launcher_init(&options.launcher);
	if (options_parse(&options, argc, argv))
		run(&options);
	options_release(&options);
	return launcher_exit(&options.launcher);
}
