// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Private to libpp: names the places of one image. It changes nothing but the job, its image and
 * its places, so jobs may run in parallel.
 */
#pragma once

#include "libpp/profile.h"
#include "libutil/map.h"

/* Set the first five members, and zero the rest. */
struct pp_naming {
	const struct pp_profile *profile;
	struct pp_image *image;
	struct pp_place **places;
	size_t n_places;
	const struct op_notices *notices; /* Used only while it runs. */

	/* The results. A place's frames are indexed in @frames, and [0] of @symbols is the rest. */
	struct pp_symbol **symbols;
	struct pp_frame *frames;
	size_t n_symbols, n_frames;

	/* Private. */
	size_t symbols_capacity, frames_capacity;
	struct op_map by_address;
	struct op_map by_name;
	struct op_arena arena;
};

bool pp_naming_reads_binary(const struct pp_naming *job);
/* Fails only for want of memory. */
OP_MUST_USE bool pp_naming_run(struct pp_naming *job);
void pp_naming_release(struct pp_naming *job);
