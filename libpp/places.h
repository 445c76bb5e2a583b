// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: from the frames of a segment, as a timeline has them, to a profile's places. */
#pragma once

#include "libdb/segment.h"
#include "libpp/profile.h"
#include "libutil/map.h"

#define PP_NO_PLACE UINT32_MAX

/* The same in a segment and in a profile. */
uint64_t pp_key_of_image(const struct odb_image *image);

/* Fills an empty @index. Fails only for want of memory. */
OP_MUST_USE bool pp_index_places(struct op_map *index, const struct pp_profile *profile);
/* PP_NO_PLACE if the frame was not selected, or was first seen after the profile was loaded. */
uint32_t pp_find_place(const struct op_map *index, const struct odb_segment *segment,
		       const struct odb_node *node);
