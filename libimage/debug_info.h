// SPDX-License-Identifier: LGPL-2.1-or-later
/* Lines and inlined functions from one debug file and its companions. Each unit is read once. */
#pragma once

#include "libimage/companions.h"

struct debug_info;

/* Borrows @sources and @file. Warns, and gives NULL, if the DWARF cannot be read at all. */
struct debug_info *debug_info_open(struct sources *sources, struct elf_file *file);
void debug_info_close(struct debug_info *info); /* Accepts NULL. */

/* As image_line_at() and image_locations_at(), with the addresses of the file. */
bool debug_info_line(struct debug_info *info, uint64_t address, struct image_location *ret);
size_t debug_info_locations(struct debug_info *info, uint64_t address, struct image_location *out,
			    size_t capacity);

/* Calls @each with every companion file and its name in a kept directory, until that is false. */
bool debug_info_companions(struct debug_info *info,
			   bool (*each)(void *context, const struct elf_file *file,
					const struct op_id *id, const char *suffix),
			   void *context);
