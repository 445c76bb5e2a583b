// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * pprof's profile.proto, gzipped. Fields may come in any order, so each string, function and
 * location is written when a sample first needs it. A differential is what "pprof -diff_base" makes
 * of two files: the old side's samples are negative, and labelled.
 */
#include <string.h>

#include "libpp/export.h"
#include "libpp/format.h"
#include "libpp/gzip.h"
#include "libpp/protobuf.h"
#include "libutil/array.h"
#include "libutil/map.h"
#include "libutil/scoped.h"

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION,
       PROFILE_FUNCTION, PROFILE_STRING, PROFILE_TIME_NS = 9, PROFILE_DURATION_NS,
       PROFILE_PERIOD_TYPE, PROFILE_PERIOD, PROFILE_COMMENT, PROFILE_DEFAULT_SAMPLE_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER, LABEL_UNIT };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE,
       MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES,
       MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_START_LINE };
/* clang-format on */

struct writer {
	struct pp_gzip gzip;
	/* One for each kind of message that can be under way at a time. */
	struct op_buffer text, part, function, location, sample;
	const char **strings;
	size_t n_strings, strings_capacity;
	struct op_map string_index;
	uint64_t last_id;
};

struct mapping {
	uint64_t id; /* 0 unless it is used. */
	uint64_t lowest, highest;
	uint64_t weight; /* Of the samples that it has as a program. */
};

/* One profile's share. */
struct side {
	struct writer *writer;
	const struct pp_export *export;
	struct pp_profile *profile;
	bool is_old;
	struct mapping *mappings; /* By image. */
	uint64_t *locations;	  /* By place, and last that of [truncated]; 0 before it is used. */
	struct op_map functions;  /* By symbol and file. */
	uint64_t *values;
	struct op_buffer *labels; /* By context. */
};

static void release_writer(struct writer *writer)
{
	pp_gzip_release(&writer->gzip);
	op_buffer_release(&writer->text);
	op_buffer_release(&writer->part);
	op_buffer_release(&writer->function);
	op_buffer_release(&writer->location);
	op_buffer_release(&writer->sample);
	for (size_t i = 0; i < writer->n_strings; i++)
		free((char *)writer->strings[i]);
	free(writer->strings);
	op_map_release(&writer->string_index);
}

static void release_side(struct side *side)
{
	for (size_t i = 0; side->labels && i < side->profile->n_contexts; i++)
		op_buffer_release(&side->labels[i]);
	free(side->labels);
	free(side->mappings);
	free(side->locations);
	free(side->values);
	op_map_release(&side->functions);
}

static void emit(struct writer *writer, unsigned field, struct op_buffer *content)
{
	pb_add_nested(&writer->gzip.plain, field, content);
	pp_gzip_flush(&writer->gzip, false);
}

/* Readers may insist on UTF-8, and print strings as they are. */
static uint64_t string_of(struct writer *writer, const char *text)
{
	uint64_t hash = op_hash_text(0, text);
	struct op_map_probe probe = op_map_probe(&writer->string_index, hash);
	OP_SCOPED(op_drop_memory) char *copy = NULL;

	for (uintptr_t found; (found = op_map_next(&probe));)
		if (!strcmp(writer->strings[found - 1], text))
			return found - 1;
	copy = strdup(text);
	if (!copy ||
	    !op_reserve(writer->strings, writer->strings_capacity, writer->n_strings + 1) ||
	    !op_map_add(&writer->string_index, hash, writer->n_strings + 1)) {
		writer->gzip.plain.failed = true;
		return 0;
	}
	writer->strings[writer->n_strings] = op_take(copy);
	pp_add_escaped(&writer->text, text, 0);
	emit(writer, PROFILE_STRING, &writer->text);
	return writer->n_strings++;
}

static void add_string(struct writer *writer, struct op_buffer *out, unsigned field,
		       const char *text)
{
	pb_add_number(out, field, string_of(writer, text));
}

