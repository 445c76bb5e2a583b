// SPDX-License-Identifier: GPL-2.0-or-later
/* A text trace. Its calls come out balanced, and the same from any editor. */
#include "tests/fuzz/fuzz.h"
#include "tools/optrace/text_trace.h"

static bool parse(struct text_trace *trace, const void *bytes, size_t len)
{
	struct op_error err = { 0 };

	fuzz_write("trace", bytes, len);
	return fuzz_result(text_trace_read(trace, "trace", &fuzz_notices, &err), &err);
}

static void check_balance(const struct text_trace *trace)
{
	OP_SCOPED(op_drop_memory) uint32_t *stack = calloc(trace->events.count, sizeof(*stack));
	const struct text_event *events = trace->events.items;
	size_t depth = 0;

	expect(stack && events->kind == TEXT_THREAD);
	for (const struct text_event *at = events; at < events + trace->events.count; at++) {
		expect(at->time_ns >= trace->start_ns && at->time_ns <= trace->end_ns);
		if (at->kind == TEXT_THREAD) {
			expect(!depth);
			continue;
		}
		expect(at->time_ns >= at[-1].time_ns && at->function < trace->n_functions);
		if (at->kind == TEXT_ENTRY)
			stack[depth++] = at->function;
		else
			expect(depth && stack[--depth] == at->function);
	}
	expect(!depth);
}

void fuzz_trace(uint8_t *data, size_t len)
{
	OP_SCOPED(text_trace_release) struct text_trace trace = { 0 }, again = { 0 };
	OP_SCOPED(op_drop_memory) char *text = fuzz_text(data, len), *retyped = fuzz_retype(text);

	if (!parse(&trace, data, len))
		return;
	check_balance(&trace);
	/* Otherwise it is UTF-16. */
	if (strlen(text) == len)
		expect(parse(&again, retyped, strlen(retyped)) &&
		       again.events.count == trace.events.count && again.end_ns == trace.end_ns &&
		       again.n_functions == trace.n_functions &&
		       again.n_bad_lines == trace.n_bad_lines);
}
