// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: compresses a renderer's output as it is made. */
#pragma once

#include <stdio.h>
#include <zlib.h>

#include "libutil/buffer.h"

/* Set @out, zero the rest, and add to @plain. Errors of @out are left for its owner to find. */
struct pp_gzip {
	FILE *out;
	struct op_buffer plain;
	z_stream stream;
};

/* As pp_flush(). Sets @plain.failed for want of memory. */
void pp_gzip_flush(struct pp_gzip *gzip, bool is_last);
void pp_gzip_release(struct pp_gzip *gzip); /* Suits OP_SCOPED. */
