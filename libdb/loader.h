// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Builds an odb_segment from the parts of a file, and checks every reference on the way in. Give it
 * the definitions first, and nodes before rows. What cannot be used is counted in n_damaged. Each
 * function returns false only for want of memory.
 */
#pragma once

#include "libdb/definition.h"
#include "libdb/segment.h"
#include "libutil/map.h"

#define ODB_BATCH_NODES 64
#define ODB_BATCH_ROWS 64

struct odb_loader {
	struct odb_segment *segment;
	bool with_callers, with_samples, with_links, with_sums;
	bool is_mapped; /* The bytes are a shared mapping of the file. */
	uint32_t n_defined[ODB_DEFINE_LIMIT];
	bool definitions_ended; /* At a damaged one: the numbers of later ones cannot be trusted. */
	size_t capacities[ODB_DEFINE_LIMIT];
	size_t nodes_capacity, frames_capacity, counters_capacity, tables_capacity;
	struct op_map frames;
	struct op_map rows; /* Of the last table, while @sums_table. */
	bool sums_table;
	size_t window, n_windows; /* See odb_loader_touch(). */
};

/* The caller owns @loader->segment, also on failure. */
OP_MUST_USE bool odb_loader_start(struct odb_loader *loader, unsigned flags);
void odb_loader_release(struct odb_loader *loader); /* Suits OP_SCOPED. */

/*
 * Call it before reading at @position of the @file. Touching a page maps those around it, so a
 * reader would grow as large as the file: this lets go of them all from time to time.
 */
void odb_loader_touch(struct odb_loader *loader, const uint8_t *file, size_t len, size_t position);
/* Notes a chunk of the timeline, which is not loaded, and lets go of the pages behind it. */
void odb_loader_pass_timeline(struct odb_loader *loader, const uint8_t *file, size_t position,
			      size_t bytes);

OP_MUST_USE bool odb_load_definitions(struct odb_loader *loader, struct op_cursor records);
OP_MUST_USE bool odb_load_counter(struct odb_loader *loader, uint32_t metric, const char *name,
				  uint64_t value);

OP_MUST_USE bool odb_reserve_nodes(struct odb_loader *loader, size_t count);
/* Adds up to ODB_BATCH_NODES, in reserved room. No more may follow one that is invalid. */
OP_MUST_USE bool odb_load_nodes(struct odb_loader *loader, const struct odb_node *nodes,
				size_t count);

/* Adds a table with room for @max_rows. Sets *@ret to NULL if it refers to nothing defined. */
OP_MUST_USE bool odb_load_table(struct odb_loader *loader, uint32_t image, uint32_t metric,
				size_t n_columns, size_t max_rows, struct odb_table **ret);
/* Adds a row, with flags as stored, and returns where its values go. */
uint64_t *odb_load_row(struct odb_loader *loader, struct odb_table *table, struct odb_row row);
/* Call it after about every ODB_BATCH_ROWS: it is what ODB_READ_SUMS does. */
OP_MUST_USE bool odb_sum_rows(struct odb_loader *loader, struct odb_table *table);

/* The two forms. @bytes is the whole file, and aligned to 8 bytes. */
OP_MUST_USE bool odb_load_live(struct odb_loader *loader, const uint8_t *bytes, size_t len,
			       struct op_error *err);
OP_MUST_USE bool odb_load_sealed(struct odb_loader *loader, const uint8_t *bytes, size_t len,
				 struct op_error *err);
