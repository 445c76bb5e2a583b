// SPDX-License-Identifier: GPL-2.0-or-later
#include "jit/object.h"

#include <elf.h>

#include "jit/lines.h"
#include "libutil/array.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

#define MAX_GAP_BYTES 4096
#define MAX_CODE_SECTIONS 4096
#define MAX_OTHER_SECTIONS 16
#define BATCH_BYTES OP_MIB
#define FIRST_OFFSET (JIT_OBJECT_STAMP_OFFSET + 8)

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

struct object {
	struct jit_timeline *timeline;
	Elf64_Shdr sections[MAX_CODE_SECTIONS + MAX_OTHER_SECTIONS];
	size_t n_sections;
	struct op_buffer section_names;
	struct jit_dwarf dwarf;

	int fd;
	uint64_t end; /* Of what has been given a place in the file. */
	struct op_buffer batch;
	uint64_t batch_offset;
	int error;
};

static void drop_object(struct object **object)
{
	if (!*object)
		return;
	op_buffer_release(&(*object)->section_names);
	op_buffer_release(&(*object)->batch);
	jit_dwarf_release(&(*object)->dwarf);
	free(*object);
}

static void write_now(struct object *object, uint64_t offset, const void *bytes, size_t len)
{
	if (!object->error && len &&
	    (lseek(object->fd, (off_t)offset, SEEK_SET) < 0 ||
	     !op_write_all(object->fd, bytes, len)))
		object->error = errno;
}

static void flush(struct object *object)
{
	write_now(object, object->batch_offset, object->batch.bytes, object->batch.len);
	object->batch.len = 0;
}

/* Small pieces that adjoin are written together. */
static void put(struct object *object, uint64_t offset, const void *bytes, size_t len)
{
	if (offset != object->batch_offset + object->batch.len ||
	    object->batch.len + len > BATCH_BYTES) {
		flush(object);
		object->batch_offset = offset;
	}
	if (len > BATCH_BYTES)
		write_now(object, offset, bytes, len);
	else
		op_buffer_add(&object->batch, bytes, len);
}

static uint32_t add_section_name(struct object *object, const char *name)
{
	size_t offset = object->section_names.len;

	op_buffer_add(&object->section_names, name, strlen(name) + 1);
	return offset;
}

static Elf64_Shdr *add_section(struct object *object, const char *name, uint32_t type)
{
	Elf64_Shdr *section = &object->sections[object->n_sections++];

	*section = (Elf64_Shdr){ .sh_name = add_section_name(object, name),
				 .sh_type = type,
				 .sh_addralign = type != SHT_NULL };
	return section;
}

static void give_room(struct object *object, Elf64_Shdr *section)
{
	section->sh_offset = object->end = OP_ROUND_UP(object->end, 8);
	object->end += section->sh_type == SHT_NOBITS ? 0 : section->sh_size;
}

static Elf64_Shdr *add_table(struct object *object, const char *name, uint32_t type,
			     const void *bytes, size_t len)
{
	Elf64_Shdr *section = add_section(object, name, type);

	section->sh_size = len;
	give_room(object, section);
	if (bytes)
		put(object, section->sh_offset, bytes, len);
	return section;
}

static uint64_t end_address(const Elf64_Shdr *section)
{
	return section->sh_addr + section->sh_size;
}

/*
 * Puts @code at @address, above all that has been placed. False if that takes a section too many.
 */
static bool place(struct object *object, struct jit_code *code, uint64_t address,
		  size_t max_sections)
{
	Elf64_Shdr *section = &object->sections[object->n_sections - 1];
	uint32_t type = code->code_offset ? SHT_PROGBITS : SHT_NOBITS;

	if (section->sh_type != type ||
	    (code->code_offset && address - end_address(section) >= MAX_GAP_BYTES)) {
		if (object->n_sections >= max_sections)
			return false;
		section = add_section(object, code->code_offset ? ".text" : ".text.absent", type);
		section->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
		section->sh_addr = address;
	}
	section->sh_size = address + code->size - section->sh_addr;
	code->address = address;
	code->section = object->n_sections - 1;
	return true;
}

