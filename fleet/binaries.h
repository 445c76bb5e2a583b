// SPDX-License-Identifier: GPL-2.0-or-later
/* The binaries that name a pusher's samples, kept open from one epoch to the next. */
#pragma once

#include "libdb/model.h"
#include "libimage/image.h"
#include "libutil/map.h"

/* Set @finder, which it then owns, and zero the rest. */
struct fleet_binaries {
	struct image_finder *finder;
	struct op_map open;
};

void fleet_binaries_release(struct fleet_binaries *binaries);

/* For an @image that has a binary. It lasts until the next sweep. NULL for want of memory. */
struct image *fleet_binaries_get(struct fleet_binaries *binaries, const struct odb_image *image);

/*
 * Closes those that have not been asked for in a while, and those to which a collector may have
 * added names since: the kernel's and JIT code.
 */
void fleet_binaries_sweep(struct fleet_binaries *binaries);
