// SPDX-License-Identifier: LGPL-2.1-or-later
/* What is inside an elf_file's sections: symbols, relocations, and DWARF made ready to read. */
#include "libimage/elf_file.h"

#include <limits.h>

#include "libimage/decompress.h"
#include "libutil/text.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define MAX_UNPACKED_SECTION_BYTES OP_MIN(16 * OP_GIB, SIZE_MAX / 2)

static size_t symbol_bytes(const struct elf_file *file)
{
	return elf_file_word_bytes(file) == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static bool take_symbols(struct elf_symbols *symbols, Elf_Data *data, struct op_cursor names)
{
	const uint8_t *last = names.at ? memrchr(names.at, 0, op_cursor_left(&names)) : NULL;

	if (!last || !data || data->d_type != ELF_T_SYM)
		return false;
	symbols->data = data;
	symbols->count = OP_MIN(data->d_size / symbol_bytes(symbols->file), INT_MAX);
	symbols->names = (const char *)names.at;
	symbols->names_bytes = (size_t)(last - names.at) + 1;
	return true;
}

bool elf_symbols_open(struct elf_symbols *symbols, const struct elf_file *file,
		      const struct elf_section *section)
{
	*symbols = (struct elf_symbols){ .file = file };
	return section && section->header.sh_link < file->n_sections &&
	       take_symbols(symbols, elf_getdata(section->scn, NULL),
			    elf_file_raw(file, &file->sections[section->header.sh_link]));
}

/* The bytes that the dynamic entry @tag points to. */
static struct op_cursor dynamic_table(const struct elf_file *file, uint64_t tag)
{
	const size_t word = elf_file_word_bytes(file);
	struct op_cursor in = elf_file_segment(file, PT_DYNAMIC);

	for (uint64_t found; (found = op_cursor_uint(&in, word)) != DT_NULL;) {
		const uint64_t address = op_cursor_uint(&in, word);

		if (found == tag)
			return elf_file_memory(file, address);
	}
	return op_cursor_over(NULL, 0);
}

/* Only the hash tables tell. In GNU's, the last symbol ends the chain that starts last. */
static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
	struct op_cursor in = dynamic_table(file, DT_HASH);
	uint64_t n_buckets, first, n_filter_words, last = 0;

	if (op_cursor_u32(&in))
		return op_cursor_u32(&in);
	in = dynamic_table(file, DT_GNU_HASH);
	n_buckets = op_cursor_u32(&in);
	first = op_cursor_u32(&in);
	n_filter_words = op_cursor_u32(&in);
	op_cursor_bytes(&in, sizeof(uint32_t) + n_filter_words * elf_file_word_bytes(file));
	for (; n_buckets && !in.failed; n_buckets--) {
		const uint64_t start = op_cursor_u32(&in);

		last = OP_MAX(last, start);
	}
	op_cursor_bytes(&in, (last - first) * sizeof(uint32_t));
	while (!(op_cursor_u32(&in) & 1) && !in.failed)
		last++;
	return in.failed ? 0 : last + 1;
}

bool elf_symbols_open_exported(struct elf_symbols *symbols, const struct elf_file *file)
{
	struct op_cursor table = dynamic_table(file, DT_SYMTAB);
	const uint64_t len = count_dynamic_symbols(file) * symbol_bytes(file);
	const uint8_t *start = op_cursor_bytes(&table, len);

	*symbols = (struct elf_symbols){ .file = file };
	return start && len &&
	       take_symbols(symbols,
			    elf_getdata_rawchunk(file->elf, start - file->bytes, len, ELF_T_SYM),
			    dynamic_table(file, DT_STRTAB));
}

