// SPDX-License-Identifier: GPL-2.0-or-later
/* Tidies a session directory on the worker's thread. */
#pragma once

#include "daemon/store.h"

/*
 * Removes discarded sessions and the kept files that nothing needs, and seals what a dead writer
 * left in "current". Failures go to @completion or, without one, to the notices.
 */
void upkeep_submit(const struct store_options *options, struct completion completion);
