// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/identity.h"

#include "libimage/elf_headers.h"
#include "libimage/xxh64.h"
#include "libutil/buffer.h"
#include "libutil/cursor.h"
#include "libutil/file.h"
#include "libutil/scoped.h"

/* Longer runs of notes hold probes or annotations; linkers put the build ID near the start. */
#define MAX_NOTE_BYTES (4 * OP_KIB)

static bool is_all_zeros(const uint8_t *bytes, size_t len)
{
	while (len && !bytes[len - 1])
		len--;
	return !len;
}

static bool find_build_id(const void *notes, size_t len, size_t align, struct op_id *ret)
{
	struct op_cursor in = op_cursor_over(notes, len);

	while (op_cursor_left(&in)) {
		const uint64_t name_len = op_cursor_u32(&in), id_len = op_cursor_u32(&in);
		const uint32_t type = op_cursor_u32(&in);
		const uint64_t head = sizeof(Elf64_Nhdr);
		const char *name = op_cursor_bytes(&in, OP_ROUND_UP(head + name_len, align) - head);
		const uint8_t *id = op_cursor_bytes(&in, id_len);

		if (in.failed)
			return false;
		/* Zeros are a place that was left for an ID, and tell no two builds apart. */
		if (type == NT_GNU_BUILD_ID && name_len == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(name, ELF_NOTE_GNU, name_len) && id_len <= OP_ID_MAX_BYTES &&
		    !is_all_zeros(id, id_len)) {
			*ret = (struct op_id){ .kind = OP_ID_BUILD, .len = (uint8_t)id_len };
			memcpy(ret->bytes, id, id_len);
			return true;
		}
		op_cursor_bytes(&in, -id_len % align);
	}
	return false;
}

bool image_id_from_notes(const void *notes, size_t len, struct op_id *ret)
{
	/* Some linkers mix notes of both alignments, so what a header says does not help. */
	return find_build_id(notes, len, 4, ret) || find_build_id(notes, len, 8, ret);
}

static bool read_build_id(int fd, uint64_t offset, uint64_t len, struct op_id *ret)
{
	uint8_t notes[MAX_NOTE_BYTES];

	len = OP_MIN(len, sizeof(notes));
	return op_read_at(fd, notes, len, offset) && image_id_from_notes(notes, len, ret);
}

static bool find_in_file(int fd, struct elf_headers *headers, struct op_id *ret)
{
	struct op_error ignored;

	for (size_t i = 0; i < headers->n_segments; i++) {
		const Elf64_Phdr *segment = &headers->segments[i];

		if (segment->p_type == PT_NOTE &&
		    read_build_id(fd, segment->p_offset, segment->p_filesz, ret))
			return true;
	}
	/* Modules have no segments, and Go's linker leaves the note out of them. */
	if (!elf_headers_read_sections(fd, headers, &ignored))
		return false;
	for (size_t i = 0; i < headers->n_sections; i++) {
		const Elf64_Shdr *section = &headers->sections[i];

		if (section->sh_type == SHT_NOTE &&
		    read_build_id(fd, section->sh_offset, section->sh_size, ret))
			return true;
	}
	return false;
}

static bool hash_contents(int fd, uint64_t file_bytes, struct op_id *ret, struct op_error *err)
{
	struct op_buffer out = op_buffer_over(ret->bytes, sizeof(ret->bytes));
	uint64_t hash;

	if (!xxh64_file(fd, file_bytes, &hash))
		return op_fail_os(err, "cannot read the file");
	/* Big-endian, so that the hex form reads as xxhsum prints it. */
	op_buffer_add(&out, &(uint64_t){ htobe64(hash) }, sizeof(hash));
	op_buffer_add(&out, &(uint64_t){ htobe64(file_bytes) }, sizeof(file_bytes));
	ret->kind = OP_ID_HASH;
	ret->len = (uint8_t)out.len;
	return true;
}

static void add_loads(const struct elf_headers *headers, bool executable, struct op_binary *binary)
{
	for (size_t i = 0; i < headers->n_segments && binary->n_loads < OP_MAX_LOADS; i++) {
		const Elf64_Phdr *segment = &headers->segments[i];

		if (segment->p_type == PT_LOAD && segment->p_filesz &&
		    !!(segment->p_flags & PF_X) == executable)
			binary->loads[binary->n_loads++] = (struct op_load){
				.offset = segment->p_offset,
				.address = segment->p_vaddr,
				.bytes = segment->p_filesz,
			};
	}
}

bool image_identify(int fd, struct op_binary *ret, struct op_error *err)
{
	return image_identify_within(fd, UINT64_MAX, ret, err);
}

bool image_identify_within(int fd, uint64_t max_hashed_bytes, struct op_binary *ret,
			   struct op_error *err)
{
	OP_SCOPED(elf_headers_release) struct elf_headers headers = { 0 };

	if (!elf_headers_read(fd, &headers, err))
		return false;
	*ret = (struct op_binary){
		.file_bytes = headers.file_bytes,
		.mtime_ns = headers.mtime_ns,
		.machine = headers.file.e_machine,
		.word_bytes = (uint8_t)elf_headers_word_bytes(&headers),
	};
	add_loads(&headers, true, ret);
	add_loads(&headers, false, ret);
	if (find_in_file(fd, &headers, &ret->id))
		return true;
	if (headers.file_bytes > max_hashed_bytes)
		return op_fail(
			err, OP_ERR_LIMIT,
			"it has no build ID, and is too large to hash; link it with --build-id");
	return hash_contents(fd, headers.file_bytes, &ret->id, err);
}
