// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/binary.h"

#include <string.h>

bool pp_is_hidden_kernel(const struct odb_image *image)
{
	return image->kind == ODB_IMAGE_KERNEL && image->binary.id.kind == OP_ID_NONE &&
	       !*image->debug_path;
}

bool pp_has_binary(const struct odb_image *image)
{
	return image->kind == ODB_IMAGE_FILE || image->kind == ODB_IMAGE_VDSO ||
	       image->kind == ODB_IMAGE_MODULE ||
	       (image->kind == ODB_IMAGE_KERNEL && !pp_is_hidden_kernel(image));
}

bool pp_is_same_image(const struct odb_image *a, const struct odb_image *b)
{
	if (a->kind != b->kind || strcmp(a->path, b->path) != 0 ||
	    a->binary.id.kind != b->binary.id.kind)
		return false;
	if (a->binary.id.kind != OP_ID_NONE)
		return op_id_equal(&a->binary.id, &b->binary.id);
	return a->tgid == b->tgid && a->process_start_ns == b->process_start_ns &&
	       a->start == b->start && a->end == b->end && a->binary.mtime_ns == b->binary.mtime_ns;
}

bool pp_open_binary(struct image_finder *finder, const struct odb_image *image,
		    const struct op_notices *notices, struct image **ret)
{
	static const enum image_kind kinds[] = { [ODB_IMAGE_FILE] = IMAGE_FILE,
						 [ODB_IMAGE_VDSO] = IMAGE_VDSO,
						 [ODB_IMAGE_KERNEL] = IMAGE_KERNEL,
						 [ODB_IMAGE_MODULE] = IMAGE_MODULE };
	const struct image_request request = { .kind = kinds[image->kind],
					       .path = image->path,
					       .binary = &image->binary,
					       .debug_path = image->debug_path,
					       .notices = notices };
	struct op_error err;

	return image_open(finder, &request, ret, &err);
}
