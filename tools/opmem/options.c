// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "libutil/clock.h"
#include "libutil/text.h"
#include "tools/opmem/opmem.h"

/* A setting's code is its number plus 1. */
#define SNAPSHOT (MEM_N_SETTINGS + 1)

static const struct poptOption own_options[] = {
	{ "timeline", 0, POPT_ARG_NONE, NULL, MEM_TIMELINE + 1,
	  "keep every block's address, size, times and stacks, for the pictures", NULL },
	{ "sample", 0, POPT_ARG_STRING, NULL, MEM_SAMPLE + 1,
	  "estimate from a block every so many bytes, such as 512K", "BYTES" },
	{ "delay", 0, POPT_ARG_STRING, NULL, MEM_DELAY + 1, "begin to record after this long",
	  "TIME" },
	{ "min-size", 0, POPT_ARG_STRING, NULL, MEM_MIN_SIZE + 1, "leave smaller blocks out",
	  "BYTES" },
	{ "max-size", 0, POPT_ARG_STRING, NULL, MEM_MAX_SIZE + 1, "leave larger blocks out",
	  "BYTES" },
	{ "trace-size", 0, POPT_ARG_STRING, NULL, MEM_TRACE_SIZE + 1,
	  "list the stacks that allocate exactly this size, by count", "BYTES" },
	{ "break", 0, POPT_ARG_NONE, NULL, MEM_BREAK + 1, "run in gdb, and stop at each such block",
	  NULL },
	{ "resources", 0, POPT_ARG_STRING, NULL, MEM_RESOURCES + 1,
	  "record only these of heap, pool, mapping and fd", "LIST" },
	{ "snapshot", 0, POPT_ARG_NONE, NULL, SNAPSHOT,
	  "note the layout of the heaps that are being recorded, or of process PID's", NULL },
	POPT_TABLEEND
};

static const struct poptOption all_options[] = {
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)own_options, 0, "Recording:", NULL },
	{ NULL, 0, POPT_ARG_INCLUDE_TABLE, (void *)launcher_options, 0, "General:", NULL },
	POPT_TABLEEND
};

static const char examples[] =
	"  opmem ./prog                      record every allocation\n"
	"  opreport --allocators             who allocates; also --leaks, --peak and --sizes\n"
	"  opmem --timeline ./prog           also keep each block's life\n"
	"  opreport -o report.html           flame graphs, lifetimes and fragmentation\n"
	"  opmem --trace-size=48 ./prog      who allocates 48 bytes\n"
	"  opmem --sample=512K ./server      estimates, at little cost\n"
	"  opmem --snapshot                  from another terminal; then opreport --fragmentation\n";

static bool apply(void *context, int code, const char *value, struct op_error *err)
{
	struct options *options = context;
	enum mem_setting setting = code - 1;
	char what[32];

	if (code == SNAPSHOT) {
		options->takes_snapshot = true;
		return true;
	}
	if (own_options[setting].argInfo == POPT_ARG_NONE)
		value = "1";
	snprintf(what, sizeof(what), "--%s", own_options[setting].longName);
	return mem_settings_set(&options->settings, setting, what, value, err) &&
	       (!setenv(mem_setting_variable(setting), value, 1) || op_fail_memory(err));
}

/* They count as under a plain LD_PRELOAD, and options override them. */
static bool read_environment(struct mem_settings *settings, struct op_error *err)
{
	char now[24];

	snprintf(now, sizeof(now), "%" PRIu64, op_now_ns());
	return (!setenv(mem_setting_variable(MEM_ORIGIN), now, 1) || op_fail_memory(err)) &&
	       mem_settings_read(settings, err);
}

static bool check(struct options *options, struct op_error *err)
{
	const struct mem_settings *settings = &options->settings;
	const char *const *command = options->launcher.command;

	if (options->takes_snapshot && command && command[1])
		return op_fail(err, OP_ERR_INVALID,
			       "--snapshot takes at most one process ID, and no command");
	if (options->takes_snapshot)
		return !command || op_parse_number("the process ID after --snapshot", *command, 1,
						   INT32_MAX, &options->snapshot_pid, err);
	if (!command)
		return op_fail(err, OP_ERR_INVALID,
			       "name a command to run, as in \"opmem ./prog\"; --help has more");
	if (settings->breaks && !settings->min_bytes && settings->max_bytes == UINT64_MAX)
		return op_fail(
			err, OP_ERR_INVALID,
			"--break would stop at every block; add --trace-size, --min-size or --max-size");
	return true;
}

bool options_parse(struct options *options, int argc, const char **argv)
{
	const struct launcher_syntax syntax = { all_options,
						"[OPTION...] COMMAND [ARGUMENT...]\n"
						"   or: opmem [-d DIR] --snapshot [PID]",
						examples, apply, options };
	struct op_error err;

	if (!launcher_parse(&options->launcher, &syntax, argc, argv))
		return false;
	options->settings = (struct mem_settings)MEM_DEFAULT_SETTINGS;
	if (read_environment(&options->settings, &err) && check(options, &err))
		return true;
	options->launcher.status = cli_fail(&err);
	return false;
}
