// SPDX-License-Identifier: GPL-2.0-or-later
/* Seeded random samples for a writer, and a plain model of what they must add up to. */
#pragma once

#include "libdb/segment.h"
#include "libdb/writer.h"

#define MODEL_MAX_FRAMES 12
#define MODEL_COLUMNS 3

/* Zeroed before it is filled, so that it can be compared as bytes. */
struct model_key {
	uint32_t metric, context, n_frames, truncated;
	uint64_t frames[MODEL_MAX_FRAMES][2];
};

struct model_entry {
	struct model_key key;
	uint64_t order;
	uint64_t values[MODEL_COLUMNS];
};

struct model {
	struct model_entry *entries;
	size_t count, capacity;
};

/* Images and contexts come into use one by one, as in a collector. */
struct script {
	uint64_t random;
	uint64_t step;
	uint32_t n_images, n_contexts;
};

extern const struct odb_origin model_origin;

/*
 * Makes the next sample, whose first value is 1. Gives it to @writer unless that is NULL, and to
 * @model unless that is NULL or the writer refused it. Returns whether it was taken.
 */
bool script_step(struct script *script, struct odb_writer *writer, struct model *model);

/* The sum of the first column, which is the number of samples. */
uint64_t segment_total(const struct odb_segment *segment);
/* Fails the test unless both hold the same. Empties @model. */
void assert_segment_equals(const struct odb_segment *segment, struct model *model);
