// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes a saved session out of a temporary directory, to ./oprofile_data, where reports look. */
#pragma once

#include "libutil/error.h"

/* Fails if a session @name could not be put there. */
OP_MUST_USE bool saving_check(const char *name, struct op_error *err);
/*
 * Copies the session and the kept files out of the session directory @from. If that fails, the
 * samples go back to "current".
 */
OP_MUST_USE bool saving_copy(const char *from, const char *name, struct op_error *err);
