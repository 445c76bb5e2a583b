// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A binary with its unwind rules or Go table, and stacks that lead through it. The last bytes of
 * the file are a sample: its registers, and then the stack.
 */
#include "libimage/unwind.h"
#include "libimage/identity.h"
#include "tests/fuzz/fuzz.h"

#define CODE_START 0x400000
#define STACK_START 0x7f0000
#define N_WORDS 64
#define N_REGISTERS 33
#define N_WALKS 8

static const struct unwind_mapping *find(void *mappings, uint64_t address)
{
	for (const struct unwind_mapping *mapping = mappings; mapping->end; mapping++)
		if (address >= mapping->start && address < mapping->end)
			return mapping;
	return NULL;
}

/* Two bytes stand for a word, so that most are addresses of code or on the stack. */
static uint64_t take_word(struct op_cursor *in)
{
	static const uint64_t bases[] = { CODE_START, STACK_START, 0, UINT64_MAX - 0x3fff };
	const uint16_t code = op_cursor_u16(in);

	return bases[code >> 14] + (code & 0x3fff);
}

static void walk(struct unwind_input *input, const struct unwind_space *space)
{
	struct unwind_frame frames[24];
	bool complete;
	size_t count = unwind_stack(input, space, frames, OP_COUNT(frames), &complete);

	expect(count <= OP_COUNT(frames));
	for (size_t i = 0; i < count; i++)
		expect(frames[i].mapping && frames[i].address >= frames[i].mapping->start &&
		       frames[i].address <= frames[i].mapping->end);
}

static void walk_all(struct op_cursor in, struct unwind_mapping *mappings)
{
	struct unwind_trail trail = { 0 };
	const struct unwind_space space = { .find = find, .context = mappings, .trail = &trail };
	uint64_t registers[N_REGISTERS], stack[N_WORDS], start, size;

	for (size_t i = 0; i < N_REGISTERS; i++)
		registers[i] = take_word(&in);
	for (size_t i = 0; i < N_WORDS; i++)
		stack[i] = take_word(&in);
	for (unsigned i = 0; i < N_WALKS; i++) {
		const uint8_t flags = op_cursor_u8(&in);
		struct unwind_input input = { .is_32_bit = flags & 1,
					      .in_kernel = flags & 2,
					      .after_call = flags & 4,
					      .registers = flags & 8 ? NULL : registers,
					      .pc = stack[i],
					      .sp = STACK_START,
					      .stack = (uint8_t *)&stack[i],
					      .stack_bytes = sizeof(stack) - 8 * i,
					      .chain = &stack[N_WORDS - (flags >> 4)],
					      .chain_len = flags >> 4 };

		walk(&input, &space);
		if (unwind_table_function(mappings->table, stack[i], &start, &size))
			expect(stack[i] - start < size);
		unwind_table_name_offset(mappings->table, stack[i]);
	}
}

void fuzz_unwind(uint8_t *data, size_t len)
{
	const size_t sample_bytes = OP_MIN(len, 2 * (N_REGISTERS + N_WORDS) + N_WALKS);
	/* The second has no file, as JIT code. */
	struct unwind_mapping mappings[3] = {
		{ .start = CODE_START, .end = CODE_START + 0x3000 },
		{ .start = CODE_START + 0x3000, .end = CODE_START + 0x4000 },
	};
	OP_SCOPED(op_drop_fd) int fd = fuzz_open("binary", data, len);
	struct op_error err = { 0 };
	struct op_binary binary;

	if (!fuzz_result(image_identify(fd, &binary, &err), &err))
		return;
	expect(unwind_table_create(fd, &binary, &mappings->table, &err));
	unwind_table_use_inflater(mappings->table, &unwind_standard_inflater);
	walk_all(op_cursor_over(data + len - sample_bytes, sample_bytes), mappings);
	unwind_table_destroy(mappings->table);
}
