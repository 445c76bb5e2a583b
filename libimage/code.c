// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/code.h"

#include <stdlib.h>

#include "libimage/image_parts.h"
#include "libutil/array.h"
#include "libutil/text.h"

bool image_target(struct image *image, struct image_target *ret)
{
	const struct elf_file *file = sources_find(&image->sources, NEED_CODE);

	if (file)
		*ret = (struct image_target){
			.machine = file->header.e_machine,
			.word_bytes = (uint8_t)elf_file_word_bytes(file),
			.big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB,
			.flags = file->header.e_flags,
		};
	return file;
}

const char *image_section_name(struct image *image, uint64_t address)
{
	const struct elf_file *file = sources_find(&image->sources, NEED_CODE);
	const struct elf_section *section =
		file ? elf_file_section_at(file, address + image->text - image->base) : NULL;

	return section ? section->name : ".text";
}

static bool add(struct image_data *data, struct image_datum datum)
{
	if (!*datum.symbol.name)
		return true;
	if (!op_reserve(data->items, data->capacity, data->count + 1))
		return false;
	data->items[data->count++] = datum;
	return true;
}

static bool add_variables(struct image_data *data, const struct elf_file *file, uint32_t type)
{
	struct elf_symbols symbols;

	elf_symbols_open(&symbols, file, elf_file_section_of_type(file, type));
	for (size_t i = 1; i < symbols.count; i++) {
		const GElf_Sym symbol = elf_symbols_get(&symbols, i);

		if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size &&
		    symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
		    !add(data,
			 (struct image_datum){ .symbol = { elf_symbols_name(&symbols, &symbol),
							   symbol.st_value, symbol.st_size } }))
			return false;
	}
	return true;
}

static bool add_slots(struct image_data *data, const struct elf_file *file,
		      const struct elf_section *relocations)
{
	struct elf_symbols symbols;
	GElf_Rela entry;

	elf_symbols_open(&symbols, file, elf_file_section_of_type(file, SHT_DYNSYM));
	for (size_t i = 0; elf_section_relocation(relocations, i, &entry); i++) {
		const GElf_Sym symbol = elf_symbols_get(&symbols, GELF_R_SYM(entry.r_info));
		const struct elf_section *home =
			symbol.st_name ? elf_file_section_at(file, entry.r_offset) : NULL;

		if (home && op_after_prefix(home->name, ".got") &&
		    !add(data, (struct image_datum){ { elf_symbols_name(&symbols, &symbol),
						       entry.r_offset, elf_file_word_bytes(file) },
						     .is_slot = true }))
			return false;
	}
	return true;
}

/* Of aliases the last is found, so the shortest name goes there. */
static int compare_data(const void *left, const void *right)
{
	const struct image_symbol *a = left, *b = right;

	return OP_COMPARE(a->address, b->address) ?: OP_COMPARE(strlen(b->name), strlen(a->name)) ?:
		       strcmp(a->name, b->name);
}

bool image_data_read(struct image_data *data, struct image *image)
{
	const struct elf_file *code = sources_find(&image->sources, NEED_CODE);
	const struct elf_file *full = sources_find_nearby(&image->sources, NEED_FULL_SYMBOLS);

	/* A module's references to its data are filled in only when it is loaded. */
	if (!code || code->header.e_type == ET_REL)
		return true;
	if (!add_variables(data, full ? full : code, full ? SHT_SYMTAB : SHT_DYNSYM))
		return false;
	for (size_t i = 1; i < code->n_sections; i++)
		if ((code->sections[i].header.sh_flags & SHF_ALLOC) &&
		    !add_slots(data, code, &code->sections[i]))
			return false;
	for (size_t i = 0; i < data->count; i++)
		data->items[i].symbol.address -= image->text - image->base;
	op_sort(data->items, data->count, sizeof(*data->items), compare_data);
	return true;
}

void image_data_release(struct image_data *data)
{
	free(data->items);
	*data = (struct image_data){ 0 };
}

const struct image_datum *image_data_at(const struct image_data *data, uint64_t address)
{
	const struct image_datum *at = data->items;

	for (size_t left = data->count; left > 1; left -= left / 2)
		at += at[left / 2].symbol.address <= address ? left / 2 : 0;
	return data->count && address - at->symbol.address < at->symbol.size ? at : NULL;
}
