// SPDX-License-Identifier: GPL-2.0-or-later
/* The instructions of an image's sampled functions, each with its samples. For one thread. */
#pragma once

#include "libpp/annotation.h"
#include "libpp/objdump.h"

struct pp_instruction {
	uint64_t address;
	/*
	 * What follows objdump's "address:". An operand is named as reports name it, or not at all.
	 */
	const char *text;
	struct pp_cell *cells; /* NULL if it has no samples. */
};

struct pp_function_code {
	struct pp_row *row;
	const char *section;
	int address_width;		     /* Of objdump's first column. */
	struct pp_instruction *instructions; /* At least one, ascending. */
	size_t n_instructions;
	size_t capacity;
};

struct pp_disassembly {
	const char *format; /* Such as "elf64-x86-64". */
	struct image_target target;
	struct pp_function_code *functions; /* In the order that they were given. */
	size_t n_functions;
	struct pp_rows without_code; /* The others. */
	struct op_arena arena;
};

/*
 * Fills a zeroed @disassembly, which must be released even on failure, and before @annotation.
 * Fails if objdump is needed and does.
 */
OP_MUST_USE bool pp_disassemble(struct pp_disassembly *disassembly,
				struct pp_annotation *annotation,
				const struct pp_annotated_image *image,
				const struct pp_objdump *objdump, struct op_error *err);
void pp_disassembly_release(struct pp_disassembly *disassembly); /* Suits OP_SCOPED. */

/* Says which functions had no code, and how to get it. */
void pp_warn_of_missing_code(const struct pp_annotation *annotation,
			     const struct pp_disassembly *disassembly);
