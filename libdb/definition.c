// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/definition.h"

#include "libutil/hash.h"

enum field_kind {
	FIELD_NUMBER,
	FIELD_FLAG,
	FIELD_TEXT,
	FIELD_BYTES,
	FIELD_LIST
};

struct member {
	uint16_t offset;
	uint16_t bytes;
};

/* A table of these ends with a tag of 0. */
struct field {
	uint8_t tag;
	uint8_t capacity;
	enum field_kind kind;
	struct member value; /* Of an array, its first item. */
	struct member count;
	const struct field *items;
};

/* clang-format off */
#define MEMBER(type, name) { offsetof(struct type, name), sizeof(((struct type *)0)->name) }
#define NUMBER(t, type, name) { .tag = (t), .kind = FIELD_NUMBER, .value = MEMBER(type, name) }
#define FLAG(t, type, name) { .tag = (t), .kind = FIELD_FLAG, .value = MEMBER(type, name) }
#define TEXT(t, type, name) { .tag = (t), .kind = FIELD_TEXT, .value = MEMBER(type, name) }
#define ARRAY(t, k, type, first, n, max, fields) \
	{ (t), (max), (k), MEMBER(type, first), MEMBER(type, n), (fields) }

static const struct field origin_fields[] = {
	TEXT(1, odb_origin, writer),
	TEXT(2, odb_origin, command),
	TEXT(3, odb_origin, host),
	TEXT(4, odb_origin, kernel),
	TEXT(5, odb_origin, machine),
	TEXT(6, odb_origin, boot_id),
	TEXT(7, odb_origin, cpu_name),
	NUMBER(8, odb_origin, cpu_khz),
	NUMBER(9, odb_origin, n_cpus),
	NUMBER(10, odb_origin, start_ns),
	NUMBER(11, odb_origin, start_real_ns),
	NUMBER(12, odb_origin, epochs.series),
	NUMBER(13, odb_origin, epochs.first),
	NUMBER(14, odb_origin, epochs.last),
	FLAG(15, odb_origin, is_excerpt),
	{ 0 },
};

static const struct field column_fields[] = {
	TEXT(1, odb_column, name),
	TEXT(2, odb_column, unit),
	NUMBER(3, odb_column, merge),
	{ 0 },
};

static const struct field metric_fields[] = {
	TEXT(1, odb_metric, name),
	TEXT(2, odb_metric, description),
	NUMBER(3, odb_metric, count),
	NUMBER(4, odb_metric, frequency_hz),
	NUMBER(5, odb_metric, unit_mask),
	TEXT(6, odb_metric, unit_mask_description),
	FLAG(7, odb_metric, excludes_kernel),
	FLAG(8, odb_metric, excludes_user),
	NUMBER(9, odb_metric, shape),
	ARRAY(10, FIELD_LIST, odb_metric, columns[0], n_columns, ODB_MAX_COLUMNS, column_fields),
	FLAG(11, odb_metric, is_minor),
	{ 0 },
};

static const struct field load_fields[] = {
	NUMBER(1, op_load, offset),
	NUMBER(2, op_load, address),
	NUMBER(3, op_load, bytes),
	{ 0 },
};

static const struct field image_fields[] = {
	NUMBER(1, odb_image, kind),
	TEXT(2, odb_image, path),
	NUMBER(3, odb_image, binary.id.kind),
	ARRAY(4, FIELD_BYTES, odb_image, binary.id.bytes[0], binary.id.len, OP_ID_MAX_BYTES, NULL),
	NUMBER(5, odb_image, binary.file_bytes),
	NUMBER(6, odb_image, binary.mtime_ns),
	NUMBER(7, odb_image, binary.machine),
	NUMBER(8, odb_image, binary.word_bytes),
	ARRAY(9, FIELD_LIST, odb_image, binary.loads[0], binary.n_loads, OP_MAX_LOADS, load_fields),
	TEXT(10, odb_image, symbol),
	TEXT(11, odb_image, debug_path),
	NUMBER(12, odb_image, tgid),
	NUMBER(13, odb_image, process_start_ns),
	NUMBER(14, odb_image, start),
	NUMBER(15, odb_image, end),
	TEXT(16, odb_image, program),
	NUMBER(17, odb_image, time_base_ns),
	{ 0 },
};

