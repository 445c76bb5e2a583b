// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/elf_headers.h"

#include "libutil/clock.h"
#include "libutil/cursor.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

/* Far above what linkers write, and low enough that a forged count costs little. */
#define MAX_SECTIONS (1 << 18)

void *elf_headers_fetch(int fd, const struct elf_headers *headers, uint64_t offset, uint64_t len,
			struct op_error *err)
{
	OP_SCOPED(op_drop_memory) char *bytes = NULL;

	if (!elf_headers_in_file(headers, offset, len)) {
		op_error_set(err, OP_ERR_CORRUPT, "the ELF file is cut short");
		return NULL;
	}
	bytes = len < SIZE_MAX ? malloc(len + 1) : NULL;
	if (!bytes) {
		op_error_set(err, OP_ERR_MEMORY, "out of memory");
		return NULL;
	}
	if (!op_read_at(fd, bytes, len, offset)) {
		op_error_set_os(err, "cannot read the ELF file");
		return NULL;
	}
	bytes[len] = '\0';
	return op_take(bytes);
}

static void parse_file_header(struct op_cursor *in, size_t word, Elf64_Ehdr *file)
{
	file->e_type = op_cursor_u16(in);
	file->e_machine = op_cursor_u16(in);
	file->e_version = op_cursor_u32(in);
	file->e_entry = op_cursor_uint(in, word);
	file->e_phoff = op_cursor_uint(in, word);
	file->e_shoff = op_cursor_uint(in, word);
	file->e_flags = op_cursor_u32(in);
	file->e_ehsize = op_cursor_u16(in);
	file->e_phentsize = op_cursor_u16(in);
	file->e_phnum = op_cursor_u16(in);
	file->e_shentsize = op_cursor_u16(in);
	file->e_shnum = op_cursor_u16(in);
	file->e_shstrndx = op_cursor_u16(in);
}

static void parse_segment(struct op_cursor *in, size_t word, Elf64_Phdr *segment)
{
	segment->p_type = op_cursor_u32(in);
	if (word == 8)
		segment->p_flags = op_cursor_u32(in);
	segment->p_offset = op_cursor_uint(in, word);
	segment->p_vaddr = op_cursor_uint(in, word);
	segment->p_paddr = op_cursor_uint(in, word);
	segment->p_filesz = op_cursor_uint(in, word);
	segment->p_memsz = op_cursor_uint(in, word);
	if (word == 4)
		segment->p_flags = op_cursor_u32(in);
	segment->p_align = op_cursor_uint(in, word);
}

static void parse_section(struct op_cursor *in, size_t word, Elf64_Shdr *section)
{
	section->sh_name = op_cursor_u32(in);
	section->sh_type = op_cursor_u32(in);
	section->sh_flags = op_cursor_uint(in, word);
	section->sh_addr = op_cursor_uint(in, word);
	section->sh_offset = op_cursor_uint(in, word);
	section->sh_size = op_cursor_uint(in, word);
	section->sh_link = op_cursor_u32(in);
	section->sh_info = op_cursor_u32(in);
	section->sh_addralign = op_cursor_uint(in, word);
	section->sh_entsize = op_cursor_uint(in, word);
}

static bool read_segments(int fd, struct elf_headers *headers, struct op_error *err)
{
	const size_t word = elf_headers_word_bytes(headers), count = headers->file.e_phnum;
	const size_t each = word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	OP_SCOPED(op_drop_memory) void *table = NULL;
	struct op_cursor in;

	if (!count)
		return true;
	if (headers->file.e_phentsize != each)
		return op_fail(err, OP_ERR_CORRUPT, "the ELF program headers have the wrong size");
	table = elf_headers_fetch(fd, headers, headers->file.e_phoff, count * each, err);
	if (!table)
		return false;
	headers->segments = calloc(count, sizeof(*headers->segments));
	if (!headers->segments)
		return op_fail_memory(err);
	in = op_cursor_over(table, count * each);
	while (headers->n_segments < count)
		parse_segment(&in, word, &headers->segments[headers->n_segments++]);
	return true;
}

bool elf_headers_read(int fd, struct elf_headers *headers, struct op_error *err)
{
	uint8_t start[sizeof(Elf64_Ehdr)] = { 0 };
	struct op_cursor in;
	struct stat st;
	size_t len;

	if (fstat(fd, &st) < 0)
		return op_fail_os(err, "cannot read the file");
	headers->file_bytes = (uint64_t)st.st_size;
	headers->mtime_ns = op_timespec_ns(st.st_mtim);
	len = OP_MIN(sizeof(start), headers->file_bytes);
	if (!op_read_at(fd, start, len, 0))
		return op_fail_os(err, "cannot read the file");
	if (memcmp(start, ELFMAG, SELFMAG) != 0)
		return op_fail(err, OP_ERR_UNSUPPORTED, "it is not an ELF file");
	if (start[EI_DATA] == ELFDATA2MSB)
		return op_fail(err, OP_ERR_UNSUPPORTED, "it is a big-endian ELF file");
	memcpy(headers->file.e_ident, start, EI_NIDENT);
	in = op_cursor_over(start, len);
	op_cursor_bytes(&in, EI_NIDENT);
	parse_file_header(&in, elf_headers_word_bytes(headers), &headers->file);
	if (in.failed || start[EI_DATA] != ELFDATA2LSB ||
	    (start[EI_CLASS] != ELFCLASS32 && start[EI_CLASS] != ELFCLASS64))
		return op_fail(err, OP_ERR_CORRUPT, "the ELF header is damaged");
	return read_segments(fd, headers, err);
}

static bool read_section_table(int fd, struct elf_headers *headers, uint64_t count,
			       struct op_error *err)
{
	const size_t word = elf_headers_word_bytes(headers);
	const size_t each = word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	OP_SCOPED(op_drop_memory) void *table = NULL;
	struct op_cursor in;

	if (headers->file.e_shentsize != each || !count || count > MAX_SECTIONS)
		return op_fail(err, OP_ERR_CORRUPT, "the ELF section headers are damaged");
	table = elf_headers_fetch(fd, headers, headers->file.e_shoff, count * each, err);
	if (!table)
		return false;
	free(headers->sections);
	headers->n_sections = 0;
	headers->sections = calloc(count, sizeof(*headers->sections));
	if (!headers->sections)
		return op_fail_memory(err);
	in = op_cursor_over(table, count * each);
	while (headers->n_sections < count)
		parse_section(&in, word, &headers->sections[headers->n_sections++]);
	return true;
}

bool elf_headers_read_sections(int fd, struct elf_headers *headers, struct op_error *err)
{
	const Elf64_Ehdr *file = &headers->file;

	if (!file->e_shoff)
		return true;
	/* Numbers that do not fit in the file header are in the first section's. */
	if (!read_section_table(fd, headers, OP_MAX(file->e_shnum, 1), err) ||
	    (!file->e_shnum && !read_section_table(fd, headers, headers->sections[0].sh_size, err)))
		return false;
	headers->names_index =
		file->e_shstrndx == SHN_XINDEX ? headers->sections[0].sh_link : file->e_shstrndx;
	if (headers->names_index >= headers->n_sections)
		return op_fail(err, OP_ERR_CORRUPT, "the ELF section names are missing");
	return true;
}

void elf_headers_release(struct elf_headers *headers)
{
	free(headers->segments);
	free(headers->sections);
	*headers = (struct elf_headers){ 0 };
}
