// SPDX-License-Identifier: LGPL-2.1-or-later
/* The inside of an image, for the files that implement image.h. */
#pragma once

#include "libimage/debug_info.h"
#include "libimage/namer.h"
#include "libimage/syms_file.h"

struct image {
	struct op_binary binary;
	struct sources sources;
	struct namer namer;
	/* Kernel and modules. */
	struct syms_file kept_symbols;
	const char *kept_symbols_path;
	uint64_t base; /* The address that we give for offset 0. */
	bool text_located;
	uint64_t text; /* The address that the files have for offset 0. */

	bool debug_opened;
	struct debug_info *debug;
	struct image_file *files;
	size_t n_files;
	size_t files_capacity;
	struct op_arena arena;
};

/* NULL if the image has no DWARF. */
struct debug_info *image_debug_info(struct image *image);
