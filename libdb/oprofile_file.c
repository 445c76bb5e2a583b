// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/oprofile_file.h"

#include <fcntl.h>
#include <inttypes.h>

#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAGIC "DAE\n"
#define MIN_CAPACITY 128
#define MAX_STRUCT_BYTES 4096
#define MAX_ABI_BYTES (64 * OP_KIB)
/*
 * In the descriptor's unused bytes. A script that converts a tree may copy the foreign abi file
 * along, and some foreign layouts differ from ours in nothing that can be checked.
 */
#define REWRITTEN_MARK "native"
#define REWRITTEN_MARK_OFFSET 8

/* The layout that follows from a release, and the machine's alignment of 64 bits and its time_t. */
static struct oprofile_abi usual_abi(uint64_t version, uint32_t align, uint32_t mtime_bytes)
{
	const bool has_cell_fields = version < OPROFILE_VERSION_1;
	struct oprofile_abi abi = {
		.widths = { 4, 4, 4, 4, 4, 4, 8, mtime_bytes, 4, 8, 8, 4, 4, 8, 4, 4 },
		.offsets = { [OPROFILE_N_USED] = 4, [OPROFILE_VALUE] = 8, [OPROFILE_NEXT] = 12 },
		.descriptor_bytes = 32,
		.node_bytes = 16,
		.little_endian = true,
	};
	uint32_t at = strlen(MAGIC);

	for (size_t i = 0; i < OPROFILE_N_HEADER_FIELDS; i++) {
		const uint32_t step = OP_MIN(abi.widths[i], align);

		if (i == OPROFILE_ANON_START && has_cell_fields)
			at = OP_ROUND_UP(at + 4, align) + 8;
		abi.offsets[i] = OP_ROUND_UP(at, step);
		at = abi.offsets[i] + abi.widths[i];
	}
	abi.header_bytes = OP_ROUND_UP(at + (has_cell_fields ? 4 : 0), align);
	return abi;
}

static struct oprofile_abi native_abi(uint64_t version)
{
	return usual_abi(version, 8, 8);
}

bool oprofile_abi_is_native(const struct oprofile_abi *abi)
{
	const struct oprofile_abi old = native_abi(OPROFILE_VERSION_0_9_9);
	const struct oprofile_abi new = native_abi(OPROFILE_VERSION_1);

	return !memcmp(abi, &old, sizeof(old)) || !memcmp(abi, &new, sizeof(new));
}

#define ABI_KEY(name, member)                                                                      \
	{                                                                                          \
		name, offsetof(struct oprofile_abi, member)                                        \
	}

static const struct {
	const char *name;
	size_t offset;
} abi_keys[] = {
	ABI_KEY("little_endian", little_endian),
	ABI_KEY("sizeof_struct_opd_header", header_bytes),
	ABI_KEY("sizeof_odb_descr_t", descriptor_bytes),
	ABI_KEY("sizeof_odb_node_t", node_bytes),
	ABI_KEY("sizeof_odb_node_nr_t", widths[OPROFILE_CAPACITY]),
	ABI_KEY("sizeof_odb_key_t", widths[OPROFILE_KEY]),
	ABI_KEY("sizeof_odb_value_t", widths[OPROFILE_VALUE]),
	ABI_KEY("sizeof_odb_index_t", widths[OPROFILE_NEXT]),
	ABI_KEY("offsetof_header_version", offsets[OPROFILE_VERSION]),
	ABI_KEY("offsetof_header_cpu_type", offsets[OPROFILE_CPU_TYPE]),
	ABI_KEY("offsetof_header_ctr_event", offsets[OPROFILE_EVENT]),
	ABI_KEY("offsetof_header_ctr_um", offsets[OPROFILE_UNIT_MASK]),
	ABI_KEY("offsetof_header_ctr_count", offsets[OPROFILE_COUNT]),
	ABI_KEY("offsetof_header_is_kernel", offsets[OPROFILE_IS_KERNEL]),
	ABI_KEY("offsetof_header_cpu_speed", offsets[OPROFILE_CPU_MHZ]),
	ABI_KEY("offsetof_header_mtime", offsets[OPROFILE_MTIME]),
	ABI_KEY("offsetof_header_cg_to_is_kernel", offsets[OPROFILE_CALLEE_IS_KERNEL]),
	ABI_KEY("offsetof_header_anon_start", offsets[OPROFILE_ANON_START]),
	ABI_KEY("offsetof_header_cg_to_anon_start", offsets[OPROFILE_CALLEE_ANON_START]),
	ABI_KEY("offsetof_descr_size", offsets[OPROFILE_CAPACITY]),
	ABI_KEY("offsetof_descr_current_size", offsets[OPROFILE_N_USED]),
	ABI_KEY("offsetof_node_key", offsets[OPROFILE_KEY]),
	ABI_KEY("offsetof_node_value", offsets[OPROFILE_VALUE]),
	ABI_KEY("offsetof_node_next", offsets[OPROFILE_NEXT]),
};

