// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs a target without libFuzzer: replay TARGET SEED RUNS FILE...
 *
 * It takes each file as it is, and then RUNS mutations of them, which depend only on SEED. The
 * input in hand is always in ./last-input.
 */
#include "tests/fuzz/fuzz.h"

#define MAX_INPUT_BYTES OP_MIB
#define MAX_CHANGES 4
#define MAX_PIECE_BYTES 16
#define HANG_SECONDS 120

static size_t below(size_t limit)
{
	return limit ? (size_t)random() % limit : 0;
}

static void change(struct op_buffer *input, const struct op_buffer *other)
{
	static const uint64_t edges[] = { 0,	     1,		 0x7f,	    0x80,      0xffff,
					  INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX };
	const size_t at = below(input->len), left = input->len - at, from = below(other->len);
	const size_t wanted = 1 + below(MAX_PIECE_BYTES), edge_bytes = (size_t)1 << below(4);
	const size_t piece = OP_MIN(wanted, OP_MIN(left, other->len - from));
	const uint64_t edge = edges[below(OP_COUNT(edges))];

	if (!piece)
		return;
	/* Most keep the length, so that what follows stays where the headers say. */
	switch (below(12)) {
	case 0:
		input->len = at;
		break;
	case 1:
		memmove(input->bytes + at, input->bytes + at + piece, left - piece);
		input->len -= piece;
		break;
	case 2:
		expect(op_buffer_extend(input, piece));
		memmove(input->bytes + at + piece, input->bytes + at, left);
		/* fall through */
	case 3:
		memcpy(input->bytes + at, other->bytes + from, piece);
		break;
	case 4 ... 6:
		memcpy(input->bytes + at, &edge, OP_MIN(left, edge_bytes));
		break;
	default:
		input->bytes[at] ^= 1 << below(8);
	}
}

int main(int argc, char **argv)
{
	OP_SCOPED(op_buffer_release) struct op_buffer input = { 0 };
	const size_t n_files = argc > 4 ? (size_t)argc - 4 : 0;
	OP_SCOPED(op_drop_memory) struct op_buffer *files = calloc(n_files + 1, sizeof(*files));
	OP_SCOPED(op_drop_fd) int last = -1;
	struct op_error error;
	size_t n_runs;

	if (!n_files)
		errx(2, "usage: replay TARGET SEED RUNS FILE...");
	for (size_t i = 0; i < n_files; i++)
		if (!op_read_file(AT_FDCWD, argv[4 + i], MAX_INPUT_BYTES, &files[i], &error))
			errx(1, "%s", error.text);
	last = fuzz_open("last-input", "", 0);
	fuzz_start(argv[1]);
	srandom((unsigned)strtoul(argv[2], NULL, 0));
	n_runs = n_files + strtoul(argv[3], NULL, 0);
	for (size_t run = 0; run < n_runs; run++) {
		input.len = 0;
		op_buffer_add(&input, files[run % n_files].bytes, files[run % n_files].len);
		for (size_t left = run < n_files ? 0 : 1 + below(MAX_CHANGES); left; left--)
			change(&input, &files[below(n_files)]);
		expect(pwrite(last, input.bytes, input.len, 0) == (ssize_t)input.len &&
		       !ftruncate(last, (off_t)input.len));
		alarm(HANG_SECONDS);
		fuzz_run(input.bytes, input.len);
	}
	for (size_t i = 0; i < n_files; i++)
		op_buffer_release(&files[i]);
	printf("%zu inputs\n", n_runs);
	return 0;
}
