// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds functions in a binary, and where it was loaded. */
#include <fcntl.h>

#include "libimage/elf_headers.h"
#include "libimage/identity.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "tools/optrace/optrace.h"

#define PAGE_BYTES 4096
/* So many addresses may be tried as the program's, and so many are checked for each guess. */
#define MAX_ANCHORS 8
#define MAX_WITNESSES 256

static bool is_at_path(const struct program *program, const char *path)
{
	OP_SCOPED(op_drop_fd) int fd = op_open_regular(AT_FDCWD, path, 0, NULL);
	struct op_binary binary;
	struct op_error ignored;

	return fd >= 0 && image_identify(fd, &binary, &ignored) &&
	       op_id_equal(&binary.id, &program->binary.id);
}

bool program_open(struct program *program, int fd, const char *path, struct op_error *err)
{
	static const struct image_search search;
	struct image_request request = { .path = program->path, .binary = &program->binary };
	OP_SCOPED(elf_headers_release) struct elf_headers headers = { 0 };

	if (!image_identify(fd, &program->binary, err) || !elf_headers_read(fd, &headers, err))
		return op_fail_within(err, "cannot use %s", path);
	program->is_movable = headers.file.e_type == ET_DYN;
	/* A debug link leads on from the real path. The file may be gone from there, though. */
	if (is_at_path(program, path))
		snprintf(program->path, sizeof(program->path), "%s", path);
	else
		snprintf(program->path, sizeof(program->path), "/proc/self/fd/%d", fd);
	return image_finder_create(&search, &program->finder, err) &&
	       image_open(program->finder, &request, &program->image, err);
}

void program_close(struct program *program)
{
	image_close(op_take(program->image));
	image_finder_destroy(op_take(program->finder));
}

bool program_offset(const struct program *program, uint64_t address, uint64_t *ret)
{
	for (size_t i = 0; i < program->binary.n_loads; i++) {
		const struct op_load *load = &program->binary.loads[i];

		if (address - load->address < load->bytes) {
			*ret = load->offset + (address - load->address);
			return true;
		}
	}
	return false;
}

static bool starts_function(const struct program *program, uint64_t address)
{
	struct image_symbol symbol;

	return image_symbol_at(program->image, address, &symbol) && symbol.address == address;
}

/* How many addresses start a function; 0 if any falls elsewhere in the binary. */
static size_t score(const struct program *program, const uint64_t *addresses, size_t count,
		    uint64_t base)
{
	size_t n_starts = 0;
	uint64_t offset;

	for (size_t i = 0; i < OP_MIN(count, MAX_WITNESSES); i++) {
		if (starts_function(program, addresses[i] - base))
			n_starts++;
		else if (program_offset(program, addresses[i] - base, &offset))
			return 0;
	}
	return n_starts;
}

struct guess {
	uint64_t base;
	size_t score;
	bool is_tied;
};

/* A binary is loaded at a page boundary, so an address keeps its place within its page. */
static void guess_from(const struct program *program, const uint64_t *addresses, size_t count,
		       uint64_t anchor, struct guess *best)
{
	const struct op_load *code = &program->binary.loads[0];
	uint64_t first = code->address + (anchor - code->address) % PAGE_BYTES;
	uint64_t bytes = OP_MIN(code->bytes, program->binary.file_bytes);

	for (uint64_t at = first; at - code->address < bytes && at <= anchor; at += PAGE_BYTES) {
		struct guess guess = { .base = anchor - at };

		guess.score = starts_function(program, at)
				      ? score(program, addresses, count, guess.base)
				      : 0;
		if (guess.score > best->score)
			*best = guess;
		else if (guess.score == best->score && guess.base != best->base)
			best->is_tied = true;
	}
}

bool program_find_base(const struct program *program, const uint64_t *addresses, size_t count,
		       uint64_t *ret, struct op_error *err)
{
	struct guess best = { 0 };
	uint64_t offset;

	*ret = 0;
	/* Nothing is loaded as low as it was linked, unless it has to be. */
	for (size_t i = 0; i < count; i++)
		if (program_offset(program, addresses[i], &offset))
			return true;
	for (size_t i = 0; program->is_movable && i < OP_MIN(count, MAX_ANCHORS); i++)
		guess_from(program, addresses, count, addresses[i], &best);
	*ret = best.base;
	if (best.score && !best.is_tied)
		return true;
	return op_fail(
		err, OP_ERR_NOT_FOUND,
		"%s; name the program that wrote the trace with --binary, and where it was loaded "
		"with --base",
		best.score ? "the addresses fit the binary in more than one way"
			   : "no address starts a function of the binary");
}
