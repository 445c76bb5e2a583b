// SPDX-License-Identifier: LGPL-2.1-or-later
/* What the readers of call frame information share among themselves. */
#pragma once

#include "libimage/cfi.h"

/* Reads a code address that is itself at @position. */
uint64_t cfi_read_pointer(struct op_cursor *cursor, const struct cfi_cie *cie, uint64_t position);