struct candidate {
	uint64_t address;
	struct jit_code *code;
};

/* Of those that start at one address, the last keeps it. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return OP_COMPARE(a->address, b->address) ?: OP_COMPARE(b->code, a->code);
}

static bool place_all(struct object *object)
{
	struct jit_timeline *timeline = object->timeline;
	struct jit_code *codes = timeline->codes;
	OP_SCOPED(op_drop_memory)
	struct candidate *sorted = calloc(timeline->n_codes + 1, sizeof(*sorted));
	uint64_t top = 0;

	if (!sorted)
		return false;
	for (size_t i = 0; i < timeline->n_codes; i++)
		sorted[i] = (struct candidate){ codes[i].address, &codes[i] };
	op_sort(sorted, timeline->n_codes, sizeof(*sorted), compare_candidates);
	for (size_t i = 0; i < timeline->n_codes; i++)
		if (sorted[i].address >= top &&
		    place(object, sorted[i].code, sorted[i].address, MAX_CODE_SECTIONS))
			top = sorted[i].address + sorted[i].code->size;
	top = OP_ROUND_UP(top + MAX_GAP_BYTES, OP_MIB);
	for (int has_bytes = 1; has_bytes >= 0; has_bytes--) {
		for (size_t i = 0; i < timeline->n_codes; i++) {
			if (codes[i].section || !!codes[i].code_offset != has_bytes)
				continue;
			place(object, &codes[i], top, SIZE_MAX);
			top += codes[i].size;
		}
	}
	return true;
}

static int compare_spans(const void *left, const void *right)
{
	const struct jit_span *a = left, *b = right;

	return OP_COMPARE(a->born_ns, b->born_ns) ?: OP_COMPARE(a->order, b->order);
}

static void add_spans(struct object *object)
{
	struct jit_timeline *timeline = object->timeline;
	struct jit_span *spans = timeline->spans;
	bool is_sorted = true;

	for (size_t i = 0; i < timeline->n_spans; i++) {
		spans[i].placed = timeline->codes[spans[i].placed].address;
		is_sorted = is_sorted && (!i || spans[i - 1].born_ns <= spans[i].born_ns);
	}
	if (!is_sorted)
		op_sort(spans, timeline->n_spans, sizeof(*spans), compare_spans);
	add_table(object, JIT_SPANS_SECTION, SHT_PROGBITS, spans,
		  timeline->n_spans * sizeof(*spans))
		->sh_entsize = sizeof(*spans);
}

static void add_symbols(struct object *object)
{
	const struct jit_timeline *timeline = object->timeline;
	Elf64_Shdr *table = add_table(object, ".symtab", SHT_SYMTAB, NULL,
				      (timeline->n_codes + 1) * sizeof(Elf64_Sym));

	table->sh_link = object->n_sections;
	table->sh_info = 1;
	table->sh_entsize = sizeof(Elf64_Sym);
	table->sh_addralign = 8;
	for (size_t i = 0; i < timeline->n_codes; i++) {
		const struct jit_code *code = &timeline->codes[i];
		Elf64_Sym symbol = { .st_name = code->name,
				     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				     .st_shndx = code->section,
				     .st_value = code->address,
				     .st_size = code->size };

		put(object, table->sh_offset + (i + 1) * sizeof(symbol), &symbol, sizeof(symbol));
	}
	add_table(object, ".strtab", SHT_STRTAB, timeline->texts.bytes, timeline->texts.len);
}

static void add_build_id(struct object *object, const struct op_id *id)
{
	struct {
		Elf64_Nhdr header;
		char owner[4];
		uint8_t id[OP_ID_MAX_BYTES];
	} note = { { sizeof(note.owner), id->len, NT_GNU_BUILD_ID }, ELF_NOTE_GNU, { 0 } };

	memcpy(note.id, id->bytes, id->len);
	add_table(object, ".note.gnu.build-id", SHT_NOTE, &note,
		  sizeof(note) - sizeof(note.id) + OP_ROUND_UP(id->len, 4U))
		->sh_addralign = 4;
}

static void add_dwarf(struct object *object)
{
	const struct jit_dwarf *dwarf = &object->dwarf;

	add_table(object, ".debug_abbrev", SHT_PROGBITS, dwarf->abbrev.bytes, dwarf->abbrev.len);
	add_table(object, ".debug_info", SHT_PROGBITS, dwarf->info.bytes, dwarf->info.len);
	add_table(object, ".debug_line", SHT_PROGBITS, dwarf->line.bytes, dwarf->line.len);
}

/* Near enough: the headers are not counted. */
static uint64_t table_bytes(const struct object *object)
{
	const struct jit_timeline *timeline = object->timeline;

	return timeline->n_spans * sizeof(struct jit_span) + timeline->n_codes * sizeof(Elf64_Sym) +
	       timeline->texts.len + object->dwarf.info.len + object->dwarf.line.len;
}

