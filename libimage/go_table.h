// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The function table of a program built by Go 1.18 or later. The runtime walks its own stacks by
 * it, so stripping leaves it in place. Frame pointers alone would lose the caller of every leaf
 * function that has no frame.
 */
#pragma once

#include "libimage/paged_file.h"

#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1

/* Whether a table may begin with @word. */
static inline bool go_is_magic(uint32_t word)
{
	return word == GO_MAGIC_1_18 || word == GO_MAGIC_1_20;
}

/* Offsets are in the file. A zeroed table holds no function. */
struct go_table {
	struct paged_file *file;
	uint64_t text_address;
	uint64_t n_functions;
	uint64_t functions_offset;
	uint64_t names_offset;
	uint64_t values_offset;
	uint8_t instruction_bytes;
	uint8_t flags_at; /* In a function's record. */
};

/* Borrows @file. Leaves @table zeroed unless there is such a table at @offset. */
void go_table_open(struct go_table *table, struct paged_file *file, uint64_t offset,
		   uint64_t text_address);

enum go_role {
	GO_ORDINARY,
	GO_ROOT,	   /* The outermost frame of a goroutine or a thread's own stack. */
	GO_SWITCHES_STACK, /* Its stack pointer says nothing about its caller. */
	GO_INJECTED,	   /* A signal handler made it look called, from anywhere. */
};

struct go_function {
	uint64_t start;
	uint64_t size;
	enum go_role role;
	uint64_t name_offset;
	uint64_t depths_offset;
};

OP_MUST_USE bool go_table_find(const struct go_table *table, uint64_t address,
			       struct go_function *ret);

/* How far @function has moved the stack pointer at @address. Takes its work off @budget. */
OP_MUST_USE bool go_table_depth(const struct go_table *table, const struct go_function *function,
				uint64_t address, int64_t *budget, int32_t *ret);