static const struct field context_fields[] = {
	NUMBER(1, odb_context, application),
	NUMBER(2, odb_context, program),
	NUMBER(3, odb_context, labels),
	NUMBER(4, odb_context, tgid),
	NUMBER(5, odb_context, tid),
	NUMBER(6, odb_context, cpu),
	NUMBER(7, odb_context, process_start_ns),
	TEXT(8, odb_context, comm),
	TEXT(9, odb_context, cgroup),
	TEXT(10, odb_context, state),
	{ 0 },
};

static const struct field name_fields[] = {
	TEXT(1, odb_name, name),
	TEXT(2, odb_name, file),
	NUMBER(3, odb_name, line),
	{ 0 },
};

static const struct field ratio_fields[] = {
	TEXT(1, odb_ratio, name),
	TEXT(2, odb_ratio, description),
	TEXT(3, odb_ratio, unit),
	NUMBER(4, odb_ratio, numerator),
	NUMBER(5, odb_ratio, denominator),
	NUMBER(6, odb_ratio, scale_milli),
	{ 0 },
};
/* clang-format on */

static const struct {
	const struct field *fields;
	size_t bytes;
} types[ODB_DEFINE_LIMIT] = {
	[ODB_DEFINE_ORIGIN] = { origin_fields, sizeof(struct odb_origin) },
	[ODB_DEFINE_METRIC] = { metric_fields, sizeof(struct odb_metric) },
	[ODB_DEFINE_IMAGE] = { image_fields, sizeof(struct odb_image) },
	[ODB_DEFINE_CONTEXT] = { context_fields, sizeof(struct odb_context) },
	[ODB_DEFINE_NAME] = { name_fields, sizeof(struct odb_name) },
	[ODB_DEFINE_RATIO] = { ratio_fields, sizeof(struct odb_ratio) },
};

size_t odb_definition_struct_bytes(enum odb_definition_type type)
{
	return types[type].bytes;
}

static uint64_t get_number(const char *item, struct member member)
{
	uint64_t value = 0;

	memcpy(&value, item + member.offset, member.bytes);
	return value;
}

static void set_number(char *item, struct member member, uint64_t value)
{
	memcpy(item + member.offset, &value, member.bytes);
}

static void write_bytes(struct op_buffer *out, unsigned tag, const void *bytes, size_t len)
{
	op_buffer_add_uleb(out, tag << 1 | 1);
	op_buffer_add_uleb(out, len);
	op_buffer_add(out, bytes, len);
}

static void write_fields(struct op_buffer *out, const struct field *field, const char *item);

/* The length comes first, so leave three bytes for it and fill them in afterwards. */
static void write_nested(struct op_buffer *out, const struct field *field, const char *item)
{
	size_t start, len;

	op_buffer_add_uleb(out, field->tag << 1 | 1);
	op_buffer_add_uint(out, 0, 3);
	start = out->len;
	write_fields(out, field->items, item);
	if (out->failed)
		return;
	len = out->len - start;
	out->bytes[start - 3] = (uint8_t)len | 0x80;
	out->bytes[start - 2] = (uint8_t)(len >> 7) | 0x80;
	out->bytes[start - 1] = (uint8_t)(len >> 14);
}

static void write_fields(struct op_buffer *out, const struct field *field, const char *item)
{
	for (; field->tag; field++) {
		const char *value = item + field->value.offset, *text;
		size_t count = get_number(item, field->count);

		count = OP_MIN(count, field->capacity);
		switch (field->kind) {
		case FIELD_NUMBER:
		case FIELD_FLAG:
			if (!get_number(item, field->value))
				break;
			op_buffer_add_uleb(out, field->tag << 1);
			op_buffer_add_uleb(out, get_number(item, field->value));
			break;
		case FIELD_TEXT:
			memcpy(&text, value, sizeof(text));
			if (text && *text)
				write_bytes(out, field->tag, text,
					    strnlen(text, ODB_MAX_TEXT_BYTES));
			break;
		case FIELD_BYTES:
			if (count)
				write_bytes(out, field->tag, value, count);
			break;
		case FIELD_LIST:
			for (size_t i = 0; i < count; i++)
				write_nested(out, field, value + i * field->value.bytes);
			break;
		}
	}
}

