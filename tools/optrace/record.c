// SPDX-License-Identifier: GPL-2.0-or-later
/* Runs a command under the tracer, and tells its agent which functions to hide. */
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "libdb/calls.h"
#include "libimage/identity.h"
#include "libutil/map.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/optrace/optrace.h"

struct recording {
	const struct options *options;
	const struct trace_control *control;
	struct op_map programs; /* By a hash of the ID. */
	uint64_t n_calls, traced_ns, cost_ns, setup_ns, n_repairs;
};

static void release_recording(struct recording *recording)
{
	op_map_for_each(slot, &recording->programs) {
		program_close((struct program *)slot->value);
		free((void *)slot->value);
	}
	op_map_release(&recording->programs);
	control_close(recording->control);
}

static bool begin(void *context, const char *session_dir, struct op_error *err)
{
	struct recording *recording = context;

	recording->control = control_create(session_dir, recording->options->starts_paused, err);
	return recording->control;
}

static uint64_t paused_since_ns(void *context)
{
	const struct trace_log *log = &((struct recording *)context)->control->log;
	uint64_t count = __atomic_load_n(&log->count, __ATOMIC_ACQUIRE), since_ns = 0;

	for (uint64_t i = count; i > trace_log_resume(0, count) && trace_log_last(log, i).is_paused;
	     i--)
		since_ns = trace_log_last(log, i).time_ns;
	return since_ns;
}

static struct image *find_image(struct recording *recording, int fd, const char *path)
{
	struct program *program;
	struct op_binary binary;
	struct op_error err;
	uint64_t key;

	if (!image_identify(fd, &binary, &err))
		return NULL;
	key = op_hash_bytes(0, binary.id.bytes, binary.id.len);
	program = op_map_get_pointer(&recording->programs, key);
	if (program)
		return program->image;
	program = calloc(1, sizeof(*program));
	if (!program || !op_map_add(&recording->programs, key, (uintptr_t)program)) {
		free(program);
		return NULL;
	}
	if (!program_open(program, fd, path, &err))
		op_warn(cli_notices(false), "%s", err.text);
	return program->image;
}

static uint64_t answer(void *context, const struct launcher_message *question)
{
	struct recording *recording = context;
	OP_SCOPED(op_strings_release) struct op_strings patterns = { 0 };
	OP_SCOPED(op_drop_memory) char *text = strdup(question->text), *shown = NULL;
	char *rest = text;
	const char *path = strsep(&rest, "\n"), *name = strsep(&rest, "\n");
	struct image *image =
		name && question->fd >= 0 ? find_image(recording, question->fd, path) : NULL;
	struct image_symbol symbol;

	if (!name)
		return false;
	if (image && image_symbol_at(image, image_address(image, question->number), &symbol) &&
	    symbol.name) {
		name = symbol.name;
		shown = image_demangle(name);
	}
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (!op_strings_split_names(&patterns, line))
			return false;
	return pp_globs_have_function(&patterns, name, shown ?: name) ||
	       pp_hiding_hides(&recording->options->hiding, path, name, shown ?: name);
}

static void add_up(void *context, const struct odb_segment *segment)
{
	struct recording *recording = context;
	uint64_t n_calls = 0, n_trials = odb_segment_counter(segment, 0, ODB_TRACER_TRIAL_CALLS);

	for (size_t i = 0; i < segment->n_tables; i++) {
		const struct odb_table *table = &segment->tables[i];
		const struct odb_metric *metric = &segment->metrics[table->metric];

		for (size_t r = 0; odb_metric_is_traced(metric) && r < table->n_rows; r++) {
			n_calls += table->values[r * metric->n_columns + ODB_CALL_COUNT];
			recording->traced_ns +=
				table->values[r * metric->n_columns + ODB_CALL_SELF];
		}
	}
	recording->n_calls += n_calls;
	if (n_trials)
		recording->cost_ns +=
			n_calls * odb_segment_counter(segment, 0, ODB_TRACER_TRIAL_NS) / n_trials;
	recording->setup_ns += odb_segment_counter(segment, 0, ODB_TRACER_SETUP_NS);
	recording->n_repairs += odb_segment_counter(segment, 0, ODB_TRACER_REPAIRS);
}

static bool set_number(const char *variable, bool is_set, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	return !(is_set ? setenv(variable, text, 1) : unsetenv(variable));
}

static bool pass_settings(const struct options *options)
{
	struct pp_hiding lists = options->hiding;

	lists.depth = 0;
	return set_number(TRACE_ENV_TIMELINE, options->has_timeline, options->min_ns) &&
	       set_number(TRACE_ENV_DEPTH, options->hiding.depth, options->hiding.depth) &&
	       set_number(TRACE_ENV_FILTERED, pp_hiding_wants(&lists), 1);
}

static bool was_reset(const struct trace_log *log)
{
	for (uint64_t i = trace_log_resume(0, log->count); i < log->count; i++)
		if (trace_log_last(log, i + 1).action == TRACE_RESET)
			return true;
	return false;
}

static void explain_nothing(const struct recording *recording)
{
	const struct launcher *launcher = &recording->options->launcher;
	const struct op_notices *notices = cli_notices(false);

	if (was_reset(&recording->control->log))
		op_inform(notices, "no call was recorded after the reset");
	else if (launcher->has_left_running)
		op_inform(notices, "no call has been recorded yet; opreport will find them in %s",
			  launcher->session_dir);
	else if (launcher->n_segments)
		op_warn(notices,
			"no call was recorded: tracing was paused, or every function was hidden");
	else if (!launcher->n_warnings)
		op_warn(notices,
			"%s%s ran no instrumented code; compile what you want to trace with "
			"-finstrument-functions",
			launcher->n_missed ? "the rest of " : "", launcher->command[0]);
}

static void summarize(const struct recording *recording)
{
	const struct op_notices *notices = cli_notices(false);
	char traced[24], cost[24], setup[24];

	op_inform(notices, "%" PRIu64 " %s, taking %s, in %s", recording->n_calls,
		  recording->n_calls == 1 ? "call" : "calls",
		  op_format_duration(recording->traced_ns, traced),
		  recording->options->launcher.session_dir);
	if (recording->n_calls && recording->cost_ns)
		op_inform(notices,
			  "the tracer's own cost is about %" PRIu64
			  " ns a call, %s in all, and %s for first calls",
			  recording->cost_ns / recording->n_calls,
			  op_format_duration(recording->cost_ns, cost),
			  op_format_duration(recording->setup_ns, setup));
	if (recording->n_repairs)
		op_inform(notices, "%" PRIu64 " missing %s repaired", recording->n_repairs,
			  recording->n_repairs == 1 ? "exit was" : "exits were");
}

bool record(struct options *options)
{
	OP_SCOPED(release_recording) struct recording recording = { .options = options };
	struct launcher *launcher = &options->launcher;

	launcher->preload = "liboptrace.so";
	launcher->hooks = (struct launcher_hooks){ .begin = begin,
						   .answer = answer,
						   .stopped_ns = paused_since_ns,
						   .visit = add_up,
						   .read_flags = ODB_READ_NO_CALLERS,
						   .context = &recording };
	if (!pass_settings(options)) {
		launcher->status = cli_failf("out of memory");
		return false;
	}
	if (!launcher_run(launcher))
		return false;
	if (recording.n_calls || recording.traced_ns)
		summarize(&recording);
	else
		explain_nothing(&recording);
	return recording.n_calls || recording.traced_ns;
}
