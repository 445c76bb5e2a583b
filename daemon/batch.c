// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/batch.h"

#include <errno.h>
#include <string.h>

enum odb_count batch_cause_of_failure(const struct odb_writer *writer)
{
	return odb_writer_error(writer) == ENOMEM ? ODB_COUNT_NO_MEMORY : ODB_COUNT_STORE_FULL;
}

enum odb_count batch_store_at_once(struct odb_writer *writer, const struct odb_sample *sample,
				   const struct receipt *receipt)
{
	struct tally *tally = receipt->tally;

	if (!odb_writer_add(writer, sample))
		return batch_cause_of_failure(writer);
	tally->stored++;
	tally->counts[ODB_COUNT_NO_MAPPING] += receipt->is_unmapped;
	tally->stacks += receipt->has_stack;
	tally->complete_stacks += receipt->has_stack && !sample->truncated;
	return ODB_N_COUNTS;
}

void batch_flush(struct batch *batch, struct odb_writer *writer)
{
	if (batch->count > 1)
		odb_writer_prefetch(writer, batch->samples, batch->count);
	for (size_t i = 0; i < batch->count; i++) {
		enum odb_count fate =
			batch_store_at_once(writer, &batch->samples[i], &batch->receipts[i]);

		if (fate != ODB_N_COUNTS)
			batch->receipts[i].tally->counts[fate]++;
	}
	batch->count = batch->n_frames = 0;
}

void batch_add(struct batch *batch, struct odb_writer *writer, const struct odb_sample *sample,
	       const struct receipt *receipt)
{
	struct odb_sample *copy;

	if (batch->count == BATCH_SAMPLES ||
	    batch->n_frames + sample->n_frames > OP_COUNT(batch->frames))
		batch_flush(batch, writer);
	copy = &batch->samples[batch->count];
	*copy = *sample;
	copy->frames = memcpy(batch->frames + batch->n_frames, sample->frames,
			      sample->n_frames * sizeof(*sample->frames));
	copy->values =
		memcpy(batch->values[batch->count], sample->values, sizeof(batch->values[0]));
	batch->receipts[batch->count++] = *receipt;
	batch->n_frames += sample->n_frames;
}
