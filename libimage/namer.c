// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/namer.h"

#include <inttypes.h>
#include <stdio.h>

#include "libimage/machine.h"

/* An exported function of the vDSO that is no longer than this only passes the call on. */
#define MAX_WRAPPER_BYTES 48

void namer_release(struct namer *namer)
{
	for (size_t i = 0; i < NAMER_TABLES; i++)
		symtab_close(&namer->tables[i]);
	elf_file_close(namer->mini);
	plt_release(&namer->plt);
	unwind_table_destroy(namer->unwind);
	op_map_release(&namer->made);
	op_arena_release(&namer->arena);
}

static void warn(const struct namer *namer, const struct op_error *err)
{
	op_warn(namer->sources->notices, "cannot read the names in %s: %s", namer->sources->path,
		err->text);
}

static struct elf_file *open_mini(struct namer *namer)
{
	const struct elf_file *file = sources_find_nearby(namer->sources, NEED_LINKAGE);
	const struct elf_section *section = file ? elf_file_section(file, ".gnu_debugdata") : NULL;
	struct op_error err;

	if (section && !elf_file_open_bytes(elf_file_raw(file, section), &namer->mini, &err)) {
		op_error_prefix(&err, "MiniDebugInfo");
		warn(namer, &err);
	}
	return namer->mini;
}

static const struct elf_file *file_of(struct namer *namer, enum namer_table which)
{
	const struct elf_file *first = sources_find(namer->sources, NEED_ANYTHING), *full;

	switch (which) {
	case NAMER_OWN:
		return first;
	case NAMER_DYNAMIC:
		return sources_find_nearby(namer->sources, NEED_LINKAGE);
	case NAMER_SEPARATE:
		full = sources_find(namer->sources, NEED_FULL_SYMBOLS);
		return full == first ? NULL : full;
	default:
		return open_mini(namer);
	}
}

static const struct symtab *table_of(struct namer *namer, enum namer_table which)
{
	const struct elf_file *file = namer->opened[which] ? NULL : file_of(namer, which);
	struct op_error err;

	namer->opened[which] = true;
	/*
	 * "__vdso_time" says where the time went; the weak "time" looks like libc calling itself.
	 */
	if (file && !symtab_open(&namer->tables[which], file,
				 which == NAMER_DYNAMIC ? SHT_DYNSYM : SHT_SYMTAB,
				 namer->sources->kind == IMAGE_VDSO, &err))
		warn(namer, &err);
	return &namer->tables[which];
}

/* The length of @name without a version such as "@@GLIBC_2.14". Go's names may hold "@" too. */
static size_t unversioned_len(const char *name)
{
	const char *at = strchrnul(name, '@');

	return at == name || strpbrk(at, "/([") ? strlen(name) : (size_t)(at - name);
}

/* The name, made once for each @address, without its version and with @suffix; or NULL. */
static const char *make_name(struct namer *namer, uint64_t address, const char *name,
			     const char *suffix)
{
	const size_t len = unversioned_len(name);
	struct op_map_probe probe = op_map_probe(&namer->made, address);
	const char *made;

	if (!name[len] && !*suffix)
		return name;
	while ((made = op_map_next_pointer(&probe)))
		if (!strncmp(made, name, len) && !strcmp(made + len, suffix))
			return made;
	made = op_arena_printf(&namer->arena, "%.*s%s", (int)len, name, suffix);
	return made && op_map_add(&namer->made, address, (uintptr_t)made) ? made : NULL;
}

static bool found(struct namer *namer, struct symtab_match match, const char *suffix,
		  struct image_symbol *ret)
{
	*ret = (struct image_symbol){
		.name = match.name ? make_name(namer, match.start, match.name, suffix) : NULL,
		.address = match.start,
		.size = match.end - match.start,
	};
	return true;
}

static bool find_sized(struct namer *namer, uint64_t address, struct symtab_match *ret)
{
	for (size_t i = 0; i < NAMER_TABLES; i++)
		if (symtab_find(table_of(namer, i), address, ret))
			return true;
	return false;
}

static bool find_stub(struct namer *namer, uint64_t address, struct image_symbol *ret)
{
	struct plt_stub stub;
	char unknown[32];

	if (!namer->plt.file)
		namer->plt.file = sources_find_nearby(namer->sources, NEED_LINKAGE);
	if (!namer->plt.file || !plt_find(&namer->plt, address, &stub))
		return false;
	for (size_t i = 0; i < NAMER_TABLES && stub.resolver && !stub.name; i++)
		stub.name = symtab_find_ifunc(table_of(namer, i), stub.resolver);
	if (stub.resolver && !stub.name) {
		/* As objdump writes it. */
		snprintf(unknown, sizeof(unknown), "*ABS*+0x%" PRIx64, stub.resolver);
		stub.name = unknown;
	}
	return found(namer, (struct symtab_match){ stub.name, stub.start, stub.end }, "@plt", ret);
}