/* A line has no file of its own, so a function is written once for each file that it has. */
static uint64_t function_of(struct side *side, const struct pp_frame *frame)
{
	struct writer *writer = side->writer;
	struct pp_symbol *symbol = frame->symbol;
	const char *name = pp_export_name(side->profile, symbol);
	const char *file = frame->file ?: symbol->file ?: "";
	uint64_t file_index = string_of(writer, file), key = file_index << 32 | symbol->index;
	uint64_t id = op_map_get(&side->functions, key);
	struct op_buffer *out = &writer->function;

	if (id)
		return id;
	id = ++writer->last_id;
	out->failed |= !op_map_add(&side->functions, key, id);
	pb_add_number(out, FUNCTION_ID, id);
	add_string(writer, out, FUNCTION_NAME, name);
	/* Where the two are equal, pprof takes the name for mangled and cuts out its brackets. */
	if (symbol->kind == PP_SYMBOL_FUNCTION || symbol->kind == PP_SYMBOL_INLINED)
		if (strcmp(name, symbol->name) != 0 || !strpbrk(name, "<>[]:"))
			add_string(writer, out, FUNCTION_SYSTEM_NAME, symbol->name);
	pb_add_number(out, FUNCTION_FILE, file_index);
	if (symbol->kind != PP_SYMBOL_INLINED && symbol->file && !strcmp(symbol->file, file))
		pb_add_number(out, FUNCTION_START_LINE, symbol->line);
	emit(writer, PROFILE_FUNCTION, out);
	return id;
}

static uint64_t use_mapping(struct side *side, uint32_t image, uint64_t address)
{
	struct mapping *mapping = &side->mappings[image];

	if (!mapping->id) {
		mapping->id = ++side->writer->last_id;
		mapping->lowest = address;
	}
	mapping->lowest = OP_MIN(mapping->lowest, address);
	mapping->highest = OP_MAX(mapping->highest, address);
	return mapping->id;
}

static uint64_t write_location(struct side *side, const struct pp_place *place,
			       const struct pp_frame *frames)
{
	struct writer *writer = side->writer;
	struct op_buffer *out = &writer->location;
	/* A caller's address is to lie within its call. */
	uint64_t address = frames->address - (place->is_return && frames->address);
	uint64_t id = ++writer->last_id;

	pb_add_number(out, LOCATION_ID, id);
	pb_add_number(out, LOCATION_MAPPING, use_mapping(side, place->image, address));
	pb_add_number(out, LOCATION_ADDRESS, address);
	for (size_t i = place->n_frames; i--;) {
		pb_add_number(&writer->part, LINE_FUNCTION, function_of(side, &frames[i]));
		pb_add_number(&writer->part, LINE_NUMBER, frames[i].line);
		pb_add_nested(out, LOCATION_LINE, &writer->part);
	}
	emit(writer, PROFILE_LOCATION, out);
	return id;
}

static uint64_t location_of(struct side *side, size_t index)
{
	const struct pp_profile *profile = side->profile;
	uint64_t *id = &side->locations[index];

	if (!*id && index == profile->n_places)
		*id = write_location(side, &(struct pp_place){ .n_frames = 1 },
				     &(struct pp_frame){ .symbol = profile->truncated });
	else if (!*id)
		*id = write_location(side, &profile->places[index],
				     &profile->frames[profile->places[index].first_frame]);
	return *id;
}

static void add_text_label(struct writer *writer, struct op_buffer *out, const char *key,
			   const char *text)
{
	if (!*text)
		return;
	add_string(writer, &writer->part, LABEL_KEY, key);
	add_string(writer, &writer->part, LABEL_TEXT, text);
	pb_add_nested(out, SAMPLE_LABEL, &writer->part);
}

/* Without a unit, a label whose number is 0 would be taken for none. */
static void add_number_label(struct writer *writer, struct op_buffer *out, const char *key,
			     uint32_t number)
{
	add_string(writer, &writer->part, LABEL_KEY, key);
	pb_add_number(&writer->part, LABEL_NUMBER, number);
	add_string(writer, &writer->part, LABEL_UNIT, "unit");
	pb_add_nested(out, SAMPLE_LABEL, &writer->part);
}

