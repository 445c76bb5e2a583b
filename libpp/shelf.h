// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps binaries open from one profile to the next, so that a session can be loaded again and again
 * without reading their symbols each time. Destroy each profile before loading the next, and all of
 * them before the shelf. It is for one thread at a time.
 */
#pragma once

#include "libpp/profile.h"
#include "libutil/map.h"

/* A zeroed shelf is empty. It serves one specification, and borrows the first profile's notices. */
struct pp_shelf {
	struct pp_source *source;
	struct image_finder *finder;
	struct op_map items;
};

void pp_shelf_release(struct pp_shelf *shelf); /* Suits OP_SCOPED. */

/* The rest is private to libpp. */

/* Sets the profile's finder to the shelf's, which outlasts it. */
OP_MUST_USE bool pp_shelf_attach(struct pp_shelf *shelf, struct pp_profile *profile,
				 const struct pp_spec *spec, struct op_error *err);
/* Gives the profile's images the readers that are there. */
void pp_shelf_lend(struct pp_shelf *shelf, struct pp_profile *profile);
/* Takes the readers that are worth keeping, and the finder. Closes those that were long unused. */
void pp_shelf_collect(struct pp_shelf *shelf, struct pp_profile *profile);
