// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes a timeline as one ELF file. Code keeps its run-time address where that is free. Code that
 * shared its address with other code goes above all the rest, and the spans say where.
 */
#pragma once

#include "jit/timeline.h"
#include "libutil/binary.h"

/* Eight bytes that belong to no section, for the caller to note what the object was made from. */
#define JIT_OBJECT_STAMP_OFFSET 64

struct jit_object_options {
	struct op_id id; /* Its build ID, if it is to have one. */
	uint64_t
		max_bytes; /* To stay within this, the code's bytes are left out, with a warning. */
	const struct op_notices *notices;
};

/* @fd is an empty file, whose ELF header is written last. Afterwards, only release @timeline. */
OP_MUST_USE bool jit_object_write(struct jit_timeline *timeline,
				  const struct jit_object_options *options, int fd,
				  struct op_error *err);
