// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The record of a FLEET_PLACE: a frame, with all that a report could ask its binary. It has ulebs,
 * and texts that end in a NUL:
 *
 *	offset, detail, flags, address
 *	0 without a symbol, or 1 and its address, size, file and line
 *	a count of locations, and the function, file and line of each
 *
 * A named frame has a symbol too, with the file and line of its definition.
 */
#pragma once

#include "fleet/dictionary.h"
#include "libpp/remote.h"

struct fleet_place {
	struct odb_frame frame; /* Its image means nothing. */
	struct pp_known_place known;
	struct image_location storage[IMAGE_MAX_LOCATIONS]; /* For @known. */
};

/*
 * Describes @frame of @segment. @reader is its image's, or NULL if that has no binary. @place
 * borrows from both.
 */
void fleet_place_describe(struct fleet_place *place, const struct odb_segment *segment,
			  struct odb_frame frame, struct image *reader);
/* Forgets all that tells @place from others in the same function and inlined functions. */
void fleet_place_coarsen(struct fleet_place *place, const struct odb_image *image);

void fleet_place_write(const struct fleet_place *place, struct op_buffer *record);
/* @place borrows from @definition. False if that is damaged. */
OP_MUST_USE bool fleet_place_read(struct fleet_place *place,
				  const struct fleet_definition *definition);
