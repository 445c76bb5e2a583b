// SPDX-License-Identifier: GPL-2.0-or-later
/* The files under images/, as a whole: how large they are, and which of them nothing needs. */
#pragma once

#include "control/catalog.h"
#include "control/directory.h"

/* Fills the empty @bytes with the disk space of each image's files, by kept_key(). */
OP_MUST_USE bool kept_measure(const struct directory *directory, struct op_map *bytes,
			      struct op_error *err);

/*
 * Removes the kept files that no session needs. Unless @idle is NULL, it only removes those that it
 * noted there the time before, so that a report which has read an epoch still finds its images.
 */
OP_MUST_USE bool kept_sweep(const struct directory *directory, struct catalog *catalog,
			    struct op_map *idle, struct op_error *err);
