// SPDX-License-Identifier: GPL-2.0-or-later
#include "jit/dump.h"

#include <ctype.h>
#include <inttypes.h>

#include "agents/jit/format.h"
#include "libutil/clock.h"
#include "libutil/file.h"

#define WINDOW_BYTES (128 * OP_KIB)
/* Both binary formats start a record with its type, its size and its time. */
#define PREFIX_BYTES 16
/* No record has more than this before its first string. */
#define FIXED_BYTES 64
#define MAX_HEADER_BYTES 4096
#define MAX_MAP_LINE_BYTES (64 * OP_KIB)

#define JITDUMP_MAGIC 0x4a695444U
#define JITDUMP_HEADER_BYTES 40
/* Version 2 was a slip in the specification, which some writers followed. It is the same. */
#define JITDUMP_LAST_VERSION 2
#define JITDUMP_HAS_CPU_TICKS 1
#define JITDUMP_V8_PADDING 0xdeadbeefU

enum jitdump_record_type {
	JITDUMP_LOAD = 0,
	JITDUMP_MOVE = 1,
	JITDUMP_LINES = 2,
};

void jit_dump_release(struct jit_dump *dump)
{
	op_buffer_release(&dump->window);
}

static uint64_t bytes_from(const struct jit_dump *dump, uint64_t offset)
{
	uint64_t end = OP_MIN(dump->len, JIT_MAX_DUMP_BYTES);

	return offset < end ? end - offset : 0;
}

const uint8_t *jit_dump_peek(struct jit_dump *dump, uint64_t offset, size_t len)
{
	struct op_buffer *window = &dump->window;
	size_t wanted;

	if (len > bytes_from(dump, offset))
		return NULL;
	if (dump->bytes)
		return dump->bytes + offset;
	if (window->len && offset >= dump->window_offset &&
	    offset + len <= dump->window_offset + window->len)
		return window->bytes + (offset - dump->window_offset);
	wanted = OP_MIN(bytes_from(dump, offset), OP_MAX(len, WINDOW_BYTES));
	window->len = 0;
	dump->window_offset = offset;
	if (op_buffer_extend(window, wanted) && op_read_at(dump->fd, window->bytes, wanted, offset))
		return window->bytes;
	op_buffer_release(window);
	return NULL;
}

/* A cursor that has failed if the bytes are not there. */
static struct op_cursor view(struct jit_dump *dump, uint64_t offset, size_t len)
{
	const uint8_t *bytes = jit_dump_peek(dump, offset, len);

	return bytes ? op_cursor_over(bytes, len) : (struct op_cursor){ .failed = true };
}

static bool read_binary_header(struct jit_dump *dump, enum jit_format format, struct op_error *err)
{
	const bool is_agent = format == JIT_FORMAT_AGENT;
	struct op_cursor in = view(dump, 4, 8);
	uint32_t version = op_cursor_u32(&in), bytes = op_cursor_u32(&in);

	if (in.failed)
		return true;
	if (!version || version > (is_agent ? AGENT_VERSION : JITDUMP_LAST_VERSION))
		return op_fail(err, OP_ERR_VERSION,
			       "it is a JIT dump of version %" PRIu32 ", which is not known here",
			       version);
	if (bytes < (is_agent ? sizeof(struct agent_header) : JITDUMP_HEADER_BYTES) ||
	    bytes > MAX_HEADER_BYTES)
		return op_fail(err, OP_ERR_CORRUPT, "its header is damaged");
	in = view(dump, 12, bytes - 12);
	if (in.failed)
		return true;
	dump->format = format;
	dump->offset = bytes;
	if (is_agent) {
		dump->has_whole_seconds = memcmp(in.end - 8, AGENT_FINE_TAG, 8) != 0;
		return true;
	}
	dump->machine = op_cursor_u32(&in);
	dump->is_from_v8 = op_cursor_u32(&in) == JITDUMP_V8_PADDING;
	op_cursor_bytes(&in, 12);
	if (op_cursor_u64(&in) & JITDUMP_HAS_CPU_TICKS)
		dump->clock.latest_ns = 0;
	return true;
}

static bool read_header(struct jit_dump *dump, struct op_error *err)
{
	const struct op_cursor start = view(dump, 0, OP_MIN(dump->len, FIXED_BYTES));
	struct op_cursor in = start;
	uint32_t magic = op_cursor_u32(&in);

	if (in.failed)
		return true;
	if (magic == AGENT_MAGIC || magic == JITDUMP_MAGIC)
		return read_binary_header(
			dump, magic == AGENT_MAGIC ? JIT_FORMAT_AGENT : JIT_FORMAT_JITDUMP, err);
	if (memchr(start.at, 0, op_cursor_left(&start)))
		return op_fail(err, OP_ERR_CORRUPT, "it is neither a JIT dump nor a perf map");
	dump->format = JIT_FORMAT_MAP;
	dump->offset = memcmp(start.at, "\xef\xbb\xbf", 3) ? 0 : 3;
	return true;
}

