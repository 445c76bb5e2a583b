// SPDX-License-Identifier: GPL-2.0-or-later
/* Which samples of one segment a specification takes. */
#pragma once

#include "libdb/segment.h"
#include "libpp/spec.h"

struct pp_selection {
	const struct pp_spec *spec;
	const struct odb_segment *segment;
	bool exclude_dependent;
	/* Set by pp_selection_prepare(). */
	unsigned *path_results;
	bool *takes_context;
};

/* Call it with the first three members set. Fails only for want of memory in @arena. */
OP_MUST_USE bool pp_selection_prepare(struct pp_selection *selection, struct op_arena *arena);

/* For a row of a table of @image. The segment's origin and the table's metric are not looked at. */
bool pp_selection_takes_row(const struct pp_selection *selection, uint32_t image,
			    const struct odb_row *row);

/*
 * Removes the samples that are not taken from a segment that was read with its callers, and every
 * image, context, name and node that only they used. Fails only for want of memory.
 */
OP_MUST_USE bool pp_narrow_segment(struct odb_segment *segment, const struct pp_spec *spec,
				   bool exclude_dependent);
