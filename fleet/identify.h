// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the numbers within one segment into the fleet's IDs, and defines those as it goes. */
#pragma once

#include "fleet/binaries.h"
#include "fleet/dictionary.h"
#include "libdb/segment.h"

/*
 * Set the first three members, which it borrows, and zero the rest. After any want of memory,
 * @failed stays set and IDs mean nothing, so the caller checks once.
 */
struct fleet_identifier {
	const struct odb_segment *segment;
	struct fleet_dictionary *dictionary;
	struct fleet_binaries *binaries;
	bool failed;

	uint64_t *metrics, *contexts;
	struct fleet_image_ids *images;
	struct fleet_node_ids *nodes;
	struct op_map places;
	struct op_buffer record;
	struct op_arena arena;
};

OP_MUST_USE bool fleet_identifier_start(struct fleet_identifier *identifier);
void fleet_identifier_release(struct fleet_identifier *identifier);

/* What a row's values are about, apart from its callers and its context's labels. */
struct fleet_site {
	const struct odb_table *table;
	const struct odb_row *row;
	uint8_t columns[2]; /* The second may be FLEET_NO_COLUMN. */
};

/* @exact is for FLEET_GRAIN_ADDRESSES. */
uint64_t fleet_identify_site(struct fleet_identifier *identifier, const struct fleet_site *site,
			     bool exact);
uint64_t fleet_identify_stack(struct fleet_identifier *identifier, const struct fleet_site *site,
			      bool exact);
uint64_t fleet_identify_context(struct fleet_identifier *identifier, uint32_t context);
uint64_t fleet_identify_counter(struct fleet_identifier *identifier,
				const struct odb_counter *counter);
uint64_t fleet_identify_ratio(struct fleet_identifier *identifier, const struct odb_ratio *ratio);
