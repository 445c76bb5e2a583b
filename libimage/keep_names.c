// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A .names file is the binary's ELF file without segments, in which the sections that do not help
 * to name functions have become SHT_NOBITS. They are copied, not parsed, because that is quickest.
 */
#include <string.h>

#include "libimage/elf_headers.h"
#include "libimage/keep.h"
#include "libutil/cursor.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define SECTION_ALIGN 8
#define COPY_BYTES (64 * OP_KIB)
/* A longer name of an imported function is lost only if it is the last in its table. */
#define LAST_NAME_BYTES (4 * OP_KIB)

static bool helps_naming(const Elf64_Shdr *section, const char *name, size_t word)
{
	static const char *const wanted[] = { ".eh_frame", ".gnu_debugdata", ".gnu_debuglink",
					      ".note.gnu.build-id", ".iplt" };

	switch (section->sh_type) {
	case SHT_SYMTAB:
	case SHT_DYNSYM:
	case SHT_GNU_versym:
		return true;
	case SHT_STRTAB:
		return strcmp(name, ".stabstr") != 0;
	case SHT_REL:
	case SHT_RELA:
		return section->sh_flags & SHF_ALLOC;
	case SHT_NOBITS:
		return false;
	}
	for (size_t i = 0; i < OP_COUNT(wanted); i++)
		if (!strcmp(name, wanted[i]))
			return true;
	/* On i386, the GOT holds the addends that tell which ifunc a stub is for. */
	return op_after_prefix(name, ".plt") || (word == 4 && op_after_prefix(name, ".got"));
}

static bool choose_sections(int from, struct elf_headers *headers, struct op_error *err)
{
	const Elf64_Shdr table = headers->sections[headers->names_index];
	OP_SCOPED(op_drop_memory)
	char *names = elf_headers_fetch(from, headers, table.sh_offset, table.sh_size, err);
	uint64_t total = 0;

	if (!names)
		return false;
	for (size_t i = 1; i < headers->n_sections; i++) {
		Elf64_Shdr *section = &headers->sections[i];
		const char *name = names + OP_MIN(section->sh_name, table.sh_size);

		if (!helps_naming(section, name, elf_headers_word_bytes(headers))) {
			section->sh_type = SHT_NOBITS;
			section->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
			continue;
		}
		/* Sections that overlap could otherwise make a small file fill the disk. */
		total += section->sh_size;
		if (!elf_headers_in_file(headers, section->sh_offset, section->sh_size) ||
		    total > headers->file_bytes)
			return op_fail(err, OP_ERR_CORRUPT, "the ELF sections do not fit the file");
	}
	return true;
}

static Elf64_Shdr *section_of_type(const struct elf_headers *headers, uint32_t type)
{
	for (size_t i = 1; i < headers->n_sections; i++)
		if (headers->sections[i].sh_type == type)
			return &headers->sections[i];
	return NULL;
}

/* Raises @max to the greatest 32-bit field at @at in the records of @each bytes in @section. */
static bool raise_to_field(int from, const struct elf_headers *headers, const Elf64_Shdr *section,
			   size_t each, size_t at, uint64_t *max)
{
	struct op_error ignored;
	OP_SCOPED(op_drop_memory)
	char *bytes =
		elf_headers_fetch(from, headers, section->sh_offset, section->sh_size, &ignored);

	for (uint64_t done = 0; bytes && section->sh_size - done >= each; done += each) {
		struct op_cursor in = op_cursor_over(bytes + done + at, sizeof(uint32_t));
		uint32_t field = op_cursor_u32(&in);

		*max = OP_MAX(*max, field);
	}
	return bytes;
}

/*
 * Beside a full symbol table, dynamic symbols serve only to name PLT stubs. Imports come first, so
 * in a program that exports much, cutting both tables after the last one in use saves megabytes.
 */
static void trim_dynamic_symbols(int from, struct elf_headers *headers)
{
	Elf64_Shdr *full = section_of_type(headers, SHT_SYMTAB), *strings, used;
	Elf64_Shdr *dynamic = section_of_type(headers, SHT_DYNSYM);
	uint64_t last_symbol = 0, last_name = 0;

	if (elf_headers_word_bytes(headers) != 8 || !full || !dynamic ||
	    full->sh_size < dynamic->sh_size || dynamic->sh_link >= headers->n_sections)
		return;
	for (size_t i = 1; i < headers->n_sections; i++)
		if (headers->sections[i].sh_type == SHT_RELA &&
		    !raise_to_field(from, headers, &headers->sections[i], sizeof(Elf64_Rela),
				    offsetof(Elf64_Rela, r_info) + sizeof(uint32_t), &last_symbol))
			return;
	used = *dynamic;
	used.sh_size = OP_MIN(used.sh_size, (last_symbol + 1) * sizeof(Elf64_Sym));
	if (!raise_to_field(from, headers, &used, sizeof(Elf64_Sym), 0, &last_name))
		return;
	*dynamic = used;
	strings = &headers->sections[dynamic->sh_link];
	strings->sh_size = OP_MIN(strings->sh_size, last_name + LAST_NAME_BYTES);
}

