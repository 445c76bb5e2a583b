// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes one segment, with the names of its frames, of what a fleet's database has added up. */
#pragma once

#include "fleet/dictionary.h"
#include "libpp/remote.h"

struct fleet_sum {
	uint64_t key;	  /* A site or a stack. */
	uint64_t context; /* 0 if it was not asked for. */
	uint64_t values[2];
};

/* A counter with its total, or a ratio. */
struct fleet_note {
	uint64_t id;
	uint64_t count;
};

struct fleet_totals {
	struct odb_origin origin;
	uint64_t end_ns;
	struct fleet_sum *sums;
	struct fleet_note *notes;
	size_t n_sums, n_notes;
};

/*
 * Fills the segment and places of @remote, whose @has_callers is set. @dictionary has all that
 * @totals refer to; its marks are used, and @remote takes over its memory. Fails with
 * OP_ERR_CORRUPT for a bad definition.
 */
OP_MUST_USE bool fleet_assemble(const struct fleet_totals *totals,
				struct fleet_dictionary *dictionary, struct pp_remote *remote,
				struct op_error *err);

/* Reads a definition that holds a record of libdb's into the zeroed @item. False if it cannot. */
OP_MUST_USE bool fleet_read_item(const struct fleet_definition *definition, enum fleet_kind kind,
				 void *item, struct op_arena *arena);