static bool is_consistent(const struct oprofile_abi *abi)
{
	for (size_t i = 0; i < OPROFILE_N_FIELDS; i++) {
		const uint32_t room = i < OPROFILE_CAPACITY ? abi->header_bytes
				      : i < OPROFILE_KEY    ? abi->descriptor_bytes
							    : abi->node_bytes;

		if (!abi->widths[i] || abi->widths[i] > 8 ||
		    abi->offsets[i] + abi->widths[i] > room)
			return false;
	}
	return abi->little_endian <= 1;
}

bool oprofile_abi_parse(char *text, struct oprofile_abi *ret, struct op_error *err)
{
	struct oprofile_abi abi = native_abi(OPROFILE_VERSION_1);
	bool seen[OP_COUNT(abi_keys)] = { false };
	struct op_lines lines = { .at = text };

	for (char *line; (line = op_lines_next(&lines));) {
		const char *key = strsep(&line, " \t");
		uint64_t value;

		for (size_t i = 0; i < OP_COUNT(abi_keys); i++) {
			if (strcasecmp(key, abi_keys[i].name) != 0)
				continue;
			if (!op_parse_number(key, line ? op_trim(line) : "", 0, MAX_STRUCT_BYTES,
					     &value, err)) {
				err->code = OP_ERR_CORRUPT;
				return op_fail_within(err, "line %u", lines.number);
			}
			*(uint32_t *)((char *)&abi + abi_keys[i].offset) = (uint32_t)value;
			seen[i] = true;
		}
	}
	for (size_t i = 0; i < OP_COUNT(abi_keys); i++)
		if (!seen[i])
			return op_fail(err, OP_ERR_CORRUPT, "it has no %s", abi_keys[i].name);
	abi.widths[OPROFILE_N_USED] = abi.widths[OPROFILE_CAPACITY];
	if (abi.offsets[OPROFILE_CALLEE_IS_KERNEL] == abi.offsets[OPROFILE_MTIME] + 4)
		abi.widths[OPROFILE_MTIME] = 4;
	if (!is_consistent(&abi))
		return op_fail(err, OP_ERR_CORRUPT, "its sizes and offsets contradict each other");
	*ret = abi;
	return true;
}

static bool read_whole(const char *path, int flags, uint64_t max_bytes, struct op_buffer *out,
		       struct op_error *err)
{
	struct stat st;
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(AT_FDCWD, path, flags, &st);
	char limit[16];

	if (fd < 0 && (errno == EINVAL || errno == ELOOP))
		return op_fail(err, OP_ERR_CORRUPT, "it is not a regular file");
	if (fd < 0)
		return op_fail_os(err, "cannot open it");
	if ((uint64_t)st.st_size > max_bytes)
		return op_fail(err, OP_ERR_LIMIT, "it is larger than the limit of %s",
			       op_format_bytes(max_bytes, limit));
	out->len = 0;
	if (!op_buffer_extend(out, (size_t)st.st_size + 1))
		return op_fail_memory(err);
	out->bytes[--out->len] = '\0';
	return op_read_at(fd, out->bytes, out->len, 0) || op_fail_os(err, "cannot read it");
}

