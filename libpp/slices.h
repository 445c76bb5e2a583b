// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: sorts a profile's segments into slices of time, by when they start. */
#pragma once

#include "libpp/loader.h"

/* Settles the step, before any segment is loaded. Fails only for want of memory. */
OP_MUST_USE bool pp_slices_plan(struct pp_loader *loader);
/* Makes @loader->slice that of the segment which is loaded next. */
OP_MUST_USE bool pp_slices_enter(struct pp_loader *loader, const struct odb_segment *segment);
/* Puts the slices into the order of time. No segment can be loaded afterwards. */
OP_MUST_USE bool pp_slices_finish(struct pp_profile *profile);
