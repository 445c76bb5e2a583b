// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/trace/tracer.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "agents/common/clock.h"
#include "agents/common/modules.h"
#include "libdb/calls.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

enum verdict {
	SHOWN = 1,
	HIDDEN
};

const char agent_name[] = "optrace";

static const struct trace_log no_commands;
struct tracer tracer = { .outside = &no_commands };

static uint64_t setting(const char *name)
{
	return strtoull(secure_getenv(name) ?: "", NULL, 10);
}

static void map_control(void)
{
	OP_SCOPED(op_drop_fd) int dir = open(agent_session_dir(), O_PATH | O_CLOEXEC);
	struct stat st;
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(dir, TRACE_CONTROL_FILE, 0, &st);
	const struct trace_control *control = MAP_FAILED;
	struct trace_command last;

	if (fd >= 0 && st.st_size >= (off_t)sizeof(*control))
		control = mmap(NULL, sizeof(*control), PROT_READ, MAP_SHARED, fd, 0);
	if (control == MAP_FAILED)
		return;
	tracer.outside = &control->log;
	tracer.n_absorbed = __atomic_load_n(&control->log.count, __ATOMIC_ACQUIRE);
	last = trace_log_last(&control->log, tracer.n_absorbed);
	if (last.is_paused)
		trace_log_add(&tracer.log, TRACE_PAUSE, last.time_ns);
}

static void read_settings(void)
{
	uint64_t depth = setting(TRACE_ENV_DEPTH);

	tracer.has_timeline = secure_getenv(TRACE_ENV_TIMELINE);
	tracer.min_ns = setting(TRACE_ENV_TIMELINE);
	tracer.has_filters = setting(TRACE_ENV_FILTERED);
	tracer.max_depth = depth && depth < INT32_MAX ? depth : INT32_MAX;
	agent_clock_init();
	/* Without a launcher, the file is an earlier run's. */
	if (secure_getenv(AGENT_ENV_LAUNCHER))
		map_control();
}

static bool start_process(void)
{
	if (!agent_session_dir())
		return false;
	if (!tracer.process_serial)
		read_settings();
	tracer.process_serial = agent_process_serial();
	tracer.idle_lanes = NULL;
	tracer.names = tracer.verdicts = (struct op_map){ 0 };
	return true;
}

/* A library's constructor may be traced before this runs, and main() may clear the environment. */
__attribute__((constructor)) static void start(void)
{
	if (!agent_lock())
		return;
	if (!tracer.process_serial)
		start_process();
	agent_unlock();
}

bool tracer_update(void)
{
	uint64_t count;

	if (tracer.process_serial != agent_process_serial() && !start_process())
		return false;
	count = __atomic_load_n(&tracer.outside->count, __ATOMIC_ACQUIRE);
	for (uint64_t i = trace_log_resume(tracer.n_absorbed, count); i < count; i++) {
		struct trace_command command = trace_log_last(tracer.outside, i + 1);

		tracer_command(command.action, command.time_ns);
	}
	tracer.n_absorbed = count;
	return true;
}

void tracer_command(enum trace_action action, uint64_t time_ns)
{
	bool is_paused = trace_log_last(&tracer.log, tracer.log.count).is_paused;

	if (action == TRACE_RESET) {
		agent_end_segment(true);
	} else if (is_paused != (action == TRACE_PAUSE)) {
		trace_log_add(&tracer.log, action, time_ns);
		/* A thread that makes no more calls never learns of the pause. */
		agent_hold_end(action == TRACE_PAUSE ? time_ns : 0);
	}
}

struct odb_writer *tracer_writer(void)
{
	struct odb_writer *writer = agent_writer();

	if (writer && tracer.segment_serial != agent_segment_serial()) {
		tracer.segment_serial = agent_segment_serial();
		tracer.time_metric = odb_writer_metric(writer, &odb_call_time_metric);
		tracer.calls_metric = odb_writer_metric(writer, &odb_calls_metric);
		memset(tracer.tallies, 0, sizeof(tracer.tallies));
		trace_store_cost(writer);
		tracer.segment_start_ns = agent_kernel_ns();
		tracer_tally(TRACE_SETUP_NS, 0);
		tracer_tally(TRACE_REPAIRS, 0);
	}
	return tracer.time_metric && tracer.calls_metric ? writer : NULL;
}

void tracer_tally(enum trace_tally tally, uint64_t amount)
{
	static const char *const names[] = {
		[TRACE_SETUP_NS] = ODB_TRACER_SETUP_NS, [TRACE_REPAIRS] = ODB_TRACER_REPAIRS
	};

	if (agent_segment_serial() &&
	    !odb_writer_count(agent_writer(), 0, names[tally], tracer.tallies[tally] += amount))
		agent_count(ODB_COUNT_STORE_FULL, 0);
}

struct question {
	const struct agent_module *module;
	const char *label, *name;
	uint64_t offset;
	uint64_t reply;
};

static void add_line(struct op_buffer *text, const char *line)
{
	for (size_t i = 0; line[i] && i < AGENT_MAX_TEXT_BYTES / 4 - 1; i++)
		op_buffer_add(text, line[i] == '\n' ? " " : &line[i], 1);
	op_buffer_add_text(text, "\n");
}

/* Names, demangling and debug files take libraries that have no place in the program. */
static void ask(void *context)
{
	struct question *question = context;
	OP_SCOPED(op_drop_fd) int fd = question->module ? agent_open_module(question->module) : -1;
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	add_line(&text, question->label);
	add_line(&text, question->name);
	op_buffer_add_text(&text, tracer.patterns);
	if (!agent_send(AGENT_QUESTION, question->offset, op_buffer_text(&text), fd,
			&question->reply))
		question->reply = 0;
}

bool tracer_hides(uintptr_t function, bool is_named)
{
	const struct trace_name *named = (const struct trace_name *)function;
	struct question question = { .label = "[unknown]", .name = "" };
	uint64_t key = op_hash_mix(strlen(tracer.patterns), function);
	enum verdict verdict;

	if (!tracer.has_filters && !*tracer.patterns)
		return false;
	if (is_named) {
		question.label = named->label;
		question.name = named->name.name;
	} else if ((question.module = agent_find_module(function))) {
		question.label = question.module->path;
		question.offset =
			function - question.module->range.start + question.module->range.offset;
		key = op_hash_mix(key, (uintptr_t)question.module);
	}
	verdict = op_map_get(&tracer.verdicts, key);
	if (!verdict) {
		agent_run_roomy(ask, &question);
		verdict = question.reply ? HIDDEN : SHOWN;
		if (!op_map_add(&tracer.verdicts, key, verdict))
			op_map_release(&tracer.verdicts);
	}
	return verdict == HIDDEN;
}