bool oprofile_abi_read(const char *path, struct oprofile_abi *ret, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer text = { 0 };

	return (read_whole(path, 0, MAX_ABI_BYTES, &text, err) &&
		oprofile_abi_parse((char *)text.bytes, ret, err)) ||
	       op_fail_within(err, "cannot use the abi file %s", path);
}

static uint64_t field_of(const struct oprofile_abi *abi, struct op_cursor from,
			 enum oprofile_field field)
{
	const uint32_t width = abi->widths[field];
	uint64_t value;

	op_cursor_bytes(&from, abi->offsets[field]);
	value = op_cursor_uint(&from, width);
	return abi->little_endian ? value : __builtin_bswap64(value) >> (64 - 8 * width);
}

static bool is_known_version(uint64_t version)
{
	return version >= OPROFILE_VERSION_0_9_7 && version <= OPROFILE_VERSION_1;
}

/* The size of a file follows from its capacity, so a wrong layout all but never fits. */
static bool fits(struct op_cursor in, const struct oprofile_abi *abi, struct oprofile_file *ret)
{
	const struct op_cursor header = op_cursor_slice(&in, abi->header_bytes);
	const struct op_cursor descriptor = op_cursor_slice(&in, abi->descriptor_bytes);
	const uint64_t capacity = field_of(abi, descriptor, OPROFILE_CAPACITY);
	const uint64_t n_used = field_of(abi, descriptor, OPROFILE_N_USED);

	if (in.failed || !n_used || n_used > capacity || capacity > UINT32_MAX ||
	    op_cursor_left(&in) != capacity * (abi->node_bytes + abi->widths[OPROFILE_NEXT]))
		return false;
	ret->abi = *abi;
	for (size_t i = 0; i < OPROFILE_N_HEADER_FIELDS; i++)
		ret->header[i] = field_of(abi, header, i);
	ret->nodes = op_cursor_slice(&in, n_used * abi->node_bytes);
	op_cursor_bytes(&ret->nodes, abi->node_bytes); /* The first is a placeholder. */
	return is_known_version(ret->header[OPROFILE_VERSION]);
}

static bool was_rewritten(struct op_cursor in, const struct oprofile_abi *native)
{
	const void *mark;

	op_cursor_bytes(&in, native->header_bytes + REWRITTEN_MARK_OFFSET);
	mark = op_cursor_bytes(&in, sizeof(REWRITTEN_MARK));
	return mark && !memcmp(mark, REWRITTEN_MARK, sizeof(REWRITTEN_MARK));
}

static bool infer(struct op_cursor in, uint64_t version, bool little_endian,
		  struct oprofile_file *ret)
{
	static const struct {
		uint32_t align, mtime_bytes;
	} machines[] = { { 8, 8 }, { 4, 8 }, { 8, 4 }, { 4, 4 } };

	for (size_t i = 0; i < OP_COUNT(machines); i++) {
		struct oprofile_abi abi =
			usual_abi(version, machines[i].align, machines[i].mtime_bytes);

		abi.little_endian = little_endian;
		/* A 32-bit time that is read together with its neighbour is far in the future. */
		if (fits(in, &abi, ret) &&
		    (version > OPROFILE_VERSION_0_9_7 || ret->header[OPROFILE_MTIME] <= UINT32_MAX))
			return true;
	}
	return false;
}

bool oprofile_file_parse(const void *bytes, size_t len, const struct oprofile_abi *abi,
			 struct oprofile_file *ret, struct op_error *err)
{
	const struct op_cursor whole = op_cursor_over(bytes, len);
	struct op_cursor in = whole;
	const void *magic = op_cursor_bytes(&in, strlen(MAGIC));
	const uint32_t stored = op_cursor_u32(&in);
	const uint32_t version = OP_MIN(stored, __builtin_bswap32(stored));
	const struct oprofile_abi native = native_abi(version);

