// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/go_table.h"

#include "libutil/cursor.h"

#define FLAG_WRITES_SP 2
#define MAX_DEPTHS_BYTES (256 * OP_KIB)

void go_table_open(struct go_table *table, struct paged_file *file, uint64_t offset,
		   uint64_t text_address)
{
	enum {
		FUNCTIONS,
		FILES,
		TEXT,
		NAMES,
		UNITS,
		FILE_NAMES,
		VALUES,
		RECORDS,
		N_WORDS
	};
	uint8_t head[8 + N_WORDS * 8];
	struct op_cursor cursor =
		op_cursor_over(head, paged_file_read_some(file, offset, head, sizeof(head)));
	uint32_t magic = op_cursor_u32(&cursor);
	uint16_t padding = op_cursor_u16(&cursor);
	uint8_t instruction_bytes = op_cursor_u8(&cursor);
	size_t word_bytes = op_cursor_u8(&cursor) == 4 ? 4 : 8;
	uint64_t words[N_WORDS];

	for (size_t i = 0; i < N_WORDS; i++)
		words[i] = op_cursor_uint(&cursor, word_bytes);
	if (cursor.failed || padding || !go_is_magic(magic))
		return;
	*table = (struct go_table){
		.file = file,
		.text_address = text_address,
		.n_functions = (uint32_t)words[FUNCTIONS],
		.functions_offset = offset + words[RECORDS],
		.names_offset = offset + words[NAMES],
		.values_offset = offset + words[VALUES],
		.instruction_bytes = instruction_bytes,
		.flags_at = magic == GO_MAGIC_1_18 ? 37 : 41,
	};
}

static enum go_role find_role(const struct go_table *table, uint64_t name_offset, uint8_t flags)
{
	static const struct {
		char name[24];
		enum go_role role;
	} roles[] = {
		{ "runtime.goexit", GO_ROOT },
		{ "runtime.mstart", GO_ROOT },
		{ "runtime.rt0_go", GO_ROOT },
		/* These two leave their goroutine for good, and start the thread's stack afresh. */
		{ "runtime.mcall", GO_ROOT },
		{ "runtime.morestack", GO_ROOT },
		{ "runtime.asyncPreempt", GO_INJECTED },
		{ "runtime.sigpanic", GO_INJECTED },
	};
	char name[sizeof(roles->name) + 1] = "";

	paged_file_read_some(table->file, name_offset, name, sizeof(name) - 1);
	for (size_t i = 0; i < OP_COUNT(roles); i++)
		if (!strcmp(name, roles[i].name))
			return roles[i].role;
	return flags & FLAG_WRITES_SP ? GO_SWITCHES_STACK : GO_ORDINARY;
}

static bool read_function(const struct go_table *table, uint32_t record_at, struct go_function *ret)
{
	enum {
		NAME = 1,
		DEPTHS = 4
	};
	uint32_t record[11];

	if (!paged_file_read(table->file, table->functions_offset + record_at, record,
			     table->flags_at + 1U))
		return false;
	ret->name_offset = table->names_offset + le32toh(record[NAME]);
	ret->role = find_role(table, ret->name_offset, ((uint8_t *)record)[table->flags_at]);
	ret->depths_offset = table->values_offset + le32toh(record[DEPTHS]);
	/* C code that Go's linker took in has an entry that says nothing. */
	return record[DEPTHS] != 0;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret)
{
	uint64_t wanted = address - table->text_address;
	uint64_t low = 0, high = table->n_functions;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		/* A start and a record's place, and then the next start. */
		uint32_t words[3];

		if (!paged_file_read(table->file, table->functions_offset + middle * 8, words,
				     sizeof(words)))
			return false;
		if (wanted < le32toh(words[0])) {
			high = middle;
		} else if (wanted >= le32toh(words[2])) {
			low = middle + 1;
		} else {
			ret->start = table->text_address + le32toh(words[0]);
			ret->size = le32toh(words[2]) - le32toh(words[0]);
			return read_function(table, le32toh(words[1]), ret);
		}
	}
	return false;
}

/* The table is pairs of a change of depth, in zigzag form, and a number of instructions. */
bool go_table_depth(const struct go_table *table, const struct go_function *function,
		    uint64_t address, int64_t *budget, int32_t *ret)
{
	uint64_t end = function->start;
	uint32_t depth = UINT32_MAX;

	for (size_t at = 0; at < MAX_DEPTHS_BYTES;) {
		uint8_t pair[10];
		size_t len = paged_file_read_some(table->file, function->depths_offset + at, pair,
						  sizeof(pair));
		struct op_cursor cursor = op_cursor_over(pair, len);
		uint32_t change = (uint32_t)op_cursor_uleb(&cursor);

		end += op_cursor_uleb(&cursor) * table->instruction_bytes;
		if (cursor.failed || (at && !change))
			return false;
		depth += change & 1 ? ~(change >> 1) : change >> 1;
		at += len - op_cursor_left(&cursor);
		*budget -= (int64_t)len;
		if (address < end) {
			*ret = (int32_t)depth;
			return *ret >= 0 && *ret < INT32_MAX - 8;
		}
	}
	return false;
}
