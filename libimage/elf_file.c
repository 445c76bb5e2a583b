// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/elf_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "libimage/decompress.h"
#include "libimage/identity.h"
#include "libutil/clock.h"
#include "libutil/file.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

#define MAX_UNPACKED_FILE_BYTES OP_GIB
/* Where a module's other sections are put, to keep them apart from its text. */
#define MODULE_REST_ADDRESS OP_GIB

static bool fail_damaged(struct op_error *err)
{
	return op_fail(err, OP_ERR_CORRUPT, "the ELF file is damaged or cut short");
}

/* As the kernel does: code in the order of the file, without what is freed after loading. */
static void lay_out_module(struct elf_file *file)
{
	uint64_t text = 0, rest = MODULE_REST_ADDRESS;

	for (size_t i = 1; i < file->n_sections; i++) {
		struct elf_section *section = &file->sections[i];
		const uint64_t align = OP_MAX(section->header.sh_addralign, 1);
		const bool stays =
			elf_section_is_code(section) && !op_after_prefix(section->name, ".init");
		uint64_t *next = stays ? &text : &rest;

		if (section->header.sh_flags & SHF_ALLOC) {
			section->header.sh_addr = OP_ROUND_UP(*next, align);
			*next = section->header.sh_addr + section->header.sh_size;
		}
	}
}

/* OProfile's JIT objects are relocatable in name only: their code has its run-time address. */
static bool is_placed(const struct elf_file *file)
{
	bool has_address = false;

	for (size_t i = 1; i < file->n_sections; i++) {
		if (!strcmp(file->sections[i].name, ".modinfo"))
			return false;
		has_address |=
			elf_section_is_code(&file->sections[i]) && file->sections[i].header.sh_addr;
	}
	return has_address;
}

static bool read_sections(struct elf_file *file, struct op_error *err)
{
	size_t count, names;

	if (elf_getshdrnum(file->elf, &count) || (file->header.e_shoff && !count))
		return fail_damaged(err);
	if (!file->header.e_shoff)
		return true;
	if (elf_getshdrstrndx(file->elf, &names))
		return fail_damaged(err);
	file->sections = calloc(count, sizeof(*file->sections));
	if (!file->sections)
		return op_fail_memory(err);
	file->n_sections = count;
	file->sections[0].name = "";
	for (size_t i = 1; i < count; i++) {
		struct elf_section *section = &file->sections[i];
		GElf_Shdr *header = &section->header;

		section->scn = elf_getscn(file->elf, i);
		if (!gelf_getshdr(section->scn, header))
			return fail_damaged(err);
		section->name = elf_strptr(file->elf, names, header->sh_name);
		if (!section->name || (header->sh_type != SHT_NOBITS &&
				       (header->sh_offset > file->len ||
					header->sh_size > file->len - header->sh_offset)))
			return fail_damaged(err);
	}
	if (file->header.e_type == ET_REL && !is_placed(file))
		lay_out_module(file);
	return true;
}

static bool get_segment(const struct elf_file *file, size_t index, GElf_Phdr *ret)
{
	return index < file->header.e_phnum && gelf_getphdr(file->elf, (int)index, ret);
}

static struct op_cursor segment_bytes(const struct elf_file *file, const GElf_Phdr *segment)
{
	struct op_cursor all = op_cursor_over(file->bytes, file->len);

	op_cursor_bytes(&all, segment->p_offset);
	return op_cursor_slice(&all, segment->p_filesz);
}

static bool take_build_id(struct elf_file *file, struct op_cursor notes)
{
	return image_id_from_notes(notes.at, op_cursor_left(&notes), &file->build_id);
}

static void find_build_id(struct elf_file *file)
{
	GElf_Phdr segment;

	for (size_t i = 1; i < file->n_sections; i++)
		if (file->sections[i].header.sh_type == SHT_NOTE &&
		    take_build_id(file, elf_file_raw(file, &file->sections[i])))
			return;
	for (size_t i = 0; get_segment(file, i, &segment); i++)
		if (segment.p_type == PT_NOTE && take_build_id(file, segment_bytes(file, &segment)))
			return;
}

/* The mapping is writable, and private, because libelf may write to memory that it is given. */
static bool map(struct elf_file *file, struct op_error *err)
{
	void *bytes;

	if (fstat(file->fd, &file->st) < 0)
		return op_fail_os(err, "cannot read it");
	if (!file->st.st_size)
		return op_fail(err, OP_ERR_CORRUPT, "it is empty");
	bytes = mmap(NULL, (size_t)file->st.st_size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_NORESERVE, file->fd, 0);
	if (bytes == MAP_FAILED)
		return op_fail_os(err, "cannot map it");
	if (file->bytes)
		munmap(file->bytes, file->len);
	file->bytes = bytes;
	file->len = (size_t)file->st.st_size;
	return true;
}

/*
 * A file in memory has a descriptor too, because that is what the reader of unwind entries takes.
 */
static bool map_copy(struct elf_file *file, struct op_cursor bytes, struct op_error *err)
{
	OP_SCOPED(op_buffer_release) struct op_buffer unpacked = { 0 };
	const enum compression compression = compression_of(bytes);

	if (compression != COMPRESSION_NONE) {
		if (!decompress(compression, bytes, MAX_UNPACKED_FILE_BYTES, &unpacked, err))
			return false;
		bytes = op_cursor_over(unpacked.bytes, unpacked.len);
	}
	file->fd = memfd_create("image", MFD_CLOEXEC);
	if (file->fd < 0 || !op_write_all(file->fd, bytes.at, op_cursor_left(&bytes)))
		return op_fail_os(err, "cannot hold it in memory");
	return map(file, err);
}

