// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs objdump on pieces of code. They go into one small ELF file in memory, so a run costs what
 * the pieces do, however large their binary, and objdump never follows a name in a user's file.
 */
#pragma once

#include "libimage/code.h"
#include "libutil/buffer.h"

/* ELF has 16 bits for the number of sections, and objdump's time grows with their square. */
#define PP_OBJDUMP_MAX_PIECES 2000
/* Piece N is the section with this name and the decimal N. */
#define PP_OBJDUMP_SECTION ".piece"
/* The only symbol is at 0, so an operand that is an address ends in this, in hex and ">". */
#define PP_OBJDUMP_ADDRESS " <_"

struct pp_code_piece {
	uint64_t address;
	const void *bytes;
	size_t len;
};

struct pp_objdump {
	const char *program; /* NULL chooses one that knows the target, from PATH. */
	struct op_strings arguments;
};

/* Replaces @out with the listing. The error has objdump's own message, or says what to install. */
OP_MUST_USE bool pp_objdump_run(const struct pp_objdump *objdump, const struct image_target *target,
				const struct pp_code_piece *pieces, size_t count,
				struct op_buffer *out, struct op_error *err);