	if (in.failed || memcmp(magic, MAGIC, strlen(MAGIC)) != 0)
		return op_fail(err, OP_ERR_CORRUPT, "it is not one of OProfile's sample files");
	if ((abi && !was_rewritten(whole, &native) && fits(whole, abi, ret)) ||
	    infer(whole, version, version == stored, ret))
		return true;
	if (!is_known_version(version))
		return op_fail(err, OP_ERR_VERSION,
			       "it has format 0x%" PRIx32 ", and only 0x11 to 0x13 can be read",
			       version);
	return op_fail(err, OP_ERR_CORRUPT, "it is damaged or cut short");
}

bool oprofile_file_read(const char *path, int flags, const struct oprofile_abi *abi,
			struct op_buffer *storage, struct oprofile_file *ret, struct op_error *err)
{
	return (read_whole(path, flags, OPROFILE_MAX_FILE_BYTES, storage, err) &&
		oprofile_file_parse(storage->bytes, storage->len, abi, ret, err)) ||
	       op_fail_within(err, "%s", path);
}

bool oprofile_file_next(struct oprofile_file *file, struct oprofile_node *ret)
{
	const struct op_cursor node = op_cursor_slice(&file->nodes, file->abi.node_bytes);

	ret->key = field_of(&file->abi, node, OPROFILE_KEY);
	ret->count = field_of(&file->abi, node, OPROFILE_VALUE);
	return !node.failed;
}

static void put(const struct oprofile_abi *abi, uint8_t *to, enum oprofile_field field,
		uint64_t value)
{
	value = htole64(value);
	memcpy(to + abi->offsets[field], &value, abi->widths[field]);
}

/* Puts node @index at the head of its chain, and returns the node that follows it. */
static uint32_t chain(uint8_t *heads, size_t capacity, uint64_t key, uint32_t index)
{
	const uint32_t folded = (uint32_t)(key ^ key >> 32), stored = htole32(index);
	uint8_t *head = heads + (folded ^ folded >> 8) % capacity * sizeof(stored);
	uint32_t next;

	memcpy(&next, head, sizeof(next));
	memcpy(head, &stored, sizeof(stored));
	return le32toh(next);
}

void oprofile_file_rewrite(struct oprofile_file file, struct op_buffer *out)
{
	const struct oprofile_abi abi = native_abi(file.header[OPROFILE_VERSION]);
	const size_t n_used = op_cursor_left(&file.nodes) / file.abi.node_bytes + 1;
	size_t capacity = MIN_CAPACITY;
	uint8_t *header, *descriptor, *nodes;
	struct oprofile_node node;

	while (capacity < n_used)
		capacity *= 2;
	header = op_buffer_extend(out, abi.header_bytes + abi.descriptor_bytes +
					       capacity * (abi.node_bytes + sizeof(uint32_t)));
	if (!header)
		return;
	memset(header, 0, out->len);
	descriptor = header + abi.header_bytes;
	nodes = descriptor + abi.descriptor_bytes;
	memcpy(header, MAGIC, sizeof(MAGIC) - 1);
	for (size_t i = 0; i < OPROFILE_N_HEADER_FIELDS; i++)
		put(&abi, header, i, file.header[i]);
	put(&abi, descriptor, OPROFILE_CAPACITY, capacity);
	put(&abi, descriptor, OPROFILE_N_USED, n_used);
	memcpy(descriptor + REWRITTEN_MARK_OFFSET, REWRITTEN_MARK, sizeof(REWRITTEN_MARK));
	for (uint32_t i = 1; oprofile_file_next(&file, &node); i++) {
		uint8_t *to = nodes + (size_t)i * abi.node_bytes;

		put(&abi, to, OPROFILE_KEY, node.key);
		put(&abi, to, OPROFILE_VALUE, OP_MIN(node.count, UINT32_MAX));
		put(&abi, to, OPROFILE_NEXT,
		    chain(nodes + capacity * abi.node_bytes, capacity, node.key, i));
	}
}
