// SPDX-License-Identifier: GPL-2.0-or-later
/* Epochs of one day as rows of the fleet's tables, to be pushed together. */
#pragma once

#include "fleet/binaries.h"
#include "fleet/dictionary.h"
#include "libdb/segment.h"

/* Whose epochs they are. */
struct fleet_sender {
	const char *host;	  /* NULL for the one that each epoch records. */
	struct op_strings labels; /* KEY=VALUE */
};

/* A zeroed one is empty. */
struct fleet_batch {
	struct fleet_dictionary dictionary;
	struct op_buffer samples, epochs;
	uint16_t day;
	uint64_t series; /* Of any of them. */
	size_t n_epochs;
};

void fleet_batch_release(struct fleet_batch *batch); /* Leaves it empty. Suits OP_SCOPED. */

/*
 * Its own, or for a segment that no daemon cut into epochs, a series of one that goes by its
 * origin.
 */
struct odb_epochs fleet_epochs_of(const struct odb_segment *segment);

/* Whether @segment had better start the next batch. */
bool fleet_batch_is_full(const struct fleet_batch *batch, const struct odb_segment *segment);

/* @segment was read with its callers. After a failure, the batch can only be released. */
OP_MUST_USE bool fleet_batch_add(struct fleet_batch *batch, const struct odb_segment *segment,
				 const struct fleet_sender *sender, struct fleet_binaries *binaries,
				 struct op_error *err);

/* Call it once. If it fails, any of the epochs may count all the same, each whole. */
OP_MUST_USE bool fleet_batch_push(struct fleet_batch *batch, struct fleet_client *client,
				  struct op_error *err);
