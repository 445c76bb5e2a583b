// SPDX-License-Identifier: GPL-2.0-or-later
/* opmem: records who allocates, how much and for how long. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "libdb/session.h"
#include "libpp/memory.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/opmem/opmem.h"

/* The first column of each of the heap's measures. */
struct totals {
	uint64_t values[ODB_N_MEASURES];
	size_t n_processes;
	bool has_any;
};

static void add_segment(void *context, const struct odb_segment *segment)
{
	struct totals *totals = context;
	uint64_t blocks = totals->values[ODB_MEASURE_BLOCKS];

	for (size_t t = 0; t < segment->n_tables; t++) {
		const struct odb_table *table = &segment->tables[t];
		const struct odb_metric *metric = &segment->metrics[table->metric];
		enum odb_resource resource;
		enum odb_measure measure;

		if (!odb_measure_find(metric, &resource, &measure))
			continue;
		totals->has_any = true;
		for (size_t i = 0; resource == ODB_RESOURCE_HEAP && i < table->n_rows; i++)
			totals->values[measure] += table->values[i * metric->n_columns];
	}
	totals->n_processes += totals->values[ODB_MEASURE_BLOCKS] != blocks;
}

static void summarize(const struct options *options, const struct totals *totals)
{
	const struct op_notices *notices = cli_notices(false);
	const uint64_t *values = totals->values;
	char texts[3][16], processes[48] = "";

	if (!totals->has_any && options->launcher.has_left_running) {
		op_inform(notices, "nothing has been recorded yet; opreport will find it in %s",
			  options->launcher.session_dir);
		return;
	}
	if (!totals->has_any) {
		op_inform(notices, "%s allocated nothing that was to be recorded",
			  options->launcher.n_missed ? "the rest of the command" : "the command");
		return;
	}
	if (totals->n_processes > 1)
		snprintf(processes, sizeof(processes), " by %zu processes", totals->n_processes);
	if (values[ODB_MEASURE_BLOCKS])
		op_inform(notices,
			  "%s%" PRIu64 " %s (%s) allocated%s, %s at the peak, %s never freed",
			  options->settings.sample_bytes ? "about " : "",
			  values[ODB_MEASURE_BLOCKS],
			  values[ODB_MEASURE_BLOCKS] == 1 ? "block" : "blocks",
			  op_format_bytes(values[ODB_MEASURE_BYTES], texts[0]), processes,
			  op_format_bytes(values[ODB_MEASURE_PEAK], texts[1]),
			  op_format_bytes(values[ODB_MEASURE_LEAKED], texts[2]));
	if (!options->settings.traces_size)
		op_inform(
			notices,
			"recorded in %s; see opreport --allocators, --leaks, --peak or -o report.html",
			options->launcher.session_dir);
}

static bool list_stacks(const char *session_dir, struct op_error *err)
{
	const struct pp_memory_view view = { PP_MEMORY_STACKS, .has_threshold = true };
	struct pp_load_options load = { PP_WANT_ALLOCATIONS | PP_WANT_INLINES, PP_AXIS_TGID,
					.notices = cli_notices(false) };
	OP_SCOPED(pp_spec_release) struct pp_spec spec = { 0 };
	OP_SCOPED(pp_drop_demangler) struct pp_demangler *demangler = NULL;
	OP_SCOPED(pp_drop_profile) struct pp_profile *profile = NULL;

	if (!pp_spec_set(&spec, PP_TAG_SESSION_DIR, session_dir, err) ||
	    !pp_demangler_create(false, &demangler, err))
		return false;
	load.demangler = demangler;
	return pp_profile_load(&spec, &load, &profile, err) &&
	       pp_write_memory_text(
		       &(struct pp_report){ .spec = &spec, .profile = profile, .memory = &view },
		       stdout, err);
}

static bool record(struct options *options, struct op_error *err)
{
	struct launcher *launcher = &options->launcher;
	struct totals totals = { 0 };
	sigset_t none;

	launcher->preload = "libopmem.so";
	launcher->hooks = (struct launcher_hooks){ .visit = add_segment,
						   .read_flags = ODB_READ_NO_CALLERS,
						   .context = &totals };
	/* Before GLib 2.76, its slices come from slabs of its own. */
	if (setenv("G_SLICE", "always-malloc", 0) < 0)
		return op_fail_memory(err);
	if (options->settings.breaks && !debugger_prepare(launcher, err))
		return false;
	if (!launcher_run(launcher))
		return true;
	summarize(options, &totals);
	/* There is no command any more to pass signals on to. */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (options->settings.traces_size && totals.has_any &&
	    !list_stacks(launcher->session_dir, err))
		return false;
	launcher->status = cli_finish(launcher->status);
	return true;
}

int main(int argc, const char **argv)
{
	struct options options = { .settings = MEM_DEFAULT_SETTINGS };
	struct launcher *launcher = &options.launcher;
	struct op_error err;
	bool ok = true;

	launcher_init(launcher);
	if (options_parse(&options, argc, argv))
		ok = options.takes_snapshot
			     ? snapshot_take(launcher->settings.session_dir ?: ODB_LOCAL_DIR,
					     options.snapshot_pid, cli_notices(launcher->verbose),
					     &err)
			     : record(&options, &err);
	if (!ok) {
		cli_fail(&err);
		launcher->status = launcher->status ?: EXIT_FAILURE;
	}
	return launcher_exit(launcher);
}
