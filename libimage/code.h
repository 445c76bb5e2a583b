// SPDX-License-Identifier: LGPL-2.1-or-later
/* What a disassembly needs to know of an image, beyond its functions and their bytes. */
#pragma once

#include "libimage/image.h"

/* As in the ELF header. */
struct image_target {
	uint16_t machine;
	uint8_t word_bytes;
	bool big_endian;
	uint32_t flags;
};

/* False if the image's code is not at hand. */
bool image_target(struct image *image, struct image_target *ret);
/* The section that holds code at @address; ".text" in a file without sections. */
const char *image_section_name(struct image *image, uint64_t address);

struct image_datum {
	struct image_symbol symbol;
	bool is_slot; /* It holds the address of the symbol with that name: a GOT entry. */
};

/* An image's variables. It borrows names from the image. */
struct image_data {
	struct image_datum *items;
	size_t count;
	size_t capacity;
};

/* Fills a zeroed @data, which must be released even on failure: for want of memory. */
OP_MUST_USE bool image_data_read(struct image_data *data, struct image *image);
void image_data_release(struct image_data *data); /* Suits OP_SCOPED. */
/* The one that holds @address, or NULL. */
const struct image_datum *image_data_at(const struct image_data *data, uint64_t address);
