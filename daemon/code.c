// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/code.h"

#include <string.h>

#include "libutil/path.h"
#include "libutil/scoped.h"

struct code *code_create(enum odb_image_kind kind, const char *path, const char *symbol)
{
	size_t path_bytes = strlen(path) + 1, symbol_bytes = symbol ? strlen(symbol) + 1 : 0;
	struct code *code = calloc(1, sizeof(*code) + path_bytes + symbol_bytes);

	if (!code)
		return NULL;
	code->refs = 1;
	code->fd = code->debug_fd = -1;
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