static uint64_t sample_time(const struct jit_dump *dump, uint64_t time_ns, int64_t shift_ns)
{
	uint64_t shifted = time_ns + (uint64_t)shift_ns;

	return time_ns && shifted <= dump->clock.latest_ns ? shifted : 0;
}

/* @end is where the record's contents end in the dump, which is also where @in does. */
static bool read_name_and_code(struct op_cursor *in, uint64_t end, bool has_code,
			       struct jit_record *ret)
{
	ret->name = op_cursor_string(in);
	ret->name_len = strlen(ret->name);
	if (has_code && op_cursor_left(in) >= ret->size)
		ret->code_offset = end - op_cursor_left(in);
	return !in->failed;
}

/* These two are false for a record that is of no interest, or too short. */
static bool read_agent_record(struct jit_dump *dump, uint32_t type, struct op_cursor in,
			      uint64_t end, struct jit_record *ret)
{
	ret->address = op_cursor_u64(&in);
	switch (type) {
	case AGENT_LOAD:
		ret->type = JIT_LOAD;
		ret->key = op_cursor_u64(&in);
		ret->size = (uint32_t)op_cursor_u64(&in);
		return dump->skims ? !in.failed : read_name_and_code(&in, end, ret->key, ret);
	case AGENT_UNLOAD:
		ret->type = JIT_UNLOAD;
		return !in.failed;
	case AGENT_LINES:
		ret->type = JIT_LINES;
		ret->key = ret->address;
		ret->n_lines = (uint32_t)op_cursor_u64(&in);
		ret->lines = in;
		return !in.failed && !dump->skims;
	default:
		return false;
	}
}

static bool read_jitdump_record(struct jit_dump *dump, uint32_t type, struct op_cursor in,
				uint64_t end, struct jit_record *ret)
{
	switch (type) {
	case JITDUMP_LOAD:
		ret->type = JIT_LOAD;
		op_cursor_bytes(&in, 16); /* The pid, the tid, and the address once more. */
		ret->key = ret->address = op_cursor_u64(&in);
		ret->size = op_cursor_u64(&in);
		op_cursor_u64(&in);
		return dump->skims ? !in.failed : read_name_and_code(&in, end, true, ret);
	case JITDUMP_MOVE:
		ret->type = JIT_MOVE;
		op_cursor_bytes(&in, 16);
		ret->key = op_cursor_u64(&in);
		ret->address = op_cursor_u64(&in);
		ret->size = op_cursor_u64(&in);
		return !in.failed;
	case JITDUMP_LINES:
		ret->type = JIT_LINES;
		ret->key = op_cursor_u64(&in);
		ret->n_lines = op_cursor_u64(&in);
		ret->lines = in;
		return !in.failed && !dump->skims;
	default:
		return false;
	}
}

static enum jit_progress next_binary(struct jit_dump *dump, struct jit_record *ret, bool *is_wanted,
				     struct op_error *err)
{
	const bool is_agent = dump->format == JIT_FORMAT_AGENT;
	const size_t trailer_bytes = is_agent && !dump->has_whole_seconds ? 8 : 0;
	struct op_cursor in = view(dump, dump->offset, PREFIX_BYTES);
	uint32_t type = op_cursor_u32(&in), bytes = op_cursor_u32(&in);
	uint64_t time = op_cursor_u64(&in), end = dump->offset + bytes - trailer_bytes;
	size_t body_bytes = bytes - PREFIX_BYTES - trailer_bytes;

	/* OProfile's library fills in the size of a record last. */
	if (!bytes)
		return JIT_AT_END;
	if (bytes < PREFIX_BYTES + trailer_bytes || bytes > AGENT_MAX_RECORD_BYTES) {
		op_error_set(err, OP_ERR_CORRUPT,
			     "the record at byte %" PRIu64 " has the impossible size %" PRIu32,
			     dump->offset, bytes);
		return JIT_FAILED;
	}
	if (bytes > bytes_from(dump, dump->offset))
		return JIT_AT_END;
	in = view(dump, dump->offset + PREFIX_BYTES,
		  dump->skims ? OP_MIN(body_bytes, FIXED_BYTES) : body_bytes + trailer_bytes);
	if (in.failed)
		return JIT_AT_END;
	in = op_cursor_slice(&in, OP_MIN(op_cursor_left(&in), body_bytes));
	*is_wanted = (is_agent ? read_agent_record : read_jitdump_record)(dump, type, in, end, ret);
	if (trailer_bytes) {
		in = view(dump, end, trailer_bytes);
		time = op_cursor_u64(&in);
	}
	ret->time_ns = dump->has_whole_seconds
			       ? sample_time(dump, time * OP_NS_PER_S, dump->clock.real_shift_ns)
			       : sample_time(dump, time, dump->clock.monotonic_shift_ns);
	dump->offset += bytes;
	return JIT_GOT_RECORD;
}

