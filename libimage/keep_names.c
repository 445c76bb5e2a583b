// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A .names file is the binary's ELF file without segments, in which the sections that do not help
 * to name functions have become SHT_NOBITS. The rest are copied, not parsed, which is quickest.
 */
#include <string.h>

#include "libimage/elf_headers.h"
#include "libimage/keep.h"
#include "libimage/machine.h"
#include "libimage/paged_file.h"
#include "libutil/cursor.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define SECTION_ALIGN 8
#define COPY_BYTES (64 * OP_KIB)
/* Past these, picking out the imports would cost more than copying the tables. */
/* A sparse file can claim sections of any size. */
#define MAX_NAMES_BYTES OP_GIB
#define MAX_SECTION_NAMES_BYTES (64 * OP_MIB)
#define MAX_IMPORTS 4096
#define MAX_IMPORT_NAME_BYTES OP_KIB
/* More than "strip --discard-all" leaves. */
#define MANY_LOCALS 1000

struct names {
	struct paged_file from;
	struct elf_headers headers;
	struct op_buffer
		*rewritten; /* For each section, what replaces its contents if not empty. */
	Elf64_Shdr *unwind_entries;
};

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

static Elf64_Shdr *section_of_type(const struct elf_headers *headers, uint32_t type)
{
	for (size_t i = 1; i < headers->n_sections; i++)
		if (headers->sections[i].sh_type == type)
			return &headers->sections[i];
	return NULL;
}

static const char *name_of(const Elf64_Shdr *section, const char *strings, size_t len)
{
	return strings + OP_MIN(section->sh_name, len);
}

/* The name of the section that has Go's table, if there are no symbols; else NULL. */
static const char *find_go_table(const struct elf_headers *headers, const char *strings, size_t len)
{
	const char *found = NULL;

	if (section_of_type(headers, SHT_SYMTAB))
		return NULL;
	for (size_t i = 1; i < headers->n_sections; i++) {
		const char *name = name_of(&headers->sections[i], strings, len);

		if (op_ends_with(name, ".gopclntab"))
			return name;
		if (!strcmp(name, ".go.buildinfo"))
			found = ".data.rel.ro";
	}
	return found;
}

static bool choose_sections(struct names *names, struct op_error *err)
{
	const struct elf_headers *headers = &names->headers;
	const Elf64_Shdr *table = &headers->sections[headers->names_index];
	const uint64_t table_bytes = OP_MIN(table->sh_size, MAX_SECTION_NAMES_BYTES);
	OP_SCOPED(op_drop_memory)
	char *strings =
		elf_headers_fetch(names->from.fd, headers, table->sh_offset, table_bytes, err);
	const char *go_table;
	uint64_t total = 0;

	if (!strings)
		return false;
	go_table = find_go_table(headers, strings, table_bytes);
	for (size_t i = 1; i < headers->n_sections; i++) {
		Elf64_Shdr *section = &headers->sections[i];
		const char *name = name_of(section, strings, table_bytes);
		bool is_for_go = go_table && section->sh_type != SHT_NOBITS &&
				 (!strcmp(name, go_table) || !strcmp(name, ".go.module"));

		if (!is_for_go && !helps_naming(section, name, elf_headers_word_bytes(headers))) {
			section->sh_type = SHT_NOBITS;
			section->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
			continue;
		}
		if (!strcmp(name, ".eh_frame"))
			names->unwind_entries = section;
		/* Sections that overlap could otherwise make a small file fill the disk. */
		total += section->sh_size;
		if (!elf_headers_in_file(headers, section->sh_offset, section->sh_size) ||
		    total > headers->file_bytes)
			return op_fail(err, OP_ERR_CORRUPT, "the ELF sections do not fit the file");
	}
	return total <= MAX_NAMES_BYTES ||
	       op_fail(err, OP_ERR_UNSUPPORTED, "its symbols are larger than the limit of 1 GB");
}

/* Adds a copy of the dynamic symbol @index, with its name, to the new tables. */
static bool copy_import(struct names *names, const Elf64_Shdr *dynamic, uint64_t index)
{
	const struct elf_headers *headers = &names->headers;
	const Elf64_Shdr *strings = &headers->sections[dynamic->sh_link];
	struct op_buffer *new_strings = &names->rewritten[dynamic->sh_link];
	char name[MAX_IMPORT_NAME_BYTES];
	Elf64_Sym symbol;
	size_t len;

	if (index >= dynamic->sh_size / sizeof(symbol) ||
	    !paged_file_read(&names->from, dynamic->sh_offset + index * sizeof(symbol), &symbol,
			     sizeof(symbol)) ||
	    le32toh(symbol.st_name) >= strings->sh_size)
		return false;
	len = OP_MIN(sizeof(name), strings->sh_size - le32toh(symbol.st_name));
	if (!paged_file_read(&names->from, strings->sh_offset + le32toh(symbol.st_name), name,
			     len) ||
	    !memchr(name, 0, len))
		return false;
	symbol.st_name = htole32((uint32_t)new_strings->len);
	op_buffer_add(new_strings, name, strlen(name) + 1);
	op_buffer_add(&names->rewritten[dynamic - headers->sections], &symbol, sizeof(symbol));
	return true;
}

