// SPDX-License-Identifier: GPL-2.0-or-later
/* opcontrol --status. */
#pragma once

#include "control/settings.h"

/* Returns the exit status. */
int status_print(const struct settings *settings);
