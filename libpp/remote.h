// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Samples that were named and added up elsewhere, as a fleet's database does. libpp loads them as
 * one segment, and opens no binary for them.
 */
#pragma once

#include "libdb/segment.h"
#include "libimage/image.h"
#include "libpp/spec.h"

/* What a binary had to say about one frame. */
struct pp_known_place {
	uint64_t address; /* As image_address() gives; of the call, if it is a return address. */
	bool has_symbol;
	struct image_symbol symbol;
	struct image_location start;	  /* The symbol's. */
	struct image_location *locations; /* As image_locations_at() gives. */
	size_t n_locations;
};

struct pp_remote {
	/*
	 * Only samples of the hosts, times and contexts that were asked for; labels that the report
	 * does not need are gone. In an image with a binary, a frame's detail indexes @places.
	 */
	struct odb_segment *segment;
	struct pp_known_place *places;
	size_t n_places;
	bool has_callers;      /* Traced calls come with them, wanted or not. */
	struct op_arena arena; /* For all of these but the segment. */
};

struct pp_load_options;

/* Fills a zeroed @remote, which the caller releases even on failure. */
typedef bool pp_fetch_fn(const struct pp_spec *spec, const struct pp_load_options *options,
			 struct pp_remote *remote, struct op_error *err);