static bool rewrite_relocations(struct names *names, const struct machine *machine,
				const Elf64_Shdr *dynamic, size_t index)
{
	const Elf64_Shdr *section = &names->headers.sections[index];
	const struct op_buffer *symbols = &names->rewritten[dynamic - names->headers.sections];
	struct op_buffer *out = &names->rewritten[index];
	struct op_error ignored;
	OP_SCOPED(op_drop_memory)
	void *bytes = elf_headers_fetch(names->from.fd, &names->headers, section->sh_offset,
					section->sh_size, &ignored);
	struct op_cursor in = op_cursor_over(bytes, bytes ? section->sh_size : 0);

	while (op_cursor_left(&in) >= sizeof(Elf64_Rela)) {
		const uint64_t slot = op_cursor_u64(&in);
		const uint32_t type = op_cursor_u32(&in), symbol = op_cursor_u32(&in);
		const uint64_t addend = op_cursor_u64(&in),
			       number = symbols->len / sizeof(Elf64_Sym);

		if (!machine_fills_slot(machine, type))
			continue;
		if (number > MAX_IMPORTS || (symbol && !copy_import(names, dynamic, symbol)))
			return false;
		op_buffer_add_uint(out, slot, 8);
		op_buffer_add_uint(out, ELF64_R_INFO(symbol ? number : 0, type), 8);
		op_buffer_add_uint(out, addend, 8);
	}
	return bytes && !out->failed;
}

/* Leaves only the relocations that PLT stubs jump through, and the symbols that those name. */
static bool rewrite_linkage(struct names *names, const Elf64_Shdr *dynamic)
{
	const struct elf_headers *headers = &names->headers;
	const struct machine *machine = machine_by_number(headers->file.e_machine);
	const size_t symbols = (size_t)(dynamic - headers->sections), strings = dynamic->sh_link;

	if (!machine || elf_headers_word_bytes(headers) != 8 || strings >= headers->n_sections ||
	    headers->sections[strings].sh_type != SHT_STRTAB)
		return false;
	op_buffer_add(&names->rewritten[symbols], &(Elf64_Sym){ 0 }, sizeof(Elf64_Sym));
	op_buffer_add(&names->rewritten[strings], "", 1);
	for (size_t i = 1; i < headers->n_sections; i++)
		if (headers->sections[i].sh_type == SHT_RELA &&
		    !rewrite_relocations(names, machine, dynamic, i))
			return false;
	return !names->rewritten[symbols].failed && !names->rewritten[strings].failed;
}

static void forget_rewritten(struct names *names)
{
	for (size_t i = 0; names->rewritten && i < names->headers.n_sections; i++)
		op_buffer_release(&names->rewritten[i]);
}

/*
 * A symbol table that has the static functions makes exported symbols and unwind entries needless
 * for naming. In a large program they are half of what would be written.
 */
static void leave_out_needless(struct names *names)
{
	const struct elf_headers *headers = &names->headers;
	const Elf64_Shdr *full = section_of_type(headers, SHT_SYMTAB);
	const Elf64_Shdr *dynamic = section_of_type(headers, SHT_DYNSYM);

	if (!full || !dynamic || full->sh_size < dynamic->sh_size || full->sh_info < MANY_LOCALS)
		return;
	if (names->unwind_entries)
		names->unwind_entries->sh_type = SHT_NOBITS;
	if (!rewrite_linkage(names, dynamic)) {
		forget_rewritten(names);
		return;
	}
	for (size_t i = 1; i < headers->n_sections; i++) {
		Elf64_Shdr *section = &headers->sections[i];

		if (section->sh_type == SHT_GNU_versym)
			section->sh_type = SHT_NOBITS;
		else if (section->sh_type == SHT_RELA || names->rewritten[i].len)
			section->sh_size = names->rewritten[i].len;
	}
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

static bool write_names(const struct names *names, int to, struct op_error *err)
{
	const struct elf_headers *headers = &names->headers;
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
		const struct op_buffer *rewritten = &names->rewritten[i];
		const uint64_t len = stored_bytes(headers, i);

		if (!(rewritten->len ? op_write_all(to, rewritten->bytes, len)
				     : copy_range(names->from.fd, headers->sections[i].sh_offset,
						  len, to)) ||
		    !op_write_all(to, zeros, -len % SECTION_ALIGN))
			return op_fail_os(err, "cannot copy the symbols");
	}
	return true;
}

static void names_release(struct names *names)
{
	forget_rewritten(names);
	free(names->rewritten);
	paged_file_release(&names->from);
	elf_headers_release(&names->headers);
}

bool image_keep_names(int from, int to, struct op_error *err)
{
	OP_SCOPED(names_release) struct names names = { .from.fd = from };

	if (!elf_headers_read(from, &names.headers, err) ||
	    !elf_headers_read_sections(from, &names.headers, err))
		return false;
	if (!names.headers.n_sections)
		return op_fail(err, OP_ERR_UNSUPPORTED, "the ELF file has no section headers");
	names.rewritten = calloc(names.headers.n_sections, sizeof(*names.rewritten));
	if (!names.rewritten)
		return op_fail_memory(err);
	if (!choose_sections(&names, err))
		return false;
	leave_out_needless(&names);
	return write_names(&names, to, err);
}
