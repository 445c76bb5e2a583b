// SPDX-License-Identifier: GPL-2.0-or-later
/* Tidies a session directory on the worker's thread. */
#pragma once

#include "daemon/store.h"

/*
 * Removes discarded sessions and the kept files that nothing needs, and seals what a dead writer
 * left in "current". What cannot be removed gets a warning. @completion fails only if the
 * directory cannot be synced.
 */
void upkeep_submit(const struct store_options *options, struct completion completion);
