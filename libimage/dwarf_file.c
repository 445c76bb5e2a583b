// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/dwarf_file.h"

#include <stdio.h>
#include <stdlib.h>

/* libdw refuses a file with only strings, as dwz may write; an unused .debug_frame satisfies it. */
#define SHOWN_PARTS (DWARF_STR_OFFSETS + 1)
#define FRAME_SECTION (SHOWN_PARTS + 1)
#define NAMES_SECTION (SHOWN_PARTS + 2)
#define NAME_BYTES 32

static const char *const part_names[DWARF_PARTS] = {
	"info", "abbrev", "str", "line_str", "str_offsets", "line", "addr", "ranges", "rnglists",
};

/* An ELF file in memory whose sections get their data afterwards. */
struct dwarf_view {
	Elf64_Ehdr header;
	Elf64_Shdr sections[NAMES_SECTION + 1];
	char names[NAMES_SECTION + 1][NAME_BYTES];
};

static const char *section_name(const char *part, bool is_split, char out[static NAME_BYTES])
{
	snprintf(out, NAME_BYTES, ".debug_%s%s", part, is_split ? ".dwo" : "");
	return out;
}

/* libdw 0.188 would read past a last string that is not ended. */
static void end_at_nul(struct op_cursor *strings)
{
	while (op_cursor_left(strings) && strings->end[-1])
		strings->end--;
}

bool dwarf_file_load(struct dwarf_file *dwarf, struct elf_file *file, bool is_split,
		     struct op_error *err)
{
	char name[NAME_BYTES];

	if (file->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return op_fail(err, OP_ERR_UNSUPPORTED, "big-endian DWARF is not supported");
	for (size_t i = 0; i < DWARF_PARTS; i++) {
		struct elf_section *section =
			elf_file_section(file, section_name(part_names[i], is_split, name));

		if (!elf_file_contents(file, section, &dwarf->parts[i], err))
			return false;
	}
	end_at_nul(&dwarf->parts[DWARF_STR]);
	end_at_nul(&dwarf->parts[DWARF_LINE_STR]);
	return true;
}

static void describe_view(struct dwarf_view *view, bool is_split)
{
	view->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(view->header),
		.e_shoff = offsetof(struct dwarf_view, sections),
		.e_shentsize = sizeof(view->sections[0]),
		.e_shnum = OP_COUNT(view->sections),
		.e_shstrndx = NAMES_SECTION,
	};
	for (size_t i = 1; i <= FRAME_SECTION; i++) {
		section_name(i == FRAME_SECTION ? "frame" : part_names[i - 1], is_split,
			     view->names[i]);
		view->sections[i] = (Elf64_Shdr){ .sh_name = (Elf64_Word)(i * NAME_BYTES),
						  .sh_type = SHT_PROGBITS,
						  .sh_size = 1 };
	}
	view->sections[NAMES_SECTION] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct dwarf_view, names),
		.sh_size = sizeof(view->names),
	};
}

bool dwarf_file_begin(struct dwarf_file *dwarf, bool is_split, struct op_error *err)
{
	dwarf->view = calloc(1, sizeof(*dwarf->view));
	if (!dwarf->view)
		return op_fail_memory(err);
	describe_view(dwarf->view, is_split);
	dwarf->elf = elf_memory((char *)dwarf->view, sizeof(*dwarf->view));
	for (size_t i = 0; i < SHOWN_PARTS; i++) {
		Elf_Data *data = elf_getdata(elf_getscn(dwarf->elf, i + 1), NULL);

		if (!data)
			return op_fail_memory(err);
		data->d_buf = (void *)dwarf->parts[i].at;
		data->d_size = op_cursor_left(&dwarf->parts[i]);
	}
	dwarf->dwarf = dwarf_begin_elf(dwarf->elf, DWARF_C_READ, NULL);
	return dwarf->dwarf || op_fail(err, OP_ERR_CORRUPT, "%s", dwarf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *dwarf)
{
	dwarf_end(dwarf->dwarf);
	elf_end(dwarf->elf);
	free(dwarf->view);
	*dwarf = (struct dwarf_file){ 0 };
}

const char *dwarf_die_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

uint64_t dwarf_die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}
