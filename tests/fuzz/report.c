// SPDX-License-Identifier: GPL-2.0-or-later
/* A segment again, as far as the end of a report. The last byte chooses the view and the format. */
#include "libpp/calls.h"
#include "opreport/options.h"
#include "tests/fuzz/fuzz.h"

#define SESSION "archive/data/samples/current"
#define MAX_WORDS 8

/* seeds.py goes by their positions. The first stands for a walk through the single calls. */
static const char *const views[][MAX_WORDS - 3] = {
	{ NULL },
	{ "--merge=all" },
	{ "-dg", "--merge=all" },
	{ "-c", "--merge=all" },
	{ "--tree=callers", "--merge=all" },
	{ "--history=0" },
	{ "--format=xml", "-c" },
	{ "--format=json", "--tree=callees" },
	{ "--format=csv", "--inclusive" },
	{ "--format=folded" },
	{ "--format=pprof" },
	{ "--format=callgrind" },
	{ "--format=svg" },
	{ "--format=html" },
	{ "--allocators" },
	{ "--leaks" },
	{ "--sizes" },
	{ "--sizes", "--format=svg" },
	{ "--lifetimes=size", "--format=svg" },
	{ "--fragmentation=peak", "--format=svg" },
	{ "--fragmentation=peak" },
	{ "--allocators", "--format=json" },
	{ "--leaks", "--format=csv" },
};

static bool visit(OP_UNUSED void *context, const struct pp_call *call)
{
	expect(call->self_ns <= call->duration_ns);
	fuzz_touch_text(call->symbol->name);
	return true;
}

static bool walk_calls(const struct cli_report *common, struct op_error *err)
{
	OP_SCOPED(pp_calls_close)
	struct pp_calls calls = { .spec = &common->spec, .hiding = &common->load.hiding };

	return pp_calls_open(&calls, &common->load, err) && pp_calls_walk(&calls, visit, NULL, err);
}

static bool write_report(struct options *options, struct op_error *err)
{
	const struct pp_format *format = options->format;
	OP_SCOPED(pp_drop_profile) struct pp_profile *profile = NULL;
	OP_SCOPED(pp_drop_listing) struct pp_listing *listing = NULL;
	OP_SCOPED(op_drop_file) FILE *out = fopen("/dev/null", "we");

	if (!pp_profile_load(&options->common.spec, &options->common.load, &profile, err) ||
	    (format->needs_one_axis && !pp_profile_check_axis(profile, err)))
		return false;
	if (!options->is_history && !format->takes_stacks &&
	    !pp_listing_create(profile, NULL, &options->view, &listing, err))
		return false;
	return (options->is_history ? format->write_history : format->write)(
		&(struct pp_report){ .spec = &options->common.spec,
				     .profile = profile,
				     .view = &options->view,
				     .listing = listing,
				     .memory = &options->memory,
				     .style = options->style,
				     .command_line = "opreport" },
		out, err);
}

void fuzz_report(uint8_t *data, size_t len)
{
	const char *const *view = views[len ? data[len - 1] % OP_COUNT(views) : 0];
	/* In an archive, the names in the segment lead to no file of this machine. */
	const char *argv[MAX_WORDS] = { "opreport", "archive:archive", "session-dir:/data" };
	OP_SCOPED(options_release) struct options options = { 0 };
	struct op_error err = { 0 };
	int argc = 3;

	for (const char *const *word = view; *word; word++)
		argv[argc++] = *word;
	fuzz_mend_segment(data, len);
	expect(op_make_dirs(SESSION, 0700, &err));
	fuzz_write(SESSION "/1-1.odb", data, len);
	expect(options_parse(&options, argc, argv) == CLI_GO_ON);
	options.common.load.notices = &fuzz_notices;
	fuzz_result(*view ? write_report(&options, &err) : walk_calls(&options.common, &err), &err);
}
