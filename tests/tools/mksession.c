// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes a segment with known contents: mksession DIRECTORY KEY=VALUE...
 *
 * The first word may be epoch=START:LENGTH:SERIES:FIRST[:LAST], in seconds; series 0 is no epoch.
 * event, count, mask, shape, unit, column (NAME:UNIT:RULE) and period describe the metric of the
 * samples that follow; app, program, tgid, tid, cpu, comm and cgroup their context. An empty value
 * unsets. file, kernel, anon, unknown and script choose the image of the frames that follow.
 * at=ADDRESS and name=NAME add a frame, outermost first, and truncated= says that there were more.
 * add=N[,VALUE...] stores N samples at that stack. counter=NAME:N and ratio=NAME (of the first two
 * metrics) do so. wait=FILE leaves the segment live until that file exists.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "libdb/session.h"
#include "libdb/writer.h"
#include "libimage/identity.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

#define MAX_FRAMES 8192

struct script {
	struct odb_writer *writer;
	struct odb_metric metric;
	struct odb_context context;
	uint64_t period;
	bool has_own_columns, truncated;
	struct odb_image image;
	uint32_t image_number;
	const char *script_file;
	struct odb_frame frames[MAX_FRAMES]; /* Filled from the end. */
	size_t n_frames;
};

static uint64_t number(const char *text)
{
	return strtoull(text, NULL, 0);
}

static uint32_t checked(uint32_t result)
{
	if (!result)
		errx(1, "the writer failed");
	return result;
}

static uint32_t add_file(struct script *script, const char *name, struct op_binary *binary)
{
	OP_SCOPED(op_drop_memory) char *path = op_absolute_path(name);
	OP_SCOPED(op_drop_fd) int fd = open(name, O_RDONLY | O_CLOEXEC);
	struct odb_image image = { .kind = ODB_IMAGE_FILE, .path = path };
	struct op_error error;

	if (!*name)
		return 0;
	if (fd < 0 || !image_identify(fd, &image.binary, &error))
		errx(1, "cannot identify %s", name);
	*binary = image.binary;
	return checked(odb_writer_image(script->writer, &image));
}

static bool set_image(struct script *script, const char *key, const char *value)
{
	struct odb_image *image = &script->image;

	if (!strcmp(key, "file")) {
		script->image_number = add_file(script, value, &image->binary);
		return true;
	}
	if (!strcmp(key, "kernel"))
		*image = (struct odb_image){ ODB_IMAGE_KERNEL, .path = value };
	else if (!strcmp(key, "unknown"))
		*image = (struct odb_image){ ODB_IMAGE_UNKNOWN, .path = value };
	else if (!strcmp(key, "anon"))
		*image = (struct odb_image){ ODB_IMAGE_ANONYMOUS, value, .tgid = 71,
					     .start = 0x7f00a000, .end = 0x7f00c000 };
	else if (!strcmp(key, "script"))
		*image = (struct odb_image){ ODB_IMAGE_NAMED, .path = "[script]" };
	else
		return false;
	script->script_file = value;
	script->image_number = checked(odb_writer_image(script->writer, image));
	return true;
}

static void set_label(struct odb_context *context, enum odb_label label, uint32_t *field,
		      const char *value)
{
	*field = number(value);
	context->labels = *value ? context->labels | label : context->labels & ~label;
}

static bool set_context(struct script *script, const char *key, const char *value)
{
	struct odb_context *context = &script->context;
	struct op_binary binary;

	if (!strcmp(key, "app"))
		context->application = context->program = add_file(script, value, &binary);
	else if (!strcmp(key, "program"))
		context->program = add_file(script, value, &binary);
	else if (!strcmp(key, "tgid"))
		set_label(context, ODB_LABEL_TGID, &context->tgid, value);
	else if (!strcmp(key, "tid"))
		set_label(context, ODB_LABEL_TID, &context->tid, value);
	else if (!strcmp(key, "cpu"))
		set_label(context, ODB_LABEL_CPU, &context->cpu, value);
	else if (!strcmp(key, "started"))
		context->process_start_ns = number(value);
	else if (!strcmp(key, "comm"))
		context->comm = value;
	else if (!strcmp(key, "cgroup"))
		context->cgroup = value;
	else
		return false;
	return true;
}

static void add_column(struct script *script, char *text)
{
	struct odb_metric *metric = &script->metric;
	struct odb_column *column;

	if (!script->has_own_columns)
		metric->n_columns = 0;
	script->has_own_columns = true;
	column = &metric->columns[metric->n_columns++];
	column->name = strsep(&text, ":");
	column->unit = strsep(&text, ":");
	column->merge = number(text);
}

static bool set_metric(struct script *script, const char *key, char *value)
{
	if (!strcmp(key, "event"))
		script->metric.name = value;
	else if (!strcmp(key, "count"))
		script->period = script->metric.count = number(value);
	else if (!strcmp(key, "period"))
		script->period = number(value);
	else if (!strcmp(key, "mask"))
		script->metric.unit_mask = number(value);
	else if (!strcmp(key, "shape"))
		script->metric.shape = number(value);
	else if (!strcmp(key, "unit"))
		script->metric.columns[0].unit = value;
	else if (!strcmp(key, "column"))
		add_column(script, value);
	else
		return false;
	return true;
}

