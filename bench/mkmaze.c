// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes a segment of random call paths into the directory SESSION:
 *
 *	mkmaze SESSION live|sealed SAMPLES STACKS DEPTH CALLEES PROCESSES THREADS LIBRARY...
 *
 * Each library's text consists of functions of FUNCTION_BYTES. A function calls one of CALLEES
 * others, so paths part soon after the root. They are from half to one and a half times DEPTH long.
 * With one process of one thread, the samples are not separated.
 */
#include <err.h>
#include <fcntl.h>

#include "libdb/session.h"
#include "libdb/writer.h"
#include "libimage/elf_file.h"
#include "libimage/identity.h"
#include "libutil/clock.h"
#include "libutil/hash.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define FIRST_LIBRARY_ARGUMENT 9
#define FUNCTION_BYTES 64
#define N_CALL_SITES 4
#define N_SAMPLED_ADDRESSES 8
#define MAX_DEPTH 1000
#define PERIOD_NS 1003009
#define FIRST_PID 1000

struct library {
	uint32_t image;
	uint64_t text_offset;
	uint64_t n_functions;
};

struct plan {
	uint64_t n_samples, n_stacks, depth, n_callees, n_processes, n_threads;
	struct library *libraries;
	size_t n_libraries;
	struct odb_writer *writer;
	uint32_t metric;
};

static uint64_t parse(const char *text, uint64_t max)
{
	struct op_error error;
	uint64_t number;

	if (!op_parse_number("a size", text, 1, max, &number, &error))
		errx(1, "%s", error.text);
	return number;
}

static struct library add_library(struct odb_writer *writer, const char *path)
{
	OP_SCOPED(elf_file_drop) struct elf_file *file = NULL;
	struct odb_image image = { .kind = ODB_IMAGE_FILE, .path = path };
	const struct elf_section *text;
	struct op_error error;

	if (!elf_file_open(path, &file, &error) ||
	    !image_identify(elf_file_fd(file), &image.binary, &error))
		errx(1, "%s: %s", path, error.text);
	text = elf_file_section(file, ".text");
	if (!text || text->header.sh_size < FUNCTION_BYTES)
		errx(1, "%s has no functions", path);
	return (struct library){ odb_writer_image(writer, &image), text->header.sh_offset,
				 text->header.sh_size / FUNCTION_BYTES };
}

static uint64_t scramble(uint64_t seed, uint64_t value)
{
	return op_hash_mix(op_hash_mix(seed, value + 1), 1) >> 8;
}

/* Fills @frames, from the leaf to the root, and returns their number. */
static size_t draw_path(const struct plan *plan, uint64_t stack, struct odb_frame *frames)
{
	const size_t count = (plan->depth + 1) / 2 + scramble(0, stack) % (plan->depth + 1);
	uint64_t choice = 0;

	for (size_t i = count; i--;) {
		const struct library *library = &plan->libraries[choice % plan->n_libraries];
		const uint64_t function = choice / plan->n_libraries % library->n_functions;
		const uint64_t way =
			scramble(stack << 16, i) % (i ? plan->n_callees : N_SAMPLED_ADDRESSES);
		const uint64_t instruction = i ? way % N_CALL_SITES : way;

		frames[i] = (struct odb_frame){
			.offset = library->text_offset + function * FUNCTION_BYTES +
				  5 * (instruction + 1),
			.image = library->image,
			.flags = i ? ODB_FRAME_RETURN : 0,
		};
		choice = scramble((uint64_t)library->image << 48 | function << 16, way);
	}
	return count;
}

static uint32_t draw_context(const struct plan *plan, uint64_t stack)
{
	const uint64_t n_tasks = plan->n_processes * plan->n_threads, task = stack % n_tasks;
	const uint32_t program = plan->libraries[0].image;

	return odb_writer_context(
		plan->writer,
		&(struct odb_context){ .application = program,
				       .program = program,
				       .labels = n_tasks > 1 ? ODB_LABEL_TGID | ODB_LABEL_TID : 0,
				       .tgid = FIRST_PID + task - task % plan->n_threads,
				       .tid = FIRST_PID + task });
}

static void add_stacks(const struct plan *plan)
{
	struct odb_frame frames[2 * MAX_DEPTH];

	for (uint64_t i = 0; i < plan->n_stacks; i++) {
		const uint64_t count = (plan->n_samples + i) / plan->n_stacks;
		const struct odb_sample sample = {
			.metric = plan->metric,
			.context = draw_context(plan, i),
			.frames = frames,
			.n_frames = draw_path(plan, i, frames),
			.values = (const uint64_t[]){ count * PERIOD_NS, count },
		};

		if (!sample.context || !odb_writer_add(plan->writer, &sample))
			errx(1, "cannot add a sample: %s",
			     strerror(odb_writer_error(plan->writer)));
	}
}

static void fill(struct plan *plan, char **paths)
{
	static const struct odb_metric timer = {
		.name = "TIMER",
		.frequency_hz = OP_NS_PER_S / PERIOD_NS,
		.n_columns = 2,
		.columns = { { .name = ODB_COLUMN_WEIGHT, .unit = "ns" },
			     { .name = ODB_COLUMN_SAMPLES, .unit = "count" } },
	};
	OP_SCOPED(op_drop_memory)
	struct library *libraries = calloc(plan->n_libraries, sizeof(*libraries));

	if (!libraries)
		errx(1, "out of memory");
	plan->metric = odb_writer_metric(plan->writer, &timer);
	for (size_t i = 0; i < plan->n_libraries; i++)
		libraries[i] = add_library(plan->writer, paths[i]);
	plan->libraries = libraries;
	add_stacks(plan);
	plan->libraries = NULL;
}

int main(int argc, char **argv)
{
	const struct odb_origin origin = { .writer = "mkmaze",
					   .start_ns = op_now_ns(),
					   .start_real_ns = op_clock_ns(CLOCK_REALTIME) };
	OP_SCOPED(odb_live_close) struct odb_live live = { 0 };
	OP_SCOPED(op_drop_fd) int dir = -1;
	struct op_error error;
	struct plan plan;

	if (argc <= FIRST_LIBRARY_ARGUMENT)
		errx(1,
		     "usage: mkmaze SESSION live|sealed SAMPLES STACKS DEPTH CALLEES PROCESSES THREADS "
		     "LIBRARY...");
	plan = (struct plan){ .n_samples = parse(argv[3], UINT32_MAX),
			      .depth = parse(argv[5], MAX_DEPTH),
			      .n_callees = parse(argv[6], UINT16_MAX),
			      .n_processes = parse(argv[7], UINT16_MAX),
			      .n_threads = parse(argv[8], UINT16_MAX),
			      .n_libraries = argc - FIRST_LIBRARY_ARGUMENT };
	plan.n_stacks = parse(argv[4], plan.n_samples);
	dir = open(argv[1], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0)
		err(1, "%s", argv[1]);
	if (!odb_live_create(&live, dir, 0600, &origin, &error))
		errx(1, "%s", error.text);
	plan.writer = live.writer;
	fill(&plan, argv + FIRST_LIBRARY_ARGUMENT);
	odb_writer_set_end(live.writer, origin.start_ns + plan.n_samples * PERIOD_NS);
	if (!strcmp(argv[2], "sealed") && !odb_live_seal(&live, &error))
		errx(1, "%s", error.text);
	return 0;
}
