// SPDX-License-Identifier: LGPL-2.1-or-later
/* What optrace.h calls. */
#include <stdlib.h>

#include "agents/trace/hooks.h"
#include "agents/trace/optrace.h"
#include "agents/trace/record.h"
#include "agents/trace/scopes.h"

static void command(enum trace_action action)
{
	struct lane *lane;

	if (!agent_lock())
		return;
	if (tracer_update())
		tracer_command(action, agent_kernel_ns());
	agent_unlock();
	/* The caller may wait a long time before its next call. */
	lane = trace_lane ? lane_acquire(TRACE_CALLER_SP()) : NULL;
	if (lane)
		lane_release(lane);
}

static void start_tracing(void)
{
	command(TRACE_START);
}

static void pause_tracing(void)
{
	command(TRACE_PAUSE);
}

static void reset_tracing(void)
{
	command(TRACE_RESET);
}

static void add_pattern(const char *pattern)
{
	size_t len = strcspn(pattern, "\n");
	char *end = tracer.patterns;

	for (; *end; end = strchr(end, '\n') + 1)
		if (!strncmp(end, pattern, len) && end[len] == '\n')
			return;
	if (len + 2 > (size_t)(tracer.patterns + sizeof(tracer.patterns) - end)) {
		agent_warn(
			"%.100s is not hidden: optrace_hide() takes %zu bytes of patterns in all",
			pattern, sizeof(tracer.patterns));
		return;
	}
	end[len] = '\n';
	memcpy(end, pattern, len);
	agent_advance_epoch();
}

static void hide(const char *pattern)
{
	if (!pattern || !agent_lock())
		return;
	add_pattern(pattern);
	agent_unlock();
}

static const char *copy_text(char **to, const char *text)
{
	const char *copy = *to;

	*to = stpcpy(*to, text) + 1;
	return copy;
}

static const struct trace_name *intern(const char *label, const struct odb_name *name)
{
	uint64_t key =
		op_hash_text(op_hash_text(op_hash_text(name->line, label), name->name), name->file);
	struct op_map_probe probe = op_map_probe(&tracer.names, key);
	struct trace_name *known;
	char *texts;

	while ((known = op_map_next_pointer(&probe)))
		if (known->name.line == name->line && !strcmp(known->label, label) &&
		    !strcmp(known->name.name, name->name) && !strcmp(known->name.file, name->file))
			return known;
	known = malloc(sizeof(*known) + strlen(label) + strlen(name->name) + strlen(name->file) +
		       3);
	if (!known || !op_map_add(&tracer.names, key, (uintptr_t)known)) {
		free(known);
		lane_count_loss(ODB_COUNT_NO_MEMORY, 1);
		return NULL;
	}
	texts = known->texts;
	known->label = copy_text(&texts, label);
	known->name.name = copy_text(&texts, name->name);
	known->name.file = copy_text(&texts, name->file);
	known->name.line = name->line;
	return known;
}

static uintptr_t name_function(const char *label, const char *name, const char *file, unsigned line)
{
	const struct trace_name *known = NULL;

	if (!agent_lock())
		return 0;
	if (tracer_update())
		known = intern(label ?: "[named]",
			       &(struct odb_name){ name ?: "?", file ?: "", line });
	agent_unlock();
	return (uintptr_t)known;
}

static size_t begin_call(uintptr_t id, uintptr_t sp, uintptr_t bound, bool is_continued)
{
	struct call call = { .address = id, .sp = sp };
	struct lane *lane = lane_acquire(call.sp);
	size_t depth;

	if (!lane)
		return 0;
	/*
	 * The function that calls us may be the one on top, and then has this very stack pointer.
	 */
	call.sp--;
	lane_repair_for_entry(lane, &call);
	depth = lane->top - lane->frames + 1;
	/* It has no frame on the machine's stack, and so lives as long as its caller does. */
	call.sp = bound > sp ? OP_MIN(lane->top->call.sp, bound) : lane->top->call.sp;
	lane_enter(lane, &call, 0, is_continued);
	if (bound && lane->top < lane->frames + depth)
		depth = 0;
	lane_release(lane);
	return depth;
}

static size_t enter(uintptr_t id)
{
	return begin_call(id, TRACE_CALLER_SP(), 0, false);
}

static size_t resume(uintptr_t id)
{
	return begin_call(id, TRACE_CALLER_SP(), 0, true);
}

/* A hidden call has no frame, so what was begun within it may start with a C function. */
static bool has_named_call(const struct lane *lane, size_t depth)
{
	for (const struct frame *frame = lane->frames + depth; frame <= lane->top; frame++)
		if (!frame->call.hook_pc)
			return true;
	return false;
}

static void leave(size_t depth)
{
	struct lane *lane = lane_acquire(TRACE_CALLER_SP());

	if (!lane)
		return;
	if (depth && depth <= (size_t)(lane->top - lane->frames) && has_named_call(lane, depth)) {
		lane_unwind(lane, lane->frames + depth - 1, lane_now_ns(lane));
		lane->jump_ns = 0;
	}
	lane_release(lane);
}

extern AGENT_EXPORT const struct optrace_calls optrace_calls_1;
const struct optrace_calls optrace_calls_1 = { start_tracing, pause_tracing, reset_tracing, hide,
					       name_function, enter,	     resume,	    leave };

static size_t enter_within(uintptr_t id, uintptr_t bound, bool is_resumed)
{
	return begin_call(id, TRACE_CALLER_SP(), bound, is_resumed);
}

static bool is_open(size_t depth)
{
	const struct lane *lane = trace_lane;

	return lane && depth <= (size_t)(lane->top - lane->frames) &&
	       !lane->frames[depth].call.hook_pc;
}

extern AGENT_EXPORT const struct trace_scopes optrace_scopes_1;
const struct trace_scopes optrace_scopes_1 = { enter_within, is_open };
