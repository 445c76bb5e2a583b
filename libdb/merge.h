// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Replaces consecutive epochs by one. Only the process that holds the session directory may do so.
 * Whenever it is interrupted, a listing has each sample exactly once.
 */
#pragma once

#include <stddef.h>

#include "libutil/error.h"

/*
 * Merges the sealed files @names in the session that is open as @dir. Each must start with the
 * epoch after the last of the one before. On failure the session has the same samples as before.
 */
OP_MUST_USE bool odb_merge_epochs(int dir, const char *const *names, size_t count,
				  struct op_error *err);

/* Completes the merges that were interrupted. */
void odb_merge_recover(int dir, const struct op_notices *notices);
