// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a session of a text trace, as if its calls had been recorded with a timeline. */
#include <fcntl.h>
#include <inttypes.h>

#include "cli/cli.h"
#include "libdb/calls.h"
#include "libdb/session.h"
#include "libdb/writer.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"
#include "tools/optrace/optrace.h"
#include "tools/optrace/text_trace.h"

#define CHUNK_BYTES (256 * OP_KIB)

struct open_call {
	uint64_t *times;
	uint32_t node;
	uint64_t start_ns, callees_ns;
};

struct importer {
	const struct options *options;
	const char *path;
	struct text_trace trace;
	char *binary_path; /* Absolute. */
	struct program program;
	uint64_t base;

	struct odb_live live;
	uint32_t time_metric, calls_metric, program_image, context;
	struct odb_frame *frames; /* By function. */
	struct open_call *stack;
	size_t depth, stack_capacity;
	struct odb_chunk chunk;
	uint64_t now_ns, n_threads, n_calls;
	size_t n_outside;
};

static void release_importer(struct importer *importer)
{
	text_trace_release(&importer->trace);
	free(importer->binary_path);
	program_close(&importer->program);
	free(importer->frames);
	free(importer->stack);
}

static bool place_program(struct importer *importer, struct op_error *err)
{
	const struct options *options = importer->options;
	const struct text_trace *trace = &importer->trace;
	OP_SCOPED(op_drop_memory)
	uint64_t *addresses = calloc(trace->n_functions, sizeof(*addresses));
	OP_SCOPED(op_drop_fd) int fd = -1;
	size_t count = 0;

	if (!addresses)
		return op_fail_memory(err);
	for (size_t i = 0; i < trace->n_functions; i++)
		if (!trace->functions[i].name)
			addresses[count++] = trace->functions[i].address;
	if (!options->binary_path)
		return !count || op_fail(err, OP_ERR_INVALID,
					 "%s has addresses; name their program with --binary",
					 importer->path);
	importer->binary_path = op_absolute_path(options->binary_path);
	fd = op_open_regular(AT_FDCWD, options->binary_path, 0, NULL);
	if (fd < 0 || !importer->binary_path)
		return op_fail_os(err, "cannot open %s", options->binary_path);
	if (!program_open(&importer->program, fd, importer->binary_path, err))
		return false;
	importer->base = options->base;
	if (options->has_base || !count)
		return true;
	if (!program_find_base(&importer->program, addresses, count, &importer->base, err))
		return op_fail_within(err, "%s", options->binary_path);
	if (importer->base)
		op_inform(cli_notices(false), "the addresses fit %s loaded at 0x%" PRIx64,
			  options->binary_path, importer->base);
	return true;
}

static bool frame_in_program(const struct importer *importer, uint64_t address, uint32_t flags,
			     struct odb_frame *ret)
{
	*ret = (struct odb_frame){ .image = importer->program_image, .flags = flags };
	return address &&
	       program_offset(&importer->program, address - importer->base, &ret->offset);
}

/* An address in some library stays an address: a wrong name is worse than none. */
static bool define_function(struct importer *importer, size_t index, uint32_t named_image)
{
	const struct text_function *function = &importer->trace.functions[index];
	struct odb_frame *frame = &importer->frames[index];
	char address[24];

	if (frame_in_program(importer, function->address, 0, frame))
		return true;
	importer->n_outside += !function->name;
	snprintf(address, sizeof(address), "0x%" PRIx64, function->address);
	frame->image = named_image;
	frame->offset = odb_writer_name(importer->live.writer,
					&(struct odb_name){ .name = function->name ?: address });
	return frame->offset;
}

static bool define_all(struct importer *importer)
{
	struct odb_writer *writer = importer->live.writer;
	const struct odb_image named = { .kind = ODB_IMAGE_NAMED, .path = "[trace]" };
	const struct odb_image program = { ODB_IMAGE_FILE, importer->binary_path,
					   .binary = importer->program.binary };
	struct odb_context context = { .comm = op_base_name(importer->binary_path
								    ?: importer->path) };
	uint32_t named_image = odb_writer_image(writer, &named);

	importer->program_image =
		importer->binary_path ? odb_writer_image(writer, &program) : named_image;
	context.application = context.program = importer->program_image;
	importer->context = odb_writer_context(writer, &context);
	importer->time_metric = odb_writer_metric(writer, &odb_call_time_metric);
	importer->calls_metric = odb_writer_metric(writer, &odb_calls_metric);
	if (!named_image || !importer->program_image || !importer->context ||
	    !importer->time_metric || !importer->calls_metric)
		return false;
	for (size_t i = 0; i < importer->trace.n_functions; i++)
		if (!define_function(importer, i, named_image))
			return false;
	return true;
}

