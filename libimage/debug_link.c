// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libimage/debug_link.h"

#include <zlib.h>

#include "libimage/elf_headers.h"
#include "libutil/file.h"
#include "libutil/path.h"
#include "libutil/scoped.h"
#include "libutil/text.h"

/* The collector reads links between samples, so a forged size must cost little. */
#define MAX_SECTION_NAMES_BYTES (64 * OP_KIB)

bool debug_link_parse(struct op_cursor section, struct debug_link *ret)
{
	const char *name = op_cursor_string(&section), *base = op_base_name(name);

	op_cursor_bytes(&section, -(strlen(name) + 1) % sizeof(ret->crc));
	ret->crc = op_cursor_u32(&section);
	op_copy_text(ret->name, sizeof(ret->name), base);
	return !section.failed && *base && strlen(base) <= NAME_MAX && strcmp(base, "..") != 0;
}

bool debug_link_read(int fd, struct debug_link *ret)
{
	OP_SCOPED(elf_headers_release) struct elf_headers headers = { 0 };
	OP_SCOPED(op_drop_memory) char *names = NULL;
	struct op_error ignored;
	char bytes[PATH_MAX];
	uint64_t names_bytes;

	if (!elf_headers_read(fd, &headers, &ignored) ||
	    !elf_headers_read_sections(fd, &headers, &ignored) || !headers.n_sections)
		return false;
	names_bytes =
		OP_MIN(headers.sections[headers.names_index].sh_size, MAX_SECTION_NAMES_BYTES);
	names = elf_headers_fetch(fd, &headers, headers.sections[headers.names_index].sh_offset,
				  names_bytes, &ignored);
	for (size_t i = 1; names && i < headers.n_sections; i++) {
		const Elf64_Shdr *section = &headers.sections[i];
		const size_t len = OP_MIN(section->sh_size, sizeof(bytes));

		if (!strcmp(names + OP_MIN(section->sh_name, names_bytes), ".gnu_debuglink"))
			return op_read_at(fd, bytes, len, section->sh_offset) &&
			       debug_link_parse(op_cursor_over(bytes, len), ret);
	}
	return false;
}

bool debug_link_has_crc(int fd, uint32_t expected)
{
	uint8_t block[32 * OP_KIB];
	uLong crc = 0;
	ssize_t len;

	for (off_t at = 0; (len = pread(fd, block, sizeof(block), at)) > 0; at += len)
		crc = crc32_z(crc, block, (size_t)len);
	return !len && crc == expected;
}
