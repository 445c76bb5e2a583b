// SPDX-License-Identifier: LGPL-2.1-or-later
/* What identifies a binary and places its bytes: libimage finds it out, and libdb stores it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OP_ID_MAX_BYTES 64
#define OP_ID_TEXT_BYTES (2 * OP_ID_MAX_BYTES + 2)
#define OP_MAX_LOADS 16

/* These numbers are stored. */
enum op_id_kind {
	OP_ID_NONE = 0,
	OP_ID_BUILD = 1, /* The GNU build ID. */
	OP_ID_HASH = 2,	 /* A hash of the contents, for want of one. */
};

struct op_id {
	enum op_id_kind kind;
	uint8_t len;
	uint8_t bytes[OP_ID_MAX_BYTES];
};

/* A loadable segment. */
struct op_load {
	uint64_t offset;
	uint64_t address;
	uint64_t bytes; /* In the file. */
};

/* A zeroed one stands for a binary of which nothing is known. */
struct op_binary {
	struct op_id id;
	uint64_t file_bytes;
	uint64_t mtime_ns;
	uint16_t machine;   /* EM_X86_64 and so on. */
	uint8_t word_bytes; /* 4 or 8. */
	uint8_t n_loads;
	struct op_load loads[OP_MAX_LOADS]; /* Executable segments come first. */
};

bool op_id_equal(const struct op_id *a, const struct op_id *b);
/* Writes the ID in hex, after an "h" if it is a hash, and returns @out. Kept files go by this. */
const char *op_id_format(const struct op_id *id, char out[static OP_ID_TEXT_BYTES]);

/* The link-time address of a file offset. False if no loadable segment holds it. */
bool op_binary_address(const struct op_binary *binary, uint64_t offset, uint64_t *address);
