// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the epochs that "opcontrol --save" has moved out of the current session. */
#pragma once

#include "libutil/error.h"
#include "libutil/map.h"
#include "libutil/strings.h"

/*
 * Adds the series of the current session in the directory @samples to the set @series. Then, if
 * other sessions there hold epochs of any in the set, fills the empty @names with theirs, and with
 * that of the current one if it exists. What cannot be listed is passed over.
 */
OP_MUST_USE bool fleet_find_saves(const char *samples, struct op_map *series,
				  struct op_strings *names, struct op_error *err);
