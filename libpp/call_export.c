// SPDX-License-Identifier: GPL-2.0-or-later
/* Single calls for other programs. */
#include <inttypes.h>

#include "libpp/call_views.h"
#include "libpp/format.h"
#include "libpp/render.h"
#include "libutil/array.h"
#include "libutil/clock.h"
#include "libutil/escape.h"
#include "libutil/scoped.h"

struct exporter {
	struct pp_profile *profile;
	FILE *out;
	struct op_buffer text;
	uint64_t thread_number;
	/* For records. */
	bool by_name;
	struct pp_call *open;
	size_t n_open, capacity;
};

static void release_exporter(struct exporter *exporter)
{
	op_buffer_release(&exporter->text);
	free(exporter->open);
}

static bool go_on(struct exporter *exporter)
{
	pp_flush(&exporter->text, exporter->out, false);
	return !exporter->text.failed && !ferror(exporter->out);
}

static bool finish(struct exporter *exporter, struct op_error *err)
{
	if (exporter->text.failed)
		return op_fail_memory(err);
	pp_flush(&exporter->text, exporter->out, true);
	return true;
}

static void add_event_head(struct op_buffer *text, char phase, const struct pp_call_thread *thread)
{
	op_buffer_printf(text,
			 "{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"name\":", phase,
			 thread->tgid, thread->tid);
}

static void add_thread_events(struct exporter *exporter, const struct pp_call_thread *thread)
{
	static const char *const names[] = { "process_name", "thread_name" };
	struct op_buffer *text = &exporter->text;

	for (size_t i = 0; i < OP_COUNT(names); i++) {
		op_buffer_add_text(text, i || exporter->thread_number ? ",\n" : "\n");
		add_event_head(text, 'M', thread);
		op_buffer_printf(text, "\"%s\",\"args\":{\"name\":", names[i]);
		op_add_json(text, thread->comm);
		op_buffer_add_text(text, "}}");
	}
	exporter->thread_number = thread->number;
}

/* Times count from the start of the trace: viewers keep microseconds in a double. */
static bool add_event(void *context, const struct pp_call *call)
{
	struct exporter *exporter = context;
	struct op_buffer *text = &exporter->text;
	uint64_t start_ns =
		call->start_real_ns - OP_MIN(call->start_real_ns, exporter->profile->start_real_ns);

	if (exporter->thread_number != call->thread->number)
		add_thread_events(exporter, call->thread);
	op_buffer_add_text(text, ",\n");
	add_event_head(text, 'X', call->thread);
	op_add_json(text, pp_symbol_name(exporter->profile, call->symbol));
	op_buffer_add_text(text, ",\"cat\":");
	op_add_json(text, call->symbol->image->short_name);
	op_buffer_printf(text, ",\"ts\":%" PRIu64 ".%03u,\"dur\":%" PRIu64 ".%03u", start_ns / 1000,
			 (unsigned)(start_ns % 1000), call->duration_ns / 1000,
			 (unsigned)(call->duration_ns % 1000));
	if (call->is_continued || call->is_unfinished)
		op_buffer_printf(text, ",\"args\":{\"continued\":%s,\"unfinished\":%s}",
				 call->is_continued ? "true" : "false",
				 call->is_unfinished ? "true" : "false");
	op_buffer_add_text(text, "}");
	return go_on(exporter);
}

bool pp_write_chrome_trace(struct pp_calls *calls, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_exporter)
	struct exporter exporter = { .profile = calls->profile, .out = out };

	op_buffer_add_text(&exporter.text, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
	if (!pp_calls_walk(calls, add_event, &exporter, err))
		return false;
	op_buffer_add_text(&exporter.text, "\n]}\n");
	return finish(&exporter, err);
}

static void add_record(struct exporter *exporter, const char *kind, const struct pp_call *call,
		       uint64_t time_ns)
{
	struct op_buffer *text = &exporter->text;

	op_buffer_add_text(text, kind);
	if (call->address && !exporter->by_name)
		op_buffer_printf(text, "0x%" PRIx64, call->address);
	else
		pp_add_escaped(text, pp_symbol_name(exporter->profile, call->symbol), 0);
	op_buffer_printf(text, " 0x%" PRIx64 " %" PRIu64 ".%09" PRIu64 "\n", call->site,
			 (uint64_t)(time_ns / OP_NS_PER_S), (uint64_t)(time_ns % OP_NS_PER_S));
}

static void add_exits(struct exporter *exporter, size_t depth)
{
	while (exporter->n_open > depth) {
		const struct pp_call *call = &exporter->open[--exporter->n_open];

		add_record(exporter, "x ", call, call->start_real_ns + call->duration_ns);
	}
}

static bool add_records(void *context, const struct pp_call *call)
{
	struct exporter *exporter = context;

	add_exits(exporter, call->depth);
	add_record(exporter, "e ", call, call->start_real_ns);
	if (op_reserve(exporter->open, exporter->capacity, exporter->n_open + 1))
		exporter->open[exporter->n_open++] = *call;
	else
		exporter->text.failed = true;
	return go_on(exporter);
}

bool pp_write_call_records(struct pp_calls *calls, bool by_name, FILE *out, struct op_error *err)
{
	OP_SCOPED(release_exporter)
	struct exporter exporter = { .profile = calls->profile, .out = out, .by_name = by_name };

	if (!pp_calls_walk(calls, add_records, &exporter, err))
		return false;
	add_exits(&exporter, 0);
	return finish(&exporter, err);
}
