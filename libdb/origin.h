// SPDX-License-Identifier: LGPL-2.1-or-later
/* Describes this machine, for the head of a segment. */
#pragma once

#include "libdb/model.h"
#include "libutil/arena.h"

/* Fills in all but the times. Texts go into @arena; what cannot be found out is left empty. */
void odb_origin_describe(struct odb_origin *origin, const char *writer, const char *command,
			 struct op_arena *arena);

#define ODB_BOOT_ID_BYTES 64

/* That of the running kernel, or "". */
const char *odb_boot_id(char out[static ODB_BOOT_ID_BYTES]);