static void skip_blanks(struct op_cursor *in)
{
	while (op_cursor_left(in) && (*in->at == ' ' || *in->at == '\t'))
		in->at++;
}

/* Takes a number and the blanks after it, of which there must be some. */
static bool take_hex(struct op_cursor *in, uint64_t *ret)
{
	const uint8_t *first, *after;

	if (op_cursor_left(in) > 2 && in->at[0] == '0' && tolower(in->at[1]) == 'x')
		in->at += 2;
	for (first = in->at; op_cursor_left(in) && isxdigit(*in->at) && !(*ret >> 60); in->at++)
		*ret = *ret << 4 | (isdigit(*in->at) ? *in->at - '0' : tolower(*in->at) - 'a' + 10);
	after = in->at;
	skip_blanks(in);
	return after > first && in->at > after;
}

static enum jit_progress next_map_line(struct jit_dump *dump, struct jit_record *ret,
				       bool *is_wanted, struct op_error *err)
{
	size_t len = OP_MIN(bytes_from(dump, dump->offset), MAX_MAP_LINE_BYTES);
	const uint8_t *line = len ? jit_dump_peek(dump, dump->offset, len) : NULL;
	const uint8_t *end = line ? memchr(line, '\n', len) : NULL;
	struct op_cursor in = { .at = line, .end = end };

	/* A last line without its end may have half a name. */
	if (!end && (!line || len < MAX_MAP_LINE_BYTES))
		return JIT_AT_END;
	if (!end) {
		op_error_set(err, OP_ERR_LIMIT, "the line at byte %" PRIu64 " is longer than 64 KB",
			     dump->offset);
		return JIT_FAILED;
	}
	dump->offset += (size_t)(end - line) + 1;
	while (in.end > in.at && isspace(in.end[-1]))
		in.end--;
	skip_blanks(&in);
	*is_wanted = take_hex(&in, &ret->address) && take_hex(&in, &ret->size);
	ret->type = JIT_LOAD;
	ret->key = ret->address;
	ret->name = (const char *)in.at;
	ret->name_len = strnlen(ret->name, op_cursor_left(&in));
	return JIT_GOT_RECORD;
}

enum jit_progress jit_dump_next(struct jit_dump *dump, struct jit_record *ret, struct op_error *err)
{
	enum jit_progress progress = JIT_GOT_RECORD;
	bool is_wanted = false;

	if (!dump->format && !read_header(dump, err))
		return JIT_FAILED;
	if (!dump->format || (dump->format == JIT_FORMAT_MAP && dump->skims))
		return JIT_AT_END;
	while (progress == JIT_GOT_RECORD && !is_wanted) {
		*ret = (struct jit_record){ .offset = dump->offset };
		progress = (dump->format == JIT_FORMAT_MAP ? next_map_line : next_binary)(
			dump, ret, &is_wanted, err);
	}
	if (progress == JIT_AT_END && dump->len > JIT_MAX_DUMP_BYTES) {
		op_error_set(err, OP_ERR_LIMIT, "it is larger than the limit of 2 GB");
		return JIT_FAILED;
	}
	return progress;
}

/*
 * The V8 in node 20 writes a script's name after freeing it, so the start of it is malloc's
 * bookkeeping, NULs and all. The NUL that ends it is the one before the next entry's address.
 */
static size_t v8_file_len(const struct jit_record *record)
{
	const uint8_t *name = record->lines.at;
	size_t left = op_cursor_left(&record->lines), len = 0;

	if (!record->n_lines) {
		while (left && !name[left - 1])
			left--;
		return left;
	}
	for (; len + 1 + sizeof(uint64_t) <= left; len++) {
		struct op_cursor next = op_cursor_over(name + len + 1, sizeof(uint64_t));

		if (!name[len] && op_cursor_u64(&next) - record->key < AGENT_MAX_RECORD_BYTES)
			return len;
	}
	return left;
}

bool jit_dump_next_line(const struct jit_dump *dump, struct jit_record *record,
			struct jit_line *line)
{
	const char *file;
	size_t len;

	if (!record->n_lines)
		return false;
	record->n_lines--;
	line->address = op_cursor_u64(&record->lines);
	line->number = op_cursor_u32(&record->lines);
	if (dump->format == JIT_FORMAT_JITDUMP)
		line->column = op_cursor_u32(&record->lines);
	len = dump->is_from_v8
		      ? v8_file_len(record)
		      : strnlen((const char *)record->lines.at, op_cursor_left(&record->lines));
	file = op_cursor_bytes(&record->lines, len + 1);
	if (record->lines.failed || file[len])
		return false;
	/* This stands for the file of the entry before. */
	if (!line->file || len != 1 || *file != '\xff') {
		line->file = file;
		line->file_len = len;
	}
	return true;
}