GElf_Sym elf_symbols_get(const struct elf_symbols *symbols, size_t index)
{
	const struct elf_file *file = symbols->file;
	GElf_Sym symbol;

	if (index >= symbols->count || !gelf_getsym(symbols->data, (int)index, &symbol))
		return (GElf_Sym){ 0 };
	if (file->header.e_type == ET_REL && symbol.st_shndx < file->n_sections)
		symbol.st_value += file->sections[symbol.st_shndx].header.sh_addr;
	/* The lowest bit marks Thumb code. */
	if (file->header.e_machine == EM_ARM && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
		symbol.st_value &= ~1ULL;
	return symbol;
}

const char *elf_symbols_name(const struct elf_symbols *symbols, const GElf_Sym *symbol)
{
	return symbol->st_name < symbols->names_bytes ? symbols->names + symbol->st_name : "";
}

bool elf_section_relocation(const struct elf_section *section, size_t index, GElf_Rela *ret)
{
	const uint32_t type = section->header.sh_type;
	Elf_Data *data =
		type == SHT_REL || type == SHT_RELA ? elf_getdata(section->scn, NULL) : NULL;
	GElf_Rel plain;

	if (!data || index > INT_MAX)
		return false;
	if (type == SHT_RELA)
		return gelf_getrela(data, (int)index, ret);
	if (!gelf_getrel(data, (int)index, &plain))
		return false;
	*ret = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

/* The width of an absolute relocation, which is the only kind that lines need; otherwise 0. */
static size_t absolute_bytes(uint16_t machine, uint32_t type)
{
	switch (machine) {
	case EM_X86_64:
		return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
	case EM_AARCH64:
		return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
	case EM_386:
		return type == R_386_32 ? 4 : 0;
	}
	return 0;
}

static void apply_relocations(const struct elf_file *file, const struct elf_section *table,
			      struct op_cursor contents)
{
	struct elf_symbols symbols;
	GElf_Rela entry;

	elf_symbols_open(&symbols, file, elf_file_section_of_type(file, SHT_SYMTAB));
	for (size_t i = 0; elf_section_relocation(table, i, &entry); i++) {
		const size_t len =
			absolute_bytes(file->header.e_machine, GELF_R_TYPE(entry.r_info));
		uint64_t value = elf_symbols_get(&symbols, GELF_R_SYM(entry.r_info)).st_value;
		struct op_cursor in = contents;
		struct op_buffer place;
		uint64_t stored;

		op_cursor_bytes(&in, entry.r_offset);
		place = op_buffer_over((void *)in.at, len);
		stored = op_cursor_uint(&in, len);
		value += table->header.sh_type == SHT_REL ? stored : (uint64_t)entry.r_addend;
		if (len && !in.failed)
			op_buffer_add_uint(&place, value, len);
	}
}

/* Relocates a copy, since a damaged file's sections could overlap what has been checked. */
static bool relocate(struct elf_file *file, struct elf_section *section, struct op_error *err)
{
	if (!section->unpacked.len)
		op_buffer_add(&section->unpacked, section->contents.at,
			      op_cursor_left(&section->contents));
	if (section->unpacked.failed)
		return op_fail_memory(err);
	section->contents = op_cursor_over(section->unpacked.bytes, section->unpacked.len);
	for (size_t i = 1; i < file->n_sections; i++)
		if (file->sections[i].header.sh_info == (size_t)(section - file->sections))
			apply_relocations(file, &file->sections[i], section->contents);
	return true;
}

static bool unpack(const struct elf_file *file, struct elf_section *section, struct op_error *err)
{
	enum compression compression = COMPRESSION_ZLIB;
	const size_t word = elf_file_word_bytes(file);
	struct op_cursor in = section->contents;
	uint64_t len;

	if (section->header.sh_flags & SHF_COMPRESSED) {
		const uint32_t type = (uint32_t)op_cursor_uint(&in, word);

		if (type != ELFCOMPRESS_ZLIB)
			compression =
				type == ELFCOMPRESS_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_NONE;
		len = op_cursor_uint(&in, word);
		op_cursor_bytes(&in, word);
	} else {
		op_cursor_bytes(&in, strlen("ZLIB"));
		len = __builtin_bswap64(op_cursor_u64(&in));
	}
	op_buffer_release(&section->unpacked);
	if (!decompress(compression, in, OP_MIN(len, MAX_UNPACKED_SECTION_BYTES),
			&section->unpacked, err))
		return op_fail_within(err, "section %s", section->name);
	/* libdw 0.188 does not check that a string in the last DIE is ended. */
	op_buffer_text(&section->unpacked);
	section->contents = op_cursor_over(section->unpacked.bytes, section->unpacked.len);
	return true;
}

bool elf_file_contents(struct elf_file *file, struct elf_section *section, struct op_cursor *ret,
		       struct op_error *err)
{
	if (section && !section->loaded) {
		section->contents = elf_file_raw(file, section);
		if (((section->header.sh_flags & SHF_COMPRESSED) ||
		     op_after_prefix(section->name, ".zdebug_")) &&
		    !unpack(file, section, err))
			return false;
		if (file->header.e_type == ET_REL && op_cursor_left(&section->contents) &&
		    !op_ends_with(section->name, ".dwo") && !relocate(file, section, err))
			return false;
		section->loaded = true;
	}
	*ret = section ? section->contents : op_cursor_over(NULL, 0);
	return true;
}

uint64_t elf_file_kernel_text(const struct elf_file *file)
{
	struct elf_symbols symbols;

	elf_symbols_open(&symbols, file, elf_file_section_of_type(file, SHT_SYMTAB));
	/* Global symbols come last. */
	for (size_t i = symbols.count; i--;) {
		const GElf_Sym symbol = elf_symbols_get(&symbols, i);

		if (!strcmp(elf_symbols_name(&symbols, &symbol), "_stext"))
			return symbol.st_value;
	}
	for (size_t i = 1; i < file->n_sections; i++)
		if (!strcmp(file->sections[i].name, ".text"))
			return file->sections[i].header.sh_addr;
	return 0;
}
