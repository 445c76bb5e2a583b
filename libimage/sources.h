// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The files that belong to one image: the binary, copies of it, and its debug files. Several may
 * share its ID and hold different things, so the search goes on only as far as a need requires.
 */
#pragma once

#include "libimage/elf_file.h"
#include "libimage/finder.h"

enum need {
	NEED_ANYTHING,
	NEED_CODE,
	NEED_FULL_SYMBOLS,
	NEED_LINKAGE, /* Dynamic symbols, the PLT, unwind entries: the binary or its kept names. */
	NEED_DWARF,
};

/* Set the first six members, which are borrowed, and zero the rest. */
struct sources {
	struct image_finder *finder;
	const struct op_notices *notices;
	enum image_kind kind;
	const char *path;
	const char *debug_path;
	const struct op_binary *binary;

	struct op_id id; /* The binary's, or if none was recorded, that of the file at its path. */
	struct elf_file **files;
	size_t n_files;
	size_t capacity;
	struct op_strings tried;
	unsigned searches_done;
	const struct elf_file *names_only; /* The kept .names file, if it is among @files. */
	struct elf_file *touched;	   /* At its path with its ID, but written since. */
	char *problem; /* Why the file at its path is of no use, if it is there. */
};

void sources_release(struct sources *sources);

/* The best file for @need, or NULL. It lasts until release. The first never asks a server. */
struct elf_file *sources_find_nearby(struct sources *sources, enum need need);
struct elf_file *sources_find(struct sources *sources, enum need need);

/* False if @file has none. */
bool sources_debug_link(const struct elf_file *file, struct debug_link *ret);
