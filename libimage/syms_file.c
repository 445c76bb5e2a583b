// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/syms_file.h"

#include <sys/mman.h>

#include "libimage/alias.h"
#include "libimage/keep.h"
#include "libutil/cursor.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

#define MAGIC "OPSCSYMS"
#define MAGIC_BYTES (sizeof(MAGIC) - 1)
#define FORMAT_VERSION 1
#define HEADER_BYTES 32
#define RECORD_BYTES 16

static struct alias alias_of(const struct image_kernel_symbol *symbol)
{
	return (struct alias){
		.name = symbol->name,
		.local = symbol->type == 't',
		.weak = symbol->type == 'W' || symbol->type == 'w',
	};
}

/* The best of the aliases that start at *@next, which moves past them. */
static const struct image_kernel_symbol *take_aliases(const struct image_kernel_symbol *symbols,
						      size_t count, size_t *next)
{
	const struct image_kernel_symbol *best = &symbols[(*next)++];

	for (; *next < count && symbols[*next].offset == best->offset; ++*next)
		if (alias_is_better(alias_of(&symbols[*next]), alias_of(best)))
			best = &symbols[*next];
	return best;
}

bool image_keep_symbols(const struct image_kernel_symbol *symbols, size_t count, int to,
			struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer records = { 0 }, names = { 0 };
	uint8_t storage[HEADER_BYTES];
	struct op_buffer header = op_buffer_over(storage, sizeof(storage));

	op_buffer_add(&names, "", 1);
	for (size_t next = 0; next < count;) {
		const struct image_kernel_symbol *symbol = take_aliases(symbols, count, &next);
		const uint64_t size = OP_MIN(symbol->size, UINT32_MAX);
		const uint64_t record[] = { htole64(symbol->offset),
					    htole64(size | (uint64_t)names.len << 32) };

		op_buffer_add(&records, record, sizeof(record));
		op_buffer_add(&names, symbol->name, strlen(symbol->name) + 1);
	}
	if (records.failed || names.failed)
		return op_fail_memory(err);
	if (names.len > UINT32_MAX)
		return op_fail(err, OP_ERR_LIMIT, "the symbols' names take more than 4 GB");
	op_buffer_add(&header, MAGIC, MAGIC_BYTES);
	op_buffer_add_uint(&header, FORMAT_VERSION, 4);
	op_buffer_add_uint(&header, HEADER_BYTES, 4);
	op_buffer_add_uint(&header, records.len, 8);
	op_buffer_add_uint(&header, names.len, 8);
	if (!op_write_all(to, header.bytes, header.len) ||
	    !op_write_all(to, records.bytes, records.len) ||
	    !op_write_all(to, names.bytes, names.len))
		return op_fail_os(err, "cannot write the symbols");
	return true;
}

static bool parse(struct syms_file *file, struct op_error *err)
{
	struct op_cursor in = op_cursor_over(file->map, file->map_bytes);
	const void *magic = op_cursor_bytes(&in, MAGIC_BYTES);
	const uint32_t version = op_cursor_u32(&in), header_bytes = op_cursor_u32(&in);
	const uint64_t records_bytes = op_cursor_u64(&in), names_bytes = op_cursor_u64(&in);

	if (in.failed || memcmp(magic, MAGIC, MAGIC_BYTES) != 0)
		return op_fail(err, OP_ERR_CORRUPT, "it is not a file of kept symbols");
	if (version != FORMAT_VERSION)
		return op_fail(err, OP_ERR_VERSION, "its format is version %u; upgrade opscope",
			       version);
	op_cursor_bytes(&in, (uint64_t)header_bytes - HEADER_BYTES);
	file->records = op_cursor_bytes(&in, records_bytes);
	file->names = op_cursor_bytes(&in, names_bytes);
	if (in.failed || !names_bytes || file->names[names_bytes - 1])
		return op_fail(err, OP_ERR_CORRUPT, "it is damaged or cut short");
	file->count = records_bytes / RECORD_BYTES;
	file->names_bytes = names_bytes;
	return true;
}

bool syms_file_open(struct syms_file *file, int fd, struct op_error *err)
{
	struct stat st;
	void *map;

	if (fstat(fd, &st) < 0)
		return op_fail_os(err, "cannot read it");
	if (st.st_size < HEADER_BYTES)
		return op_fail(err, OP_ERR_CORRUPT, "it is cut short");
	map = mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (map == MAP_FAILED)
		return op_fail_os(err, "cannot map it");
	*file = (struct syms_file){ .map = map, .map_bytes = (size_t)st.st_size };
	if (parse(file, err))
		return true;
	syms_file_close(file);
	return false;
}

void syms_file_close(struct syms_file *file)
{
	if (file->map)
		munmap(file->map, file->map_bytes);
	*file = (struct syms_file){ 0 };
}

static struct image_symbol symbol_at(const struct syms_file *file, size_t index)
{
	struct op_cursor in = op_cursor_over(file->records + index * RECORD_BYTES, RECORD_BYTES);
	const uint64_t offset = op_cursor_u64(&in);
	const uint32_t size = op_cursor_u32(&in), name = op_cursor_u32(&in);

	return (struct image_symbol){
		.name = name < file->names_bytes ? file->names + name : "",
		.address = offset,
		.size = size,
	};
}

bool syms_file_find(const struct syms_file *file, uint64_t offset, struct image_symbol *ret)
{
	size_t low = 0, high = file->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (symbol_at(file, middle).address <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	*ret = symbol_at(file, low - 1);
	return offset - ret->address < ret->size && *ret->name;
}
