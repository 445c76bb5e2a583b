// SPDX-License-Identifier: GPL-2.0-or-later
#include "jit/timeline.h"

#include "jit/v8.h"
#include "libutil/array.h"
#include "libutil/scoped.h"

/* This leaves room above for the code that cannot keep its address. */
#define MAX_ADDRESS (1ULL << 62)
/* "perf inject" puts code this far into its files, and some writers add that to their lines. */
#define PERF_TEXT_OFFSET 0x40

/* The reading of one dump. Its maps lead to the latest span. */
struct reading {
	struct jit_timeline *timeline;
	struct jit_dump *dump;
	struct op_map by_address;
	struct op_map by_key; /* Where that is not the address. */
	/* In a jitdump, lines come before their code: this leads to where their record is. */
	struct op_map early_lines;
	struct v8_scripts scripts;
};

void jit_timeline_release(struct jit_timeline *timeline)
{
	free(timeline->codes);
	free(timeline->spans);
	free(timeline->lines);
	free(timeline->files);
	op_buffer_release(&timeline->texts);
	op_map_release(&timeline->files_by_name);
}

static void release_reading(struct reading *reading)
{
	op_map_release(&reading->by_address);
	op_map_release(&reading->by_key);
	op_map_release(&reading->early_lines);
	v8_scripts_release(&reading->scripts);
}

static uint32_t add_text(struct jit_timeline *timeline, const char *text, size_t len)
{
	size_t offset = timeline->texts.len;

	op_buffer_add(&timeline->texts, text, OP_MIN(len, JIT_MAX_NAME_BYTES));
	op_buffer_add_uint(&timeline->texts, 0, 1);
	return offset;
}

static bool intern_file(struct jit_timeline *timeline, const char *name, uint32_t *ret)
{
	size_t len = strnlen(name, JIT_MAX_NAME_BYTES);
	uint64_t hash = op_hash_bytes(0, name, len);
	struct op_map_probe probe = op_map_probe(&timeline->files_by_name, hash);

	for (uintptr_t found; (found = op_map_next(&probe));) {
		*ret = found - 1;
		if (!strncmp((const char *)timeline->texts.bytes + timeline->files[*ret], name,
			     JIT_MAX_NAME_BYTES))
			return true;
	}
	*ret = timeline->n_files;
	if (!op_reserve(timeline->files, timeline->files_capacity, *ret + 1U))
		return false;
	timeline->files[timeline->n_files++] = add_text(timeline, name, len);
	return !timeline->texts.failed && op_map_add(&timeline->files_by_name, hash, *ret + 1U);
}

static uint64_t line_origin(const struct jit_dump *dump, const struct jit_code *code,
			    struct jit_record record)
{
	uint64_t lowest = UINT64_MAX, highest = 0;
	struct jit_line line = { 0 };

	if (dump->format != JIT_FORMAT_JITDUMP)
		return code->address;
	while (!dump->is_from_v8 && jit_dump_next_line(dump, &record, &line)) {
		lowest = OP_MIN(lowest, line.address - code->address);
		highest = OP_MAX(highest, line.address - code->address);
	}
	if (dump->is_from_v8 || (lowest >= PERF_TEXT_OFFSET && highest > code->size))
		return code->address + PERF_TEXT_OFFSET;
	return code->address;
}

static bool add_lines(struct reading *reading, struct jit_code *code, struct jit_record *record)
{
	struct jit_timeline *timeline = reading->timeline;
	uint64_t origin = line_origin(reading->dump, code, *record);
	struct jit_line line = { 0 };

	if (code->first_line + code->n_lines != timeline->n_lines) {
		code->first_line = timeline->n_lines;
		code->n_lines = 0;
	}
	while (jit_dump_next_line(reading->dump, record, &line)) {
		struct jit_code_line added = { .offset = line.address - origin,
					       .number = line.number,
					       .order = code->n_lines };
		const char *file = line.file;

		if (reading->dump->is_from_v8) {
			file = v8_scripts_mend(&reading->scripts, line.file, line.file_len);
			if (!v8_scripts_place(&reading->scripts, line.number, line.column, &file))
				return false;
		}
		if (line.address - origin >= code->size)
			continue;
		/* V8 may leave the prologue out. */
		if (reading->dump->is_from_v8 && !code->n_lines)
			added.offset = 0;
		added.number = *file ? added.number : 0;
		/* An empty name would end DWARF's list of files. */
		if (!intern_file(timeline, *file ? file : "?", &added.file) ||
		    !op_reserve(timeline->lines, timeline->lines_capacity, timeline->n_lines + 1))
			return false;
		timeline->lines[timeline->n_lines++] = added;
		code->n_lines++;
	}
	return true;
}

static bool replace(struct op_map *map, uint64_t key, uintptr_t value)
{
	uintptr_t old = op_map_get(map, key);

	if (old)
		op_map_remove(map, key, old);
	return !value || op_map_add(map, key, value);
}