static bool parse(struct elf_file *file, struct op_error *err)
{
	errno = 0;
	file->elf = elf_memory((char *)file->bytes, file->len);
	if (file->len < SELFMAG || memcmp(file->bytes, ELFMAG, SELFMAG) != 0)
		return op_fail(err, OP_ERR_UNSUPPORTED, "it is not an ELF file");
	if (!file->elf && errno == ENOMEM)
		return op_fail_memory(err);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return fail_damaged(err);
	if (!read_sections(file, err))
		return false;
	find_build_id(file);
	return true;
}

static struct elf_file *create(void)
{
	struct elf_file *file = calloc(1, sizeof(*file));

	if (file)
		file->fd = -1;
	return file;
}

bool elf_file_open(const char *path, struct elf_file **ret, struct op_error *err)
{
	OP_SCOPED(elf_file_drop) struct elf_file *file = create();
	struct op_cursor bytes;

	if (!file || !(file->path = strdup(path)))
		return op_fail_memory(err);
	file->fd = op_open_regular(AT_FDCWD, path, O_NOFOLLOW, NULL);
	if (file->fd < 0)
		return errno == EINVAL ? op_fail(err, OP_ERR_INVALID, "it is not a regular file")
				       : op_fail_os(err, "cannot open it");
	if (!map(file, err))
		return false;
	op_drop_fd(&file->fd);
	bytes = op_cursor_over(file->bytes, file->len);
	if ((compression_of(bytes) != COMPRESSION_NONE && !map_copy(file, bytes, err)) ||
	    !parse(file, err))
		return false;
	*ret = op_take(file);
	return true;
}

bool elf_file_open_bytes(struct op_cursor bytes, struct elf_file **ret, struct op_error *err)
{
	OP_SCOPED(elf_file_drop) struct elf_file *file = create();

	if (!file)
		return op_fail_memory(err);
	if (!map_copy(file, bytes, err) || !parse(file, err))
		return false;
	*ret = op_take(file);
	return true;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < file->n_sections; i++)
		op_buffer_release(&file->sections[i].unpacked);
	free(file->sections);
	elf_end(file->elf);
	if (file->bytes)
		munmap(file->bytes, file->len);
	op_drop_fd(&file->fd);
	free(file->path);
	free(file);
}

int elf_file_fd(struct elf_file *file)
{
	struct stat st;

	if (file->fd >= 0)
		return file->fd;
	file->fd = op_open_regular(AT_FDCWD, file->path, O_NOFOLLOW, &st);
	if (file->fd >= 0 && (st.st_dev != file->st.st_dev || st.st_ino != file->st.st_ino))
		op_drop_fd(&file->fd);
	return file->fd;
}

bool elf_file_was_overwritten(const struct elf_file *file)
{
	struct stat st;

	return file->path && !stat(file->path, &st) && st.st_dev == file->st.st_dev &&
	       st.st_ino == file->st.st_ino &&
	       op_timespec_ns(st.st_mtim) != op_timespec_ns(file->st.st_mtim);
}

static bool has_contents(const struct elf_section *section)
{
	return section->header.sh_type != SHT_NOBITS && section->header.sh_size;
}

struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 1; i < file->n_sections; i++) {
		struct elf_section *section = &file->sections[i];

		if (has_contents(section) &&
		    (!strcmp(section->name, name) || (op_after_prefix(section->name, ".zdebug_") &&
						      !strcmp(section->name + 2, name + 1))))
			return section;
	}
	return NULL;
}

struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 1; i < file->n_sections; i++)
		if (file->sections[i].header.sh_type == type && has_contents(&file->sections[i]))
			return &file->sections[i];
	return NULL;
}

struct elf_section *elf_file_section_at(const struct elf_file *file, uint64_t address)
{
	for (size_t i = 1; i < file->n_sections; i++) {
		const GElf_Shdr *header = &file->sections[i].header;

		if ((header->sh_flags & SHF_ALLOC) && has_contents(&file->sections[i]) &&
		    address - header->sh_addr < header->sh_size)
			return &file->sections[i];
	}
	return NULL;
}

struct op_cursor elf_file_raw(const struct elf_file *file, const struct elf_section *section)
{
	if (!section || !has_contents(section))
		return op_cursor_over(NULL, 0);
	return op_cursor_over(file->bytes + section->header.sh_offset, section->header.sh_size);
}

struct op_cursor elf_file_memory(const struct elf_file *file, uint64_t address)
{
	const struct elf_section *section = elf_file_section_at(file, address);
	struct op_cursor bytes = elf_file_raw(file, section);
	GElf_Phdr segment;

	if (section)
		op_cursor_bytes(&bytes, address - section->header.sh_addr);
	/* Where there are sections, they decide: a debug file's segments describe another file. */
	for (size_t i = 0; !file->n_sections && get_segment(file, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
			bytes = segment_bytes(file, &segment);
			op_cursor_bytes(&bytes, address - segment.p_vaddr);
		}
	}
	return bytes;
}

struct op_cursor elf_file_segment(const struct elf_file *file, uint32_t type)
{
	GElf_Phdr segment;

	for (size_t i = 0; get_segment(file, i, &segment); i++)
		if (segment.p_type == type)
			return segment_bytes(file, &segment);
	return op_cursor_over(NULL, 0);
}

void elf_file_describe(const struct elf_file *file, struct op_binary *binary)
{
	GElf_Phdr segment;

	binary->machine = file->header.e_machine;
	binary->word_bytes = (uint8_t)elf_file_word_bytes(file);
	binary->n_loads = 0;
	for (size_t i = 0; binary->n_loads < OP_MAX_LOADS && get_segment(file, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			binary->loads[binary->n_loads++] =
				(struct op_load){ segment.p_offset, segment.p_vaddr,
						  segment.p_filesz };
}