/* These return the end of the timeline's new record, or NULL. */
static uint8_t *enter(struct importer *importer, const struct text_event *event, uint8_t *at)
{
	struct odb_writer *writer = importer->live.writer;
	const struct odb_frame *frame = &importer->frames[event->function];
	struct odb_sample sample = { importer->calls_metric, importer->context, frame,
				     .n_frames = 1 };
	uint32_t caller =
		importer->depth ? importer->stack[importer->depth - 1].node : ODB_NODE_ROOT;
	uint64_t *calls = odb_writer_row(writer, &sample, caller);
	struct open_call call = { .start_ns = event->time_ns };
	uint32_t node = ODB_NODE_ROOT;
	struct odb_frame site;

	sample.metric = importer->time_metric;
	call.times = odb_writer_row(writer, &sample, caller);
	call.node = odb_writer_node(writer, caller, frame);
	if (frame_in_program(importer, event->site, ODB_FRAME_RETURN, &site))
		node = odb_writer_node(writer, node, &site);
	node = odb_writer_node(writer, node, frame);
	if (!calls || !call.times || !call.node || !node ||
	    !op_reserve(importer->stack, importer->stack_capacity, importer->depth + 1))
		return NULL;
	++*calls;
	call.times[ODB_CALL_COUNT]++;
	importer->n_calls++;
	importer->stack[importer->depth++] = call;
	return odb_put_entry(at, event->time_ns - importer->now_ns, node, false);
}

static uint8_t *leave(struct importer *importer, const struct text_event *event, uint8_t *at)
{
	const struct open_call *call = &importer->stack[--importer->depth];
	uint64_t duration_ns = event->time_ns - call->start_ns;

	call->times[ODB_CALL_SELF] += duration_ns - call->callees_ns;
	call->times[ODB_CALL_DURATION] += duration_ns;
	call->times[ODB_CALL_LONGEST] = OP_MAX(call->times[ODB_CALL_LONGEST], duration_ns);
	if (importer->depth)
		importer->stack[importer->depth - 1].callees_ns += duration_ns;
	return odb_put_exit(at, event->time_ns - importer->now_ns);
}

static bool add_event(struct importer *importer, const struct text_event *event)
{
	struct odb_chunk *chunk = &importer->chunk;
	uint8_t *at;

	if ((!chunk->bytes || *chunk->used_bytes + ODB_MAX_CALL_RECORD_BYTES > chunk->capacity) &&
	    !odb_writer_chunk(importer->live.writer, ODB_TIMELINE_CALLS, 0, CHUNK_BYTES, chunk))
		return false;
	at = chunk->bytes + *chunk->used_bytes;
	if (event->kind == TEXT_THREAD)
		at = odb_put_thread(at, 0,
				    &(struct odb_call_thread){ event->time_ns, 1,
							       ++importer->n_threads,
							       .context = importer->context });
	else
		at = (event->kind == TEXT_ENTRY ? enter : leave)(importer, event, at);
	if (at)
		__atomic_store_n(chunk->used_bytes, at - chunk->bytes, __ATOMIC_RELEASE);
	importer->now_ns = event->time_ns;
	return at;
}

static bool write_segment(void *context, int dir, struct op_error *err)
{
	struct importer *importer = context;
	const struct text_trace *trace = &importer->trace;
	const struct odb_origin origin = { .writer = "optrace",
					   .command = importer->path,
					   .start_ns = trace->start_ns,
					   .start_real_ns = trace->start_ns };
	bool ok;

	importer->frames = calloc(trace->n_functions, sizeof(*importer->frames));
	if (!importer->frames)
		return op_fail_memory(err);
	if (!odb_live_create(&importer->live, dir, 0666, &origin, err))
		return false;
	odb_writer_pin(importer->live.writer, NULL);
	odb_writer_set_end(importer->live.writer, trace->end_ns);
	ok = define_all(importer);
	for (size_t i = 0; ok && i < trace->events.count; i++)
		ok = add_event(importer, &trace->events.items[i]);
	if (!ok) {
		errno = odb_writer_error(importer->live.writer) ?: ENOMEM;
		op_error_set_os(err, "cannot store the trace");
		unlinkat(dir, importer->live.name, 0);
	}
	odb_live_close(&importer->live);
	return ok;
}

bool import(struct options *options)
{
	OP_SCOPED(release_importer)
	struct importer importer = { options, .path = strcmp(options->import_path, "-")
							      ? options->import_path
							      : "/dev/stdin" };
	const struct op_notices *notices = cli_notices(false);
	const struct text_trace *trace = &importer.trace;
	struct launcher *launcher = &options->launcher;
	struct op_error err;

	if (!text_trace_read(&importer.trace, importer.path, notices, &err) ||
	    !place_program(&importer, &err)) {
		launcher->status = cli_fail(&err);
		return false;
	}
	if (!launcher_import(launcher, write_segment, &importer))
		return false;
	op_inform(notices, "%" PRIu64 " %s in %s", importer.n_calls,
		  importer.n_calls == 1 ? "call" : "calls", launcher->session_dir);
	if (trace->n_repairs)
		op_inform(notices, "missing entries and exits, and times that go back, took %zu %s",
			  trace->n_repairs, trace->n_repairs == 1 ? "repair" : "repairs");
	if (importer.n_outside)
		op_warn(notices, "%zu of the functions are not in %s, and go by their addresses",
			importer.n_outside, options->binary_path);
	if (trace->n_bad_lines)
		launcher->status = cli_failf(
			"%zu bad %s skipped; a record is like \"e 0x401136 0x4011f0 1700000000.000000250\"",
			trace->n_bad_lines, trace->n_bad_lines == 1 ? "line was" : "lines were");
	return true;
}
