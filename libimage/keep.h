// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Writes the files that a session keeps so that it can name its samples later. They go in its
 * images directory, named by op_id_format() and a suffix. Each function writes to an empty file.
 */
#pragma once

#include "libutil/binary.h"
#include "libutil/error.h"

#define IMAGE_KEPT_WHOLE ""	   /* A copy of the binary. */
#define IMAGE_KEPT_NAMES ".names"  /* What image_keep_names() writes. */
#define IMAGE_KEPT_SYMBOLS ".syms" /* What image_keep_symbols() writes. */
/* A debug file, whole or as image_keep_names() writes it; or a dwz file, under its own ID. */
#define IMAGE_KEPT_DEBUG ".debug"

/* Keeps only what names the functions of the binary @from: no code, data or DWARF. */
OP_MUST_USE bool image_keep_names(int from, int to, struct op_error *err);

/* A function of the kernel or a module. */
struct image_kernel_symbol {
	const char *name;
	uint64_t offset; /* From the start of its image. */
	uint64_t size;
	char type; /* As in /proc/kallsyms. */
};

/* @symbols ascend by offset; aliases share an offset and a size. */
OP_MUST_USE bool image_keep_symbols(const struct image_kernel_symbol *symbols, size_t count, int to,
				    struct op_error *err);