static const struct op_buffer *labels_of(struct side *side, uint32_t index)
{
	const struct pp_context *context = &side->profile->contexts[index];
	const struct pp_labels *labels = &context->labels;
	uint32_t program = context->program ?: context->application;
	struct op_buffer *out = &side->labels[index];
	struct writer *writer = side->writer;

	if (out->len)
		return out;
	add_text_label(writer, out, "program", program ? side->profile->images[program]->name : "");
	add_text_label(writer, out, "comm", labels->comm);
	add_text_label(writer, out, "cgroup", labels->cgroup);
	add_text_label(writer, out, "state", context->state);
	add_text_label(writer, out, "host", context->host);
	add_text_label(writer, out, "pprof::base", side->is_old ? "true" : "");
	if (labels->known & PP_AXIS_TGID)
		add_number_label(writer, out, "pid", labels->tgid);
	if (labels->known & PP_AXIS_TID)
		add_number_label(writer, out, "tid", labels->tid);
	if (labels->known & PP_AXIS_CPU)
		add_number_label(writer, out, "cpu", labels->cpu);
	return out;
}

static void write_sample(struct side *side, const struct pp_entry *entry, struct op_buffer *numbers)
{
	const struct pp_profile *profile = side->profile;
	const struct op_buffer *labels = labels_of(side, entry->context);
	struct op_buffer *out = &side->writer->sample;
	uint32_t node = entry->caller;

	op_buffer_add_uleb(numbers, location_of(side, entry->place));
	for (; node >= ODB_FIRST_NODE; node = profile->nodes[node].parent)
		op_buffer_add_uleb(numbers, location_of(side, profile->nodes[node].place));
	if (node == ODB_NODE_TRUNCATED)
		op_buffer_add_uleb(numbers, location_of(side, profile->n_places));
	pb_add_nested(out, SAMPLE_LOCATIONS, numbers);
	for (size_t i = 0; i < side->export->n_series; i++)
		op_buffer_add_uleb(numbers, side->is_old ? -side->values[i] : side->values[i]);
	pb_add_nested(out, SAMPLE_VALUES, numbers);
	op_buffer_add(out, labels->bytes, labels->len);
	out->failed |= labels->failed;
	emit(side->writer, PROFILE_SAMPLE, out);
}

/* As if the binary were loaded at its link-time addresses, so that pprof can disassemble it. */
static void write_mapping(struct side *side, const struct pp_image *image)
{
	const struct mapping *mapping = &side->mappings[image->index];
	const struct op_binary *binary = &image->record.binary;
	struct op_load load = { .address = mapping->lowest };
	bool is_file = image->record.kind == ODB_IMAGE_FILE && !pp_image_is_jit(image);
	struct writer *writer = side->writer;
	struct op_buffer *out = &writer->part;
	char id[OP_ID_TEXT_BYTES];

	for (size_t i = binary->n_loads; i--;)
		if (!mapping->highest ||
		    mapping->lowest - binary->loads[i].address < binary->loads[i].bytes)
			load = binary->loads[i];
	pb_add_number(out, MAPPING_ID, mapping->id);
	pb_add_number(out, MAPPING_START, load.address);
	pb_add_number(out, MAPPING_LIMIT, OP_MAX(load.address + load.bytes, mapping->highest + 1));
	pb_add_number(out, MAPPING_OFFSET, load.offset);
	add_string(writer, out, MAPPING_FILE, is_file ? image->record.path : image->name);
	if (binary->id.kind == OP_ID_BUILD && !pp_image_is_jit(image))
		add_string(writer, out, MAPPING_BUILD_ID, op_id_format(&binary->id, id));
	/* These keep pprof from naming the code again, by whatever file is at that path now. */
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		pb_add_number(out, field, true);
	emit(writer, PROFILE_MAPPING, out);
}

