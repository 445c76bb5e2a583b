// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to the launcher: gets an agent into a program. */
#pragma once

#include "libutil/error.h"

/* Adds the installed agent @name to the environment. Fails if @command would not load it. */
OP_MUST_USE bool preload_agent(const char *name, const char *command, struct op_error *err);
