// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/symtab.h"

#include "libimage/alias.h"
#include "libutil/array.h"

#define VERSION_HIDDEN 0x8000

/* "$x" and "$d" mark code and data on ARM; ".L" and ".annobin" labels are the compiler's own. */
static bool is_marker(const char *name)
{
	return !name[0] || name[0] == '$' || name[0] == '.';
}

static bool add_symbol(struct symtab *table, uint32_t index)
{
	const struct elf_file *file = table->symbols.file;
	const GElf_Sym symbol = elf_symbols_get(&table->symbols, index);
	const unsigned type = GELF_ST_TYPE(symbol.st_info);
	const struct elf_section *section;

	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || !symbol.st_name ||
	    symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE)
		return true;
	section = symbol.st_shndx < file->n_sections ? &file->sections[symbol.st_shndx] : NULL;
	if ((type == STT_NOTYPE || !symbol.st_size) &&
	    (!section || !elf_section_is_code(section) ||
	     symbol.st_value < section->header.sh_addr ||
	     is_marker(elf_symbols_name(&table->symbols, &symbol))))
		return true;
	if (symbol.st_size)
		return spans_add(&table->sized, symbol.st_value, symbol.st_value + symbol.st_size,
				 index);
	return spans_add(&table->labels, symbol.st_value,
			 section->header.sh_addr + section->header.sh_size, index);
}

static bool index_symbols(struct symtab *table)
{
	if (!op_reserve(table->sized.items, table->sized.capacity, table->symbols.count))
		return false;
	for (uint32_t i = 1; i < table->symbols.count; i++)
		if (!add_symbol(table, i))
			return false;
	return spans_seal(&table->sized) && spans_seal(&table->labels);
}

bool symtab_open(struct symtab *table, const struct elf_file *file, uint32_t type, bool shuns_weak,
		 struct op_error *err)
{
	const struct elf_section *section = elf_file_section_of_type(file, type);
	const struct elf_section *versions = elf_file_section_of_type(file, SHT_GNU_versym);

	*table = (struct symtab){ .shuns_weak = shuns_weak, .has_locals = type == SHT_SYMTAB };
	if (!section && (type != SHT_DYNSYM || file->n_sections ||
			 !elf_symbols_open_exported(&table->symbols, file)))
		return true;
	if (section && !elf_symbols_open(&table->symbols, file, section))
		return op_fail(err, OP_ERR_CORRUPT, "its symbol table is damaged");
	if (type == SHT_DYNSYM && versions)
		table->versions = elf_getdata(versions->scn, NULL);
	if (index_symbols(table))
		return true;
	symtab_close(table);
	return op_fail_memory(err);
}

void symtab_close(struct symtab *table)
{
	spans_release(&table->sized);
	spans_release(&table->labels);
	*table = (struct symtab){ 0 };
}

static struct alias alias_of(const struct symtab *table, const struct span *span)
{
	const GElf_Sym symbol = elf_symbols_get(&table->symbols, span->value);
	const char *name = elf_symbols_name(&table->symbols, &symbol), *at = strchr(name, '@');
	const unsigned binding = GELF_ST_BIND(symbol.st_info);
	GElf_Versym version = 0;

	if (table->versions)
		gelf_getversym(table->versions, (int)span->value, &version);
	return (struct alias){
		.name = name,
		.local = binding == STB_LOCAL || (table->shuns_weak && binding == STB_WEAK),
		.weak = binding == STB_WEAK,
		.obsolete = (version & VERSION_HIDDEN) || (at && at[1] != '@'),
	};
}

/* The best of the spans that hold @address and start where @first does. */
static bool choose(const struct symtab *table, const struct spans *spans, const struct span *first,
		   uint64_t address, struct symtab_match *ret)
{
	const struct span *span = first;
	struct alias best = alias_of(table, first);

	*ret = (struct symtab_match){ best.name, first->start, first->end };
	while ((span = spans_next(spans, span, address)) && span->start == first->start) {
		const struct alias other = alias_of(table, span);

		if (alias_is_better(other, best)) {
			best = other;
			*ret = (struct symtab_match){ best.name, span->start, span->end };
		}
	}
	return *ret->name;
}

bool symtab_find(const struct symtab *table, uint64_t address, struct symtab_match *ret)
{
	const struct span *first = spans_first(&table->sized, address);

	return first && choose(table, &table->sized, first, address, ret);
}

static uint64_t next_start(const struct spans *spans, uint64_t address)
{
	const size_t rank = spans_rank(spans, address);

	return rank < spans->count ? spans->items[rank].start : UINT64_MAX;
}

bool symtab_find_label(const struct symtab *table, uint64_t address, struct symtab_match *ret)
{
	const struct span *first = spans_first(&table->labels, address);
	uint64_t next_sized, next_label;

	/* A label inside a function says nothing about what follows the function. */
	if (!first || spans_first(&table->sized, first->start) ||
	    !choose(table, &table->labels, first, address, ret))
		return false;
	next_sized = next_start(&table->sized, first->start);
	next_label = next_start(&table->labels, first->start);
	ret->end = OP_MIN(ret->end, OP_MIN(next_sized, next_label));
	return address < ret->end;
}

const char *symtab_find_ifunc(const struct symtab *table, uint64_t address)
{
	const struct spans *const both[] = { &table->sized, &table->labels };
	struct alias best = { 0 };

	for (size_t i = 0; i < OP_COUNT(both); i++) {
		for (const struct span *span = spans_first(both[i], address);
		     span && span->start == address; span = spans_next(both[i], span, address)) {
			const GElf_Sym symbol = elf_symbols_get(&table->symbols, span->value);

			if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC &&
			    (!best.name || alias_is_better(alias_of(table, span), best)))
				best = alias_of(table, span);
		}
	}
	return best.name;
}
