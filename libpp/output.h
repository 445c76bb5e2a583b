// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Where a report goes. A file appears whole or not at all, also behind a symbolic link; a device, a
 * FIFO or an inherited descriptor such as /dev/stdout is written as it is.
 */
#pragma once

#include <stdio.h>

#include "libutil/draft.h"
#include "libutil/file.h"

struct pp_output {
	FILE *file;
	/* Private. */
	const char *path;
	bool is_draft;
	struct op_draft draft;
};

/*
 * Borrows @path; NULL or "-" stands for standard output, which the caller flushes. Refuses a
 * terminal if @is_binary.
 */
OP_MUST_USE bool pp_output_open(struct pp_output *output, const char *path, bool is_binary,
				struct op_error *err);
/* Fails if anything could not be written, unless to a pipe that was closed. */
OP_MUST_USE bool pp_output_commit(struct pp_output *output, struct op_error *err);
/* Discards a file that was not committed. Accepts a zeroed one. Suits OP_SCOPED. */
void pp_output_close(struct pp_output *output);
