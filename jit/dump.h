// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads what a JIT compiler says about its code: libopagent's dump, Linux perf's jitdump, or a
 * perf-PID.map. The contents tell which. The bytes are not trusted, and may still be growing.
 */
#pragma once

#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/error.h"

#define JIT_MAX_DUMP_BYTES (2 * OP_GIB)

enum jit_format {
	JIT_FORMAT_UNKNOWN, /* Too little has been written to tell. */
	JIT_FORMAT_AGENT,
	JIT_FORMAT_JITDUMP,
	JIT_FORMAT_MAP,
};

/* What to add to the writer's times to get the samples'. */
struct jit_clock {
	int64_t monotonic_shift_ns;
	int64_t real_shift_ns;
	uint64_t latest_ns; /* A later time is on some other clock, and counts as none. */
};

enum jit_record_type {
	JIT_LOAD,
	JIT_MOVE,
	JIT_UNLOAD,
	JIT_LINES,
};

/* What it points to lasts until the next call on the dump. */
struct jit_record {
	enum jit_record_type type;
	uint64_t offset;  /* In the dump. */
	uint64_t time_ns; /* 0 if unknown. */
	uint64_t address;
	uint64_t size;
	/* A move's old address. For a load and its lines, the number that ties them together. */
	uint64_t key;
	const char *name; /* Without a NUL. */
	size_t name_len;
	uint64_t code_offset; /* In the dump; 0 if it has no bytes. */
	struct op_cursor lines;
	uint64_t n_lines;
};

/* Set @clock, and either @bytes and @len or @fd; zero the rest. Both are borrowed. */
struct jit_dump {
	struct jit_clock clock;
	int fd;
	const uint8_t *bytes;
	uint64_t len; /* How much of the file to read. Raise it as the file grows. */
	/* Gives only the times and addresses of a dump, in constant memory, and none of a map. */
	bool skims;

	enum jit_format format;
	uint16_t machine; /* EM_NONE if the dump does not say. */
	bool has_whole_seconds;
	bool is_from_v8;
	uint64_t offset; /* Of the first record that has not been returned. */
	struct op_buffer window;
	uint64_t window_offset;
};

void jit_dump_release(struct jit_dump *dump); /* Frees its buffer; reading may go on. */

enum jit_progress {
	JIT_GOT_RECORD,
	JIT_AT_END, /* Of what is complete. */
	JIT_FAILED, /* Nothing from here on can be read. */
};

enum jit_progress jit_dump_next(struct jit_dump *dump, struct jit_record *ret,
				struct op_error *err);

/* @len bytes at @offset, valid until the next call on the dump; NULL if they cannot be read. */
const uint8_t *jit_dump_peek(struct jit_dump *dump, uint64_t offset, size_t len);

struct jit_line {
	uint64_t address;
	uint32_t number;
	uint32_t column;  /* From V8; other jitdumps may have a discriminator here. */
	const char *file; /* From V8, it may have NULs inside. */
	size_t file_len;
};

/* Takes one entry from a JIT_LINES record. @line must hold the one before, or zeros. */
bool jit_dump_next_line(const struct jit_dump *dump, struct jit_record *record,
			struct jit_line *line);
