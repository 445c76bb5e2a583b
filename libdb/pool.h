// SPDX-License-Identifier: LGPL-2.1-or-later
/* Adds one segment to another that is being written. */
#pragma once

#include "libdb/segment.h"
#include "libdb/writer.h"

/*
 * Adds the rows, ratios and counters of @segment, which was read with its callers and started after
 * all that @writer has. On failure some of them may have been added.
 */
OP_MUST_USE bool odb_pool_segment(struct odb_writer *writer, const struct odb_segment *segment,
				  struct op_error *err);