static bool add_code(struct object *object, const struct jit_object_options *options,
		     struct op_error *err)
{
	const struct jit_timeline *timeline = object->timeline;
	uint64_t code_bytes = 0;
	bool fits;

	if (table_bytes(object) > options->max_bytes)
		return op_fail(err, OP_ERR_LIMIT,
			       "the kept files have reached their limit; raise --keep-limit");
	for (size_t i = 1; i < object->n_sections; i++)
		if (object->sections[i].sh_type == SHT_PROGBITS)
			code_bytes += object->sections[i].sh_size;
	fits = code_bytes <= options->max_bytes - table_bytes(object);
	if (!fits)
		op_warn(options->notices,
			"only names and lines are kept, and no instructions; raise --keep-limit");
	for (size_t i = 1; i < object->n_sections; i++) {
		if (!fits)
			object->sections[i].sh_type = SHT_NOBITS;
		give_room(object, &object->sections[i]);
	}
	/* A .text without contents is how a file says that it has none of its code. */
	if (!code_bytes && object->n_sections > 1)
		object->sections[1].sh_name = add_section_name(object, ".text");
	for (size_t i = 0; fits && i < timeline->n_codes; i++) {
		const struct jit_code *code = &timeline->codes[i];
		const Elf64_Shdr *section = &object->sections[code->section];
		const uint8_t *bytes;

		if (!code->code_offset)
			continue;
		bytes = jit_dump_peek(code->dump, code->code_offset, code->size);
		if (!bytes)
			return op_fail(err, OP_ERR_CORRUPT, "the dump shrank while it was read");
		put(object, section->sh_offset + (code->address - section->sh_addr), bytes,
		    code->size);
	}
	return true;
}

static void add_headers(struct object *object)
{
	Elf64_Shdr *names = add_section(object, ".shstrtab", SHT_STRTAB);
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = object->timeline->machine ?: OWN_MACHINE,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(*names),
		.e_shnum = object->n_sections,
		.e_shstrndx = object->n_sections - 1,
	};

	names->sh_size = object->section_names.len;
	give_room(object, names);
	put(object, names->sh_offset, object->section_names.bytes, names->sh_size);
	header.e_shoff = OP_ROUND_UP(object->end, 8);
	put(object, header.e_shoff, object->sections, object->n_sections * sizeof(*names));
	flush(object);
	if (object->batch.failed || object->section_names.failed)
		object->error = ENOMEM;
	write_now(object, 0, &header, sizeof(header));
}

bool jit_object_write(struct jit_timeline *timeline, const struct jit_object_options *options,
		      int fd, struct op_error *err)
{
	OP_SCOPED(drop_object) struct object *object = calloc(1, sizeof(*object));

	if (!object)
		return op_fail_memory(err);
	object->timeline = timeline;
	object->fd = fd;
	object->end = FIRST_OFFSET;
	add_section(object, "", SHT_NULL);
	if (!place_all(object) || !jit_dwarf_build(&object->dwarf, timeline))
		return op_fail_memory(err);
	if (!add_code(object, options, err))
		return false;
	if (options->id.len)
		add_build_id(object, &options->id);
	add_spans(object);
	add_symbols(object);
	if (object->dwarf.info.len)
		add_dwarf(object);
	add_headers(object);
	errno = object->error;
	return !errno || op_fail_os(err, "cannot write the object");
}
