// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/plt.h"

#include <stdlib.h>

#include "libimage/machine.h"
#include "libutil/array.h"
#include "libutil/text.h"

/* No linker's stub is longer, nor the header before the first. */
#define MAX_STUB_BYTES 48

void plt_release(struct plt *plt)
{
	free(plt->relocations);
	op_map_release(&plt->slots);
}

static bool index_relocations(struct plt *plt, const struct machine *machine,
			      const struct elf_section *section)
{
	GElf_Rela entry;

	for (size_t i = 0; elf_section_relocation(section, i, &entry); i++) {
		if (!machine_fills_slot(machine, GELF_R_TYPE(entry.r_info)))
			continue;
		if (section->header.sh_type == SHT_REL && !GELF_R_SYM(entry.r_info)) {
			struct op_cursor slot = elf_file_memory(plt->file, entry.r_offset);

			entry.r_addend = op_cursor_u32(&slot);
		}
		if (!op_reserve(plt->relocations, plt->capacity, plt->n_relocations + 1) ||
		    !op_map_add(&plt->slots, entry.r_offset, plt->n_relocations + 1))
			return false;
		plt->relocations[plt->n_relocations++] = entry;
	}
	return true;
}

/* Stubs that memory does not suffice for stay without a name. */
static void build_index(struct plt *plt, const struct machine *machine)
{
	const struct elf_file *file = plt->file;

	plt->indexed = true;
	elf_symbols_open(&plt->symbols, file, elf_file_section_of_type(file, SHT_DYNSYM));
	for (size_t i = 1; i < file->n_sections; i++)
		if ((file->sections[i].header.sh_flags & SHF_ALLOC) &&
		    !index_relocations(plt, machine, &file->sections[i]))
			return;
}

static const struct elf_section *either(const struct elf_file *file, const char *first,
					const char *second)
{
	const struct elf_section *section = elf_file_section(file, first);

	return section ? section : elf_file_section(file, second);
}

static uint64_t slot_of(const struct elf_file *file, struct machine_stub stub)
{
	const struct elf_section *section;
	GElf_Rela entry;

	switch (stub.kind) {
	case STUB_GOT_PLT_SLOT:
	case STUB_GOT_SLOT:
		section = either(file, stub.kind == STUB_GOT_SLOT ? ".got" : ".got.plt", ".got");
		return section ? section->header.sh_addr + stub.value : 0;
	case STUB_LAZY:
		section = either(file, ".rela.plt", ".rel.plt");
		return section && elf_section_relocation(section, stub.value, &entry)
			       ? entry.r_offset
			       : 0;
	case STUB_SLOT:
		break;
	}
	return stub.value;
}

/* The relocation of the stub that starts at @address, if one does. */
static const GElf_Rela *decode(const struct plt *plt, const struct machine *machine,
			       const struct elf_section *section, uint64_t address)
{
	struct op_cursor code = elf_file_raw(plt->file, section);
	struct machine_stub stub;
	size_t number;

	op_cursor_bytes(&code, address - section->header.sh_addr);
	if (code.failed || !machine->decode_stub(code, address, &stub))
		return NULL;
	number = op_map_get(&plt->slots, slot_of(plt->file, stub));
	return number ? &plt->relocations[number - 1] : NULL;
}

/* The same, but not for the jump inside a stub that starts with a landing pad. */
static const GElf_Rela *stub_at(const struct plt *plt, const struct machine *machine,
				const struct elf_section *section, uint64_t address)
{
	const GElf_Rela *found = decode(plt, machine, section, address);

	return found == decode(plt, machine, section, address - machine->stub_align) ? NULL : found;
}

bool plt_find(struct plt *plt, uint64_t address, struct plt_stub *ret)
{
	const struct machine *machine = machine_by_number(plt->file->header.e_machine);
	const struct elf_section *section = elf_file_section_at(plt->file, address);
	const GElf_Rela *entry;
	uint64_t base, start, end;

	if (!machine || !section || !elf_section_is_code(section) ||
	    !(op_after_prefix(section->name, ".plt") || !strcmp(section->name, ".iplt")))
		return false;
	if (!plt->indexed)
		build_index(plt, machine);
	base = section->header.sh_addr;
	start = address - (address - base) % machine->stub_align;
	end = start + machine->stub_align;
	while (!(entry = stub_at(plt, machine, section, start)) && start != base) {
		start -= machine->stub_align;
		if (address - start >= MAX_STUB_BYTES)
			return false;
	}
	while (end - base < section->header.sh_size && end - start < MAX_STUB_BYTES &&
	       !stub_at(plt, machine, section, end))
		end += machine->stub_align;
	*ret = (struct plt_stub){ .start = start, .end = end };
	if (entry && GELF_R_SYM(entry->r_info)) {
		const GElf_Sym symbol = elf_symbols_get(&plt->symbols, GELF_R_SYM(entry->r_info));

		ret->name = symbol.st_name ? elf_symbols_name(&plt->symbols, &symbol) : NULL;
	} else if (entry) {
		ret->resolver = (uint64_t)entry->r_addend;
	}
	return true;
}