static struct jit_span *find(const struct reading *reading, const struct op_map *map, uint64_t key)
{
	uintptr_t found = op_map_get(map, key);

	return found ? &reading->timeline->spans[found - 1] : NULL;
}

static bool add_span(struct reading *reading, const struct jit_record *record, size_t code)
{
	struct jit_timeline *timeline = reading->timeline;

	if (!op_reserve(timeline->spans, timeline->spans_capacity, timeline->n_spans + 1))
		return false;
	timeline->spans[timeline->n_spans] = (struct jit_span){ .address = record->address,
								.placed = code,
								.born_ns = record->time_ns,
								.died_ns = JIT_NEVER,
								.size = timeline->codes[code].size,
								.order = timeline->n_spans };
	timeline->n_spans++;
	return reading->dump->format == JIT_FORMAT_MAP ||
	       replace(&reading->by_address, record->address, timeline->n_spans);
}

static void end_span(const struct reading *reading, struct jit_span *span, uint64_t time_ns)
{
	/* It may have lived to the end of that second. */
	if (span && time_ns && span->died_ns == JIT_NEVER)
		span->died_ns = time_ns + (reading->dump->has_whole_seconds ? OP_NS_PER_S : 0);
}

static bool take_early_lines(struct reading *reading, struct jit_code *code)
{
	uint64_t offset = op_map_get(&reading->early_lines, code->address);
	struct jit_dump *dump = reading->dump;
	uint64_t resume = dump->offset;
	struct jit_record record;
	struct op_error ignored;
	bool ok = true;

	if (!offset)
		return true;
	op_map_remove(&reading->early_lines, code->address, offset);
	dump->offset = offset;
	if (jit_dump_next(dump, &record, &ignored) == JIT_GOT_RECORD && record.type == JIT_LINES)
		ok = add_lines(reading, code, &record);
	dump->offset = resume;
	return ok;
}

static bool load(struct reading *reading, const struct jit_record *record)
{
	struct jit_timeline *timeline = reading->timeline;
	size_t index = timeline->n_codes;

	if (!record->size || record->size > UINT32_MAX || !record->name_len)
		return true;
	if (!op_reserve(timeline->codes, timeline->codes_capacity, index + 1))
		return false;
	timeline->codes[timeline->n_codes++] = (struct jit_code){
		.address = record->address,
		.dump = reading->dump,
		.code_offset = record->code_offset,
		.size = record->size,
		.name = add_text(timeline, record->name, record->name_len),
	};
	if (reading->dump->is_from_v8 && !v8_scripts_note(&reading->scripts, record->name))
		return false;
	return !timeline->texts.failed && add_span(reading, record, index) &&
	       replace(&reading->by_key, record->key,
		       record->key != record->address ? timeline->n_spans : 0) &&
	       take_early_lines(reading, &timeline->codes[index]);
}

/* Fails only for want of memory. */
static bool apply(struct reading *reading, struct jit_record *record)
{
	struct jit_span *span;

	if (record->type != JIT_LINES && (!record->address || record->address >= MAX_ADDRESS))
		return true;
	switch (record->type) {
	case JIT_LOAD:
		return load(reading, record);
	case JIT_MOVE:
		span = find(reading, &reading->by_address, record->key);
		end_span(reading, span, record->time_ns);
		return !span || add_span(reading, record, span->placed);
	case JIT_UNLOAD:
		end_span(reading, find(reading, &reading->by_address, record->address),
			 record->time_ns);
		return true;
	default:
		if (reading->dump->format == JIT_FORMAT_JITDUMP)
			return replace(&reading->early_lines, record->key, record->offset);
		span = find(reading, &reading->by_key, record->key)
			       ?: find(reading, &reading->by_address, record->key);
		return !span || add_lines(reading, &reading->timeline->codes[span->placed], record);
	}
}

bool jit_timeline_add(struct jit_timeline *timeline, struct jit_dump *dump, struct op_error *err)
{
	OP_SCOPED(release_reading) struct reading reading = { .timeline = timeline, .dump = dump };

	if (!timeline->texts.len)
		add_text(timeline, "", 0);
	for (;;) {
		struct jit_record record;
		enum jit_progress progress = jit_dump_next(dump, &record, err);

		timeline->machine = timeline->machine ?: dump->machine;
		if (progress != JIT_GOT_RECORD)
			return progress == JIT_AT_END;
		if (timeline->n_spans == JIT_MAX_SPANS || timeline->texts.len > OP_GIB)
			return op_fail(err, OP_ERR_LIMIT,
				       "it has more than the limit of %d entries or 1 GB of names",
				       JIT_MAX_SPANS);
		if (!apply(&reading, &record))
			return op_fail_memory(err);
	}
}
