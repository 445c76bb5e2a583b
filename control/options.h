// SPDX-License-Identifier: GPL-2.0-or-later
/* The options for settings that operf and opcontrol spell alike. */
#pragma once

#include <popt.h>

/* Options with values from here up are settings: settings_set_option() takes their long names. */
#define OPTION_SETTING 0x100
/* Those in settings_options start here, to leave room for a command's own. */
#define OPTION_SHARED_SETTING 0x200

extern const struct poptOption settings_options[];

/* The entry of @table, or of one that it includes, whose value is @value; NULL if there is none. */
const struct poptOption *options_find(const struct poptOption *table, int value);
