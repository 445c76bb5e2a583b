// SPDX-License-Identifier: GPL-2.0-or-later
/* A fleet as the source of a profile. */
#pragma once

#include "libpp/profile.h"

/* For pp_load_options: has the database at the specification's fleet: add up what is asked for. */
pp_fetch_fn fleet_fetch;