static void add_frame(struct script *script, uint64_t address)
{
	const struct op_binary *binary = &script->image.binary;

	if (script->n_frames == MAX_FRAMES)
		errx(1, "too many frames");
	if (binary->n_loads)
		address += binary->loads[0].offset - binary->loads[0].address;
	script->frames[MAX_FRAMES - ++script->n_frames] =
		(struct odb_frame){ address, script->image_number, .flags = ODB_FRAME_RETURN };
}

static void add_samples(struct script *script, char *text)
{
	uint64_t values[ODB_MAX_COLUMNS] = { number(text) * script->period, number(text) };
	struct odb_sample sample = {
		.metric = checked(odb_writer_metric(script->writer, &script->metric)),
		.context = checked(odb_writer_context(script->writer, &script->context)),
		.frames = &script->frames[MAX_FRAMES - script->n_frames],
		.n_frames = script->n_frames,
		.truncated = script->truncated,
		.values = values,
	};

	for (size_t i = 0; script->has_own_columns && text && i < ODB_MAX_COLUMNS; i++)
		values[i] = number(strsep(&text, ","));
	script->frames[MAX_FRAMES - script->n_frames].flags = 0;
	checked(odb_writer_add(script->writer, &sample));
	script->n_frames = 0;
	script->truncated = false;
}

static void obey(struct script *script, const char *key, char *value)
{
	struct odb_writer *writer = script->writer;

	if (set_image(script, key, value) || set_context(script, key, value) ||
	    set_metric(script, key, value))
		return;
	if (!strcmp(key, "at")) {
		add_frame(script, number(value));
	} else if (!strcmp(key, "name")) {
		add_frame(script,
			  checked(odb_writer_name(
				  writer, &(struct odb_name){ value, script->script_file, 7 })));
	} else if (!strcmp(key, "truncated")) {
		script->truncated = true;
	} else if (!strcmp(key, "add") && script->n_frames) {
		add_samples(script, value);
	} else if (!strcmp(key, "wait")) {
		while (access(value, F_OK))
			usleep(10000);
	} else if (!strcmp(key, "counter")) {
		const char *name = strsep(&value, ":");

		checked(odb_writer_count(writer,
					 checked(odb_writer_metric(writer, &script->metric)), name,
					 number(value)));
	} else if (!strcmp(key, "ratio")) {
		checked(odb_writer_ratio(writer, &(struct odb_ratio){ value, "", "", 2, 1, 1000 }));
	} else {
		errx(1, "cannot obey %s=%s", key, value);
	}
}

/* Returns its length. */
static uint64_t set_epoch(struct odb_origin *origin, char *value)
{
	uint64_t length_ns;

	origin->start_ns = origin->start_real_ns = number(strsep(&value, ":")) * OP_NS_PER_S;
	length_ns = number(strsep(&value, ":")) * OP_NS_PER_S;
	origin->epochs.series = number(strsep(&value, ":"));
	origin->epochs.first = number(strsep(&value, ":"));
	origin->epochs.last = value ? number(value) : origin->epochs.first;
	origin->n_cpus = 4;
	return length_ns;
}

int main(int argc, char **argv)
{
	static struct script script = {
		.metric = { .name = "CYCLES",
			    .description = "Busy core cycles",
			    .count = 100000,
			    .n_columns = 2,
			    .columns = { { ODB_COLUMN_WEIGHT, "events", ODB_MERGE_SUM },
					 { ODB_COLUMN_SAMPLES, "count", ODB_MERGE_SUM } } },
		.period = 100000,
	};
	struct odb_origin origin = { .writer = "mksession",
				     .host = "example",
				     .cpu_name = "Example Chip",
				     .cpu_khz = 2400000,
				     .start_ns = op_now_ns(),
				     .start_real_ns = op_clock_ns(CLOCK_REALTIME) };
	struct odb_live live = { 0 };
	uint64_t length_ns = 0;
	struct op_error error;
	int first = 2;

	if (argc < 2)
		errx(1, "usage: mksession DIRECTORY KEY=VALUE...");
	if (argc > 2 && !strncmp(argv[2], "epoch=", 6))
		length_ns = set_epoch(&origin, argv[first++] + 6);
	if (!op_make_dirs(argv[1], 0777, &error) ||
	    !odb_live_create(&live, open(argv[1], O_RDONLY | O_CLOEXEC), 0666, &origin, &error))
		errx(1, "%s", error.text);
	script.writer = live.writer;
	odb_writer_set_end(live.writer, origin.start_ns + length_ns);
	for (int i = first; i < argc; i++) {
		char *equals = strchr(argv[i], '=');

		if (!equals)
			errx(1, "%s is not KEY=VALUE", argv[i]);
		*equals = '\0';
		obey(&script, argv[i], equals + 1);
	}
	if (!odb_live_seal(&live, &error))
		errx(1, "%s", error.text);
	odb_live_close(&live);
	return 0;
}