static bool copy_range(int from, uint64_t offset, uint64_t len, int to)
{
	OP_SCOPED(op_drop_memory) void *block = NULL;
	off_t at = (off_t)offset;
	ssize_t copied;

	while (len && (copied = copy_file_range(from, &at, to, NULL, len, 0)) > 0)
		len -= (uint64_t)copied;
	/* The kernel refuses between file systems. Any other failure will happen again here. */
	if (len && !(block = malloc(COPY_BYTES)))
		return false;
	while (len) {
		size_t step = OP_MIN(len, COPY_BYTES);

		if (!op_read_at(from, block, step, (uint64_t)at) || !op_write_all(to, block, step))
			return false;
		at += (off_t)step;
		len -= step;
	}
	return true;
}

static void add_file_header(struct op_buffer *out, const Elf64_Ehdr *file, size_t word)
{
	op_buffer_add(out, file->e_ident, EI_NIDENT);
	op_buffer_add_uint(out, file->e_type, 2);
	op_buffer_add_uint(out, file->e_machine, 2);
	op_buffer_add_uint(out, file->e_version, 4);
	op_buffer_add_uint(out, file->e_entry, word);
	op_buffer_add_uint(out, 0, word);
	op_buffer_add_uint(out, sizeof(Elf64_Ehdr), word); /* The section headers come next. */
	op_buffer_add_uint(out, file->e_flags, 4);
	op_buffer_add_uint(out, file->e_ehsize, 2);
	op_buffer_add_uint(out, 0, 4);
	op_buffer_add_uint(out, file->e_shentsize, 2);
	op_buffer_add_uint(out, file->e_shnum, 2);
	op_buffer_add_uint(out, file->e_shstrndx, 2);
	for (size_t len = out->len; len < sizeof(Elf64_Ehdr); len++)
		op_buffer_add_uint(out, 0, 1);
}

static void add_section_header(struct op_buffer *out, const Elf64_Shdr *section, uint64_t offset,
			       size_t word)
{
	op_buffer_add_uint(out, section->sh_name, 4);
	op_buffer_add_uint(out, section->sh_type, 4);
	op_buffer_add_uint(out, section->sh_flags, word);
	op_buffer_add_uint(out, section->sh_addr, word);
	op_buffer_add_uint(out, offset, word);
	op_buffer_add_uint(out, section->sh_size, word);
	op_buffer_add_uint(out, section->sh_link, 4);
	op_buffer_add_uint(out, section->sh_info, 4);
	op_buffer_add_uint(out, section->sh_addralign, word);
	op_buffer_add_uint(out, section->sh_entsize, word);
}

static uint64_t stored_bytes(const struct elf_headers *headers, size_t index)
{
	const Elf64_Shdr *section = &headers->sections[index];

	return index && section->sh_type != SHT_NOBITS ? section->sh_size : 0;
}

static bool write_names(int from, const struct elf_headers *headers, int to, struct op_error *err)
{
	static const uint8_t zeros[SECTION_ALIGN];
	const size_t word = elf_headers_word_bytes(headers);
	OP_SCOPED(op_buffer_release) struct op_buffer out = { 0 };
	uint64_t offset = sizeof(Elf64_Ehdr) + headers->n_sections * headers->file.e_shentsize;

	add_file_header(&out, &headers->file, word);
	for (size_t i = 0; i < headers->n_sections; i++) {
		add_section_header(&out, &headers->sections[i], i ? offset : 0, word);
		offset += OP_ROUND_UP(stored_bytes(headers, i), SECTION_ALIGN);
	}
	if (out.failed)
		return op_fail_memory(err);
	if (!op_write_all(to, out.bytes, out.len))
		return op_fail_os(err, "cannot write the symbols");
	for (size_t i = 0; i < headers->n_sections; i++) {
		uint64_t len = stored_bytes(headers, i);

		if (!copy_range(from, headers->sections[i].sh_offset, len, to) ||
		    !op_write_all(to, zeros, -len % SECTION_ALIGN))
			return op_fail_os(err, "cannot copy the symbols");
	}
	return true;
}

bool image_keep_names(int from, int to, struct op_error *err)
{
	OP_SCOPED(elf_headers_release) struct elf_headers headers = { 0 };

	if (!elf_headers_read(from, &headers, err) ||
	    !elf_headers_read_sections(from, &headers, err))
		return false;
	if (!headers.n_sections)
		return op_fail(err, OP_ERR_UNSUPPORTED, "the ELF file has no section headers");
	if (!choose_sections(from, &headers, err))
		return false;
	trim_dynamic_symbols(from, &headers);
	return write_names(from, &headers, to, err);
}
