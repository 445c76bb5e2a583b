// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Samples on their way to the store. Between drains its tables leave the processor's caches, and an
 * insert then consists of waiting for memory. A batch waits for that of all its samples at once.
 */
#pragma once

#include "control/settings.h"
#include "daemon/tally.h"
#include "libdb/writer.h"

#define BATCH_SAMPLES 32
#define BATCH_COLUMNS 2

/* Where and how a sample is counted. */
struct receipt {
	struct tally *tally;
	bool has_stack;
	bool is_unmapped;
};

/* A zeroed one is empty. */
struct batch {
	size_t count, n_frames;
	struct odb_sample samples[BATCH_SAMPLES];
	struct receipt receipts[BATCH_SAMPLES];
	uint64_t values[BATCH_SAMPLES][BATCH_COLUMNS];
	struct odb_frame frames[SETTINGS_MAX_DEPTH];
};

/* Copies @sample. Flush the batch before the tally is read, and before @writer ends. */
void batch_add(struct batch *batch, struct odb_writer *writer, const struct odb_sample *sample,
	       const struct receipt *receipt);
/* Counts each sample as stored, or under the cause of its loss. An empty one needs no @writer. */
void batch_flush(struct batch *batch, struct odb_writer *writer);

/* Counts the sample as stored and returns ODB_N_COUNTS, or else only returns the cause. */
enum odb_count batch_store_at_once(struct odb_writer *writer, const struct odb_sample *sample,
				   const struct receipt *receipt);
enum odb_count batch_cause_of_failure(const struct odb_writer *writer);
