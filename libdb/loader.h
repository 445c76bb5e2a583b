// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Builds an odb_segment from the parts of a file, and checks every reference on the way in. Give it
 * the definitions first, and nodes before rows. What cannot be used is counted in n_damaged. Each
 * function returns false only for want of memory.
 */
#pragma once

#include "libdb/definition.h"
#include "libdb/segment.h"

struct odb_loader {
	struct odb_segment *segment;
	bool with_callers, with_samples;
	bool is_mapped; /* The bytes are a shared mapping of the file. */
	uint32_t n_defined[ODB_DEFINE_LIMIT];
	bool definitions_ended; /* At a damaged one: the numbers of later ones cannot be trusted. */
	size_t capacities[ODB_DEFINE_LIMIT];
	size_t nodes_capacity, counters_capacity, tables_capacity;
};

/* The caller owns @loader->segment, also on failure. */
OP_MUST_USE bool odb_loader_start(struct odb_loader *loader, unsigned flags);

/*
 * After stepping over a timeline's chunk, lets go of the pages of the @file around its
 * header at @position. Touching a
 * header maps the pages around it, and so a reader would grow as large as the timeline.
 */
void odb_loader_skip(const struct odb_loader *loader, const uint8_t *file, size_t len,
		     size_t position);

OP_MUST_USE bool odb_load_definitions(struct odb_loader *loader, struct op_cursor records);
OP_MUST_USE bool odb_load_counter(struct odb_loader *loader, uint32_t metric, const char *name,
				  uint64_t value);

OP_MUST_USE bool odb_reserve_nodes(struct odb_loader *loader, size_t count);
/* Adds the next node, in reserved room. False if it is invalid: no more may follow then. */
bool odb_load_node(struct odb_loader *loader, const struct odb_node *node);

/* Adds a table with room for @max_rows. Sets *@ret to NULL if it refers to nothing defined. */
OP_MUST_USE bool odb_load_table(struct odb_loader *loader, uint32_t image, uint32_t metric,
				size_t n_columns, size_t max_rows, struct odb_table **ret);
/* Adds a row, with flags as stored, and returns where its values go. */
uint64_t *odb_load_row(struct odb_loader *loader, struct odb_table *table, struct odb_row row);

/* The two forms. @bytes is the whole file, and aligned to 8 bytes. */
OP_MUST_USE bool odb_load_live(struct odb_loader *loader, const uint8_t *bytes, size_t len,
			       struct op_error *err);
OP_MUST_USE bool odb_load_sealed(struct odb_loader *loader, const uint8_t *bytes, size_t len,
				 struct op_error *err);
