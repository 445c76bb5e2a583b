// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/code.h"

#include <string.h>

#include "libimage/elf_headers.h"
#include "libutil/path.h"
#include "libutil/scoped.h"

struct code *code_create(enum odb_image_kind kind, const char *path, const char *symbol)
{
	size_t path_bytes = strlen(path) + 1, symbol_bytes = symbol ? strlen(symbol) + 1 : 0;
	struct code *code = calloc(1, sizeof(*code) + path_bytes + symbol_bytes);

	if (!code)
		return NULL;
	code->refs = 1;
	code->fd = code->debug_fd = code->n_code_loads = -1;
	code->image.kind = kind;
	code->image.path = memcpy(code->texts, path, path_bytes);
	if (symbol)
		code->image.symbol = memcpy(code->texts + path_bytes, symbol, symbol_bytes);
	return code;
}

void code_drop(struct code *code)
{
	if (!code || --code->refs)
		return;
	unwind_table_destroy(code->table);
	op_drop_fd(&code->fd);
	op_drop_fd(&code->debug_fd);
	quota_release(&code->claim);
	free(code);
}

bool code_is_listed(struct code *code, const struct op_strings *images)
{
	const struct odb_image *image = &code->image;

	if (op_unlikely(!code->selected)) {
		bool listed = op_strings_contain(images, image->path) ||
			      op_strings_contain(images, op_base_name(image->path)) ||
			      (image->debug_path && op_strings_contain(images, image->debug_path));

		code->selected = listed ? 1 : -1;
	}
	return code->selected > 0;
}

/* 0 if it cannot be told. */
static int count_code_loads(int fd)
{
	OP_SCOPED(elf_headers_release) struct elf_headers headers = { 0 };
	struct op_error ignored;
	int count = 0;

	if (!elf_headers_read(fd, &headers, &ignored))
		return 0;
	for (size_t i = 0; i < headers.n_segments; i++)
		count += headers.segments[i].p_type == PT_LOAD && headers.segments[i].p_filesz &&
			 headers.segments[i].p_flags & PF_X;
	return count;
}

bool code_is_data(struct code *code, uint64_t offset, uint64_t bytes)
{
	const struct op_binary *binary = &code->image.binary;

	if (code->image.kind != ODB_IMAGE_FILE)
		return false;
	if (code->n_code_loads < 0)
		code->n_code_loads = count_code_loads(code->fd);
	if (code->n_code_loads > binary->n_loads)
		return false;
	for (int i = 0; i < code->n_code_loads; i++)
		if (offset < binary->loads[i].offset + binary->loads[i].bytes &&
		    binary->loads[i].offset < offset + bytes)
			return false;
	return code->n_code_loads;
}
