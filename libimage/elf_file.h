// SPDX-License-Identifier: LGPL-2.1-or-later
/* One mapped ELF file, through libelf. For one thread at a time. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "libutil/binary.h"
#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/error.h"

struct elf_section {
	const char *name;
	GElf_Shdr header; /* In a kernel module, sh_addr is from the start of its text. */
	Elf_Scn *scn;
	bool loaded; /* Whether @contents is set. */
	struct op_cursor contents;
	struct op_buffer unpacked;
};

struct elf_file {
	char *path; /* NULL for one that is only in memory. */
	struct stat st;
	int fd; /* See elf_file_fd(). */
	uint8_t *bytes;
	size_t len;
	Elf *elf;
	GElf_Ehdr header;
	struct op_id build_id;
	struct elf_section *sections;
	size_t n_sections;
};

/* Unpacks a file that is compressed whole. Error texts leave it to the caller to name the file. */
OP_MUST_USE bool elf_file_open(const char *path, struct elf_file **ret, struct op_error *err);
/* The same for a copy of @bytes. */
OP_MUST_USE bool elf_file_open_bytes(struct op_cursor bytes, struct elf_file **ret,
				     struct op_error *err);
void elf_file_close(struct elf_file *file); /* Accepts NULL. */

static inline void elf_file_drop(struct elf_file **file)
{
	elf_file_close(*file);
}

/*
 * A descriptor that lasts until the file is closed, or -1 if the file has been replaced. It is
 * opened on demand, because a report may have more images than it may have descriptors.
 */
int elf_file_fd(struct elf_file *file);

/* Since it was opened, and in place, so that the mapping shows another file's bytes. */
bool elf_file_was_overwritten(const struct elf_file *file);

static inline size_t elf_file_word_bytes(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static inline bool elf_section_is_code(const struct elf_section *section)
{
	return (section->header.sh_flags & SHF_ALLOC) && (section->header.sh_flags & SHF_EXECINSTR);
}

/* These find only sections whose contents are in the file. ".debug_x" also finds ".zdebug_x". */
struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type);
struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address);

/* The bytes as they are in the file; none if @section is NULL or has none. */
struct op_cursor elf_file_raw(const struct elf_file *file, const struct elf_section *section);
/* The same, unpacked and relocated. */
OP_MUST_USE bool elf_file_contents(struct elf_file *file, struct elf_section *section,
				   struct op_cursor *ret, struct op_error *err);
/* The bytes from @address to the end of the section or segment that holds it, if there are any. */
struct op_cursor elf_file_memory(const struct elf_file *file, uint64_t address);

/* The bytes of the first segment of @type, if there is one. */
struct op_cursor elf_file_segment(const struct elf_file *file, uint32_t type);

/* Sets the machine, word size and loadable segments of @binary, and nothing else. */
void elf_file_describe(const struct elf_file *file, struct op_binary *binary);

/* The symbols of a SHT_SYMTAB or SHT_DYNSYM section. */
struct elf_symbols {
	Elf_Data *data;
	size_t count;
	const struct elf_file *file;
	const char *names;
	size_t names_bytes; /* Up to the last NUL. */
};

/* False, leaving no symbols, if the section is NULL or damaged. */
bool elf_symbols_open(struct elf_symbols *symbols, const struct elf_file *file,
		      const struct elf_section *section);
/* The same for the exported symbols of a file that has no sections. */
bool elf_symbols_open_exported(struct elf_symbols *symbols, const struct elf_file *file);
/* A zeroed symbol if there is no such. In a module, st_value is from the start of its text. */
GElf_Sym elf_symbols_get(const struct elf_symbols *symbols, size_t index);
const char *elf_symbols_name(const struct elf_symbols *symbols, const GElf_Sym *symbol);

/* Reads entry @index of a SHT_REL or SHT_RELA section. False past the last. */
bool elf_section_relocation(const struct elf_section *section, size_t index, GElf_Rela *ret);

/* The address of _stext; a vmlinux without symbols has it at the start of .text. */
uint64_t elf_file_kernel_text(const struct elf_file *file);
