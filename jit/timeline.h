// SPDX-License-Identifier: GPL-2.0-or-later
/* All the code that one process's dumps describe, with its lines and its life. */
#pragma once

#include "jit/dump.h"
#include "jit/spans.h"
#include "libutil/map.h"

#define JIT_MAX_SPANS 8000000
#define JIT_MAX_NAME_BYTES 16384

/* One compilation of a method. */
struct jit_code {
	uint64_t address; /* Where it was loaded; once it has been placed, where it is. */
	struct jit_dump *dump;
	uint32_t code_offset; /* In @dump; 0 if its bytes are not known. */
	uint32_t size;
	uint32_t name; /* An offset into the timeline's texts. */
	uint32_t first_line, n_lines;
	uint16_t section; /* Once it has been placed. */
};

/* It holds from @offset in the code to the next one's. */
struct jit_code_line {
	uint32_t offset;
	uint32_t number;
	uint32_t file; /* An index into the timeline's files. */
	uint32_t order;
};

/* A zeroed one is empty. Until it is written, a span's @placed is the index of its code. */
struct jit_timeline {
	struct jit_code *codes;
	struct jit_span *spans;
	struct jit_code_line *lines;
	uint32_t *files; /* Offsets into @texts. */
	size_t n_codes, n_spans, n_lines, n_files;
	size_t codes_capacity, spans_capacity, lines_capacity, files_capacity;
	struct op_buffer texts; /* An ELF string table. */
	struct op_map files_by_name;
	uint16_t machine;
};

void jit_timeline_release(struct jit_timeline *timeline); /* Suits OP_SCOPED. */

/*
 * Adds every complete record of @dump, which it borrows from then on. After any failure but
 * OP_ERR_MEMORY, what came before the fault has been added, and the timeline is usable.
 */
OP_MUST_USE bool jit_timeline_add(struct jit_timeline *timeline, struct jit_dump *dump,
				  struct op_error *err);
