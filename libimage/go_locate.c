// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/go_locate.h"

#include <endian.h>

/* The program's types come before the table. */
#define MAX_SEARCHED_BYTES (64 * OP_MIB)
#define PIECE_BYTES (16 * OP_KIB)
#define HEAD_BYTES 8
/* Where the start of Go's code is, in words: after the table's head, and in the module's record. */
#define TEXT_IN_TABLE 2
#define TEXT_IN_MODULE 22

struct program {
	struct paged_file *file;
	size_t word_bytes;
	const Elf64_Shdr *const *sections;
};

static const Elf64_Shdr *contents(const struct program *program, enum go_section which)
{
	const Elf64_Shdr *section = program->sections[which];

	return section && section->sh_type != SHT_NOBITS ? section : NULL;
}

/* Linkers put the relative ones first, by address. */
static bool find_addend(const struct program *program, uint64_t address, uint64_t *ret)
{
	const Elf64_Shdr *section = contents(program, GO_RELOCATIONS);
	uint64_t low = 0, high = section ? section->sh_size / sizeof(Elf64_Rela) : 0;
	Elf64_Rela first, entry;

	if (!high || program->word_bytes != 8 ||
	    !paged_file_read(program->file, section->sh_offset, &first, sizeof(first)))
		return false;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (!paged_file_read(program->file, section->sh_offset + middle * sizeof(entry),
				     &entry, sizeof(entry)))
			return false;
		if (entry.r_info != first.r_info || le64toh(entry.r_offset) > address) {
			high = middle;
		} else if (le64toh(entry.r_offset) < address) {
			low = middle + 1;
		} else {
			*ret = le64toh(entry.r_addend);
			return true;
		}
	}
	return false;
}

/* lld leaves a word that is to be relocated at 0. So is one that cannot be read. */
static uint64_t read_pointer(const struct program *program, const Elf64_Shdr *section, uint64_t at)
{
	uint64_t value = 0;

	if (find_addend(program, section->sh_addr + at, &value))
		return value;
	paged_file_read_some(program->file, section->sh_offset + at, &value, program->word_bytes);
	return le64toh(value);
}

static void open_at(const struct program *program, const Elf64_Shdr *section, uint64_t at,
		    struct go_table *table)
{
	const Elf64_Shdr *module = contents(program, GO_MODULE), *text = program->sections[GO_TEXT];
	uint64_t start =
		module ? read_pointer(program, module, TEXT_IN_MODULE * program->word_bytes)
		       : read_pointer(program, section,
				      at + HEAD_BYTES + TEXT_IN_TABLE * program->word_bytes);

	/* C code may come before it, so a guess would shift every name. */
	if (start - text->sh_addr < text->sh_size)
		go_table_open(table, program->file, section->sh_offset + at, start);
}

static void search(const struct program *program, const Elf64_Shdr *section, struct go_table *table)
{
	const uint64_t end = OP_MIN(section->sh_size, MAX_SEARCHED_BYTES);
	uint32_t piece[PIECE_BYTES / sizeof(uint32_t)];

	for (uint64_t at = 0; at < end; at += sizeof(piece)) {
		size_t len = paged_file_read_some(program->file, section->sh_offset + at, piece,
						  OP_MIN(sizeof(piece), end - at));

		for (size_t i = 0; i + 1 < len / sizeof(*piece); i++)
			if (go_is_magic(le32toh(piece[i])) && !(uint16_t)le32toh(piece[i + 1]) &&
			    le32toh(piece[i + 1]) >> 24 == program->word_bytes) {
				/* Each try costs a search, so there is only one. */
				open_at(program, section, at + i * sizeof(*piece), table);
				return;
			}
	}
}

void go_locate(struct go_table *table, struct paged_file *file, size_t word_bytes,
	       const Elf64_Shdr *const sections[GO_N_SECTIONS])
{
	const struct program program = { file, word_bytes, sections };
	const Elf64_Shdr *own = contents(&program, GO_TABLE) ?: contents(&program, GO_PIE_TABLE);

	if (!sections[GO_TEXT])
		return;
	if (own)
		open_at(&program, own, 0, table);
	else if (sections[GO_BUILD_INFO] && contents(&program, GO_RELRO))
		search(&program, sections[GO_RELRO], table);
}
