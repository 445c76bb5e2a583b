// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Root's way to a directory that it will write to. Another user's link is followed only if it leads
 * to that user's own directory. For anyone but root, links are followed as usual.
 */
#pragma once

#include <sys/types.h>

#include "libutil/error.h"

/* Opens @path, or returns -1. Unless @mode is 0, what is missing is created with that. */
int approach_open(int dir, const char *path, mode_t mode, struct op_error *err);

/* op_absolute_path() by the same rule. NULL on failure. */
char *approach_resolve(const char *path, struct op_error *err);