static void open_unwind_entries(struct namer *namer)
{
	struct elf_file *file = sources_find(namer->sources, NEED_LINKAGE);
	struct op_binary binary = { 0 };
	struct op_error err;

	namer->unwind_opened = true;
	/* A module's entries would need relocating. */
	if (!file || file->header.e_type == ET_REL || elf_file_fd(file) < 0)
		return;
	elf_file_describe(file, &binary);
	binary.file_bytes = file->len;
	if (!unwind_table_create(elf_file_fd(file), &binary, &namer->unwind, &err))
		warn(namer, &err);
	else
		unwind_table_use_inflater(namer->unwind, &unwind_standard_inflater);
}

static bool find_unwind_entry(struct namer *namer, uint64_t address, struct symtab_match *ret)
{
	uint64_t start, size;

	if (!namer->unwind_opened)
		open_unwind_entries(namer);
	if (!namer->unwind || !unwind_table_function(namer->unwind, address, &start, &size))
		return false;
	*ret = (struct symtab_match){ .start = start, .end = start + size };
	return true;
}

/*
 * A symbol without a size names what follows it only as far as can be shown: to the end of its
 * unwind entry or, where it has none and the table would list a static neighbour, to the next
 * symbol.
 */
static bool find_label(struct namer *namer, uint64_t address, const struct symtab_match *entry,
		       struct symtab_match *ret)
{
	for (size_t i = 0; i < NAMER_TABLES; i++) {
		const struct symtab *table = table_of(namer, i);
		struct symtab_match other;

		if (!symtab_find_label(table, address, ret))
			continue;
		if (entry && ret->start >= entry->start) {
			ret->end = OP_MIN(ret->end, entry->end);
			return true;
		}
		if (!entry && table->has_locals && !find_unwind_entry(namer, ret->start, &other))
			return true;
	}
	return false;
}

static bool branches_to(const struct elf_file *file, const struct span *function, uint64_t target)
{
	const struct machine *machine = machine_by_number(file->header.e_machine);
	uint64_t reached;

	for (uint64_t at = function->start; machine && at < function->end;
	     at += machine->instruction_align)
		if (machine->decode_branch(elf_file_memory(file, at), at, &reached) &&
		    reached == target)
			return true;
	return false;
}

/* The vDSO is stripped, and what it exports often only jumps to the function that does the work. */
static const char *name_of_wrapper(struct namer *namer, uint64_t body)
{
	const struct symtab *table = table_of(namer, NAMER_DYNAMIC);
	struct symtab_match wrapper = { 0 };

	for (size_t i = 0; i < table->sized.count; i++) {
		const struct span *span = &table->sized.items[i];

		if (span->end - span->start > MAX_WRAPPER_BYTES ||
		    !branches_to(table->symbols.file, span, body))
			continue;
		if (wrapper.name && wrapper.start != span->start)
			return NULL;
		symtab_find(table, span->start, &wrapper);
	}
	return wrapper.name;
}

/* Go's runtime has its own table of names, which stripping leaves. */
static const char *name_from_go(struct namer *namer, uint64_t address)
{
	const struct elf_file *file = sources_find(namer->sources, NEED_LINKAGE);
	const uint64_t offset = unwind_table_name_offset(namer->unwind, address);
	struct op_cursor in = op_cursor_over(file->bytes, file->len);
	const char *name;

	op_cursor_bytes(&in, offset);
	name = op_cursor_string(&in);
	return offset && *name ? name : NULL;
}

bool namer_find(struct namer *namer, uint64_t address, struct image_symbol *ret)
{
	struct symtab_match match, entry;
	bool has_entry;

	if (find_stub(namer, address, ret))
		return true;
	if (find_sized(namer, address, &match))
		return found(namer, match, "", ret);
	has_entry = find_unwind_entry(namer, address, &entry);
	if (find_label(namer, address, has_entry ? &entry : NULL, &match))
		return found(namer, match, "", ret);
	if (!has_entry)
		return false;
	/* An entry may go on past its symbol. The rest must not be taken for that symbol. */
	if (find_sized(namer, entry.start, &match))
		entry.start = OP_MIN(match.end, address);
	else if (namer->sources->kind == IMAGE_VDSO)
		entry.name = name_of_wrapper(namer, entry.start);
	else
		entry.name = name_from_go(namer, address);
	return found(namer, entry, "", ret);
}
