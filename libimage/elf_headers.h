// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The header tables of a little-endian ELF file of either class, for code that may use neither
 * libelf nor a mapping: a collector's files can shrink or change while it reads them.
 */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/error.h"

/*
 * Everything is widened to the 64-bit forms. The tables are in the file; their contents may not be.
 */
struct elf_headers {
	uint64_t file_bytes;
	uint64_t mtime_ns;
	Elf64_Ehdr file;
	Elf64_Phdr *segments;
	size_t n_segments;
	Elf64_Shdr *sections;
	size_t n_sections;
	size_t names_index; /* Of the section that holds the sections' names. */
};

/*
 * Reads the file header and the segments into a zeroed @headers, which must be released even on
 * failure. Fails with OP_ERR_UNSUPPORTED if the file is not such a file, or OP_ERR_CORRUPT.
 */
OP_MUST_USE bool elf_headers_read(int fd, struct elf_headers *headers, struct op_error *err);
/* Adds the sections, of which there may be none. */
OP_MUST_USE bool elf_headers_read_sections(int fd, struct elf_headers *headers,
					   struct op_error *err);
void elf_headers_release(struct elf_headers *headers); /* Suits OP_SCOPED. */

static inline size_t elf_headers_word_bytes(const struct elf_headers *headers)
{
	return headers->file.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static inline bool elf_headers_in_file(const struct elf_headers *headers, uint64_t offset,
				       uint64_t len)
{
	return offset <= headers->file_bytes && len <= headers->file_bytes - offset;
}

/* A copy of part of the file on the heap, with a NUL after it. NULL on failure. */
void *elf_headers_fetch(int fd, const struct elf_headers *headers, uint64_t offset, uint64_t len,
			struct op_error *err);