/* pprof takes the first for the program. */
static void write_mappings(struct side *side)
{
	const struct pp_profile *profile = side->profile;
	struct mapping *mappings = side->mappings;
	size_t first = 0;

	for (size_t i = 0; i < profile->n_images; i++)
		if (mappings[i].weight > mappings[first].weight)
			first = i;
	if (!mappings[first].id)
		use_mapping(side, first, 0);
	write_mapping(side, profile->images[first]);
	for (size_t i = 0; i < profile->n_images; i++)
		if (i != first && mappings[i].id)
			write_mapping(side, profile->images[i]);
}

static bool write_side(struct writer *writer, const struct pp_export *export, bool is_old)
{
	struct pp_profile *profile = export->profile;
	OP_SCOPED(release_side) struct side side = { writer, export, profile, .is_old = is_old };
	OP_SCOPED(op_buffer_release) struct op_buffer numbers = { 0 };

	side.mappings = calloc(profile->n_images, sizeof(*side.mappings));
	side.locations = calloc(profile->n_places + 1, sizeof(*side.locations));
	side.values = calloc(export->n_series, sizeof(*side.values));
	side.labels = calloc(profile->n_contexts, sizeof(*side.labels));
	if (!side.mappings || !side.locations || !side.values || !side.labels)
		return false;
	for (size_t i = 0; i < profile->n_entries && !ferror(writer->gzip.out); i++) {
		const struct pp_entry *entry = &profile->entries[i];

		if (!pp_export_values(export, i, side.values))
			continue;
		write_sample(&side, entry, &numbers);
		side.mappings[pp_export_program(profile, entry)->index].weight +=
			profile->values[entry->first_value];
	}
	write_mappings(&side);
	return true;
}

static void write_type(struct writer *writer, unsigned field, const struct pp_series *series)
{
	const char *unit = !strcmp(series->unit, "ns")	     ? "nanoseconds"
			   : !strcmp(series->unit, "events") ? "count"
							     : series->unit;

	add_string(writer, &writer->part, TYPE_NAME, series->name);
	add_string(writer, &writer->part, TYPE_UNIT, unit);
	emit(writer, field, &writer->part);
}

static void write_head(struct writer *writer, const struct pp_export *export)
{
	const struct pp_profile *profile = export->profile;
	const struct pp_series *shown = &export->series[export->series->is_samples];
	struct op_buffer *out = &writer->gzip.plain;

	string_of(writer, "");
	for (size_t i = 0; i < export->n_series; i++)
		write_type(writer, PROFILE_SAMPLE_TYPE, &export->series[i]);
	write_type(writer, PROFILE_PERIOD_TYPE, shown);
	pb_add_number(out, PROFILE_PERIOD, (uint64_t)(shown->class->period + 0.5));
	add_string(writer, out, PROFILE_DEFAULT_SAMPLE_TYPE, shown->name);
	pb_add_number(out, PROFILE_TIME_NS, profile->start_real_ns);
	pb_add_number(out, PROFILE_DURATION_NS, profile->end_real_ns - profile->start_real_ns);
	add_string(writer, out, PROFILE_COMMENT, profile->origin.command);
}

bool pp_write_pprof(const struct pp_report *report, FILE *out, struct op_error *err)
{
	OP_SCOPED(pp_export_release) struct pp_export now = { 0 }, old = { 0 };
	OP_SCOPED(release_writer) struct writer writer = { .gzip.out = out };

	if (!pp_export_prepare(report, &now, &old, err))
		return false;
	if (pp_profile_shape(report->profile) == ODB_SHAPE_ARCS)
		op_inform(report->profile->options.notices,
			  "pprof has no place for this session's arcs; --format=callgrind has");
	write_head(&writer, &now);
	if (!write_side(&writer, &now, false) || (report->old && !write_side(&writer, &old, true)))
		return op_fail_memory(err);
	pp_gzip_flush(&writer.gzip, true);
	return !writer.gzip.plain.failed || op_fail_memory(err);
}
