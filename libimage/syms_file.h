// SPDX-License-Identifier: LGPL-2.1-or-later
/* Reads the .syms files that image_keep_symbols() writes. doc/symbols.md has the format. */
#pragma once

#include "libimage/image.h"

/* A mapped file. A zeroed one holds no symbols. */
struct syms_file {
	void *map;
	size_t map_bytes;
	const uint8_t *records;
	size_t count;
	const char *names;
	size_t names_bytes;
};

/* Does not keep @fd. Fails with OP_ERR_CORRUPT or OP_ERR_VERSION. */
OP_MUST_USE bool syms_file_open(struct syms_file *file, int fd, struct op_error *err);
void syms_file_close(struct syms_file *file);

/* The symbol's address is an offset too. */
bool syms_file_find(const struct syms_file *file, uint64_t offset, struct image_symbol *ret);
