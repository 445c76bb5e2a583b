// SPDX-License-Identifier: GPL-2.0-or-later
/* From an image's record to the binary that names its frames. */
#pragma once

#include "libdb/model.h"
#include "libimage/image.h"

/* Whether its addresses could not be read when it was sampled. */
bool pp_is_hidden_kernel(const struct odb_image *image);
/* Whether its frames are named by reading a binary. */
bool pp_has_binary(const struct odb_image *image);
/* Whether two records stand for one build under one path. */
bool pp_is_same_image(const struct odb_image *a, const struct odb_image *b);

/*
 * For an @image that has a binary. @notices are as in image_request. Fails only for want of memory.
 */
OP_MUST_USE bool pp_open_binary(struct image_finder *finder, const struct odb_image *image,
				const struct op_notices *notices, struct image **ret);