static uint32_t record_crc(const struct odb_definition *header, const void *fields)
{
	uint32_t crc = op_crc32(0, &header->field_bytes, sizeof(*header) - sizeof(header->crc));

	return op_crc32(crc, fields, header->field_bytes);
}

void odb_definition_write(struct op_buffer *out, enum odb_definition_type type, uint32_t number,
			  const void *item)
{
	struct odb_definition header = { .type = type, .number = number };
	size_t start = out->len;

	op_buffer_extend(out, sizeof(header));
	write_fields(out, types[type].fields, item);
	header.field_bytes = out->len - start - sizeof(header);
	op_buffer_add_uint(out, 0, -header.field_bytes % 8);
	if (out->failed)
		return;
	header.crc = record_crc(&header, out->bytes + start + sizeof(header));
	memcpy(out->bytes + start, &header, sizeof(header));
}

bool odb_definition_next(struct op_cursor *in, struct odb_definition *header,
			 struct op_cursor *fields)
{
	const void *bytes = op_cursor_bytes(in, sizeof(*header));

	if (!bytes)
		return false;
	memcpy(header, bytes, sizeof(*header));
	*fields = op_cursor_slice(in, header->field_bytes);
	op_cursor_bytes(in, -header->field_bytes % 8);
	return !in->failed && header->crc == record_crc(header, fields->at);
}

static void blank_texts(const struct field *field, char *item)
{
	static const char *const blank = "";

	for (; field->tag; field++)
		if (field->kind == FIELD_TEXT)
			memcpy(item + field->value.offset, &blank, sizeof(blank));
}

static bool read_fields(struct op_cursor *in, const struct field *fields, char *item,
			struct op_arena *arena);

static bool read_bytes_field(struct op_cursor *body, const struct field *field, char *item,
			     struct op_arena *arena)
{
	size_t len = op_cursor_left(body), count = get_number(item, field->count);
	char *value = item + field->value.offset;

	if (field->kind == FIELD_TEXT) {
		char *text = op_arena_copy(arena, body->at, len);

		memcpy(value, &text, sizeof(text));
		return text;
	}
	if (field->kind == FIELD_LIST && count < field->capacity) {
		set_number(item, field->count, count + 1);
		return read_fields(body, field->items, value + count * field->value.bytes, arena);
	}
	if (field->kind == FIELD_BYTES && len && len <= field->capacity) {
		set_number(item, field->count, len);
		memcpy(value, body->at, len);
		return true;
	}
	op_cursor_fail(body);
	return true;
}

static bool read_fields(struct op_cursor *in, const struct field *fields, char *item,
			struct op_arena *arena)
{
	blank_texts(fields, item);
	while (op_cursor_left(in)) {
		uint64_t key = op_cursor_uleb(in), number = op_cursor_uleb(in);
		struct op_cursor body = op_cursor_slice(in, key & 1 ? number : 0);
		const struct field *field = fields;

		while (field->tag && field->tag != key >> 1)
			field++;
		if (!field->tag || in->failed)
			continue;
		if (key & 1) {
			if (!read_bytes_field(&body, field, item, arena))
				return false;
		} else if (field->kind == FIELD_NUMBER || field->kind == FIELD_FLAG) {
			set_number(item, field->value,
				   field->kind == FIELD_FLAG ? !!number : number);
		} else {
			body.failed = true;
		}
		if (body.failed)
			op_cursor_fail(in);
	}
	return true;
}

bool odb_definition_read(struct op_cursor *fields, enum odb_definition_type type, void *item,
			 struct op_arena *arena)
{
	return read_fields(fields, types[type].fields, item, arena);
}
