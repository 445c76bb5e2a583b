// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/jit_recent.h"

#include <stdlib.h>
#include <string.h>

#include "libutil/array.h"
#include "libutil/scoped.h"

/* In each half. Only the pages that are used take memory. */
#define MAX_SAMPLES 200000
#define MAX_FRAMES 500000

struct jit_recent_sample {
	uint64_t time_ns;
	uint64_t values[2];
	uint32_t process, metric, context;
	uint32_t first_frame, n_frames;
	bool truncated;
};

void jit_recent_release(struct jit_recent *recent)
{
	for (size_t i = 0; i < OP_COUNT(recent->halves); i++) {
		free(recent->halves[i].samples);
		free(recent->halves[i].frames);
		op_map_release(&recent->halves[i].stacks);
	}
	*recent = (struct jit_recent){ 0 };
}

void jit_recent_turn(struct jit_recent *recent)
{
	struct jit_recent_half *half = &recent->halves[recent->current ^= 1];

	if (half->n_samples)
		recent->forgotten_ns = half->samples[half->n_samples - 1].time_ns;
	half->n_samples = half->n_frames = 0;
	op_map_release(&half->stacks);
}

static uint64_t hash_frames(const struct odb_frame *frames, size_t count)
{
	uint64_t hash = 0;

	for (const struct odb_frame *frame = frames; frame < frames + count; frame++)
		hash = op_hash_mix(hash, frame->offset + ((uint64_t)frame->detail << 32));
	return hash;
}

static bool are_same(const struct odb_frame *a, const struct odb_frame *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i].offset != b[i].offset || a[i].image != b[i].image ||
		    a[i].detail != b[i].detail || a[i].flags != b[i].flags)
			return false;
	return true;
}

/* Gives @sample these frames, of which a half holds each list once. False if there is no room. */
static bool set_frames(struct jit_recent_half *half, struct jit_recent_sample *sample,
		       const struct odb_frame *frames)
{
	uint64_t hash = op_hash_mix(hash_frames(frames, sample->n_frames), sample->n_frames);
	uintptr_t found = op_map_get(&half->stacks, hash);

	if (found && found - 1 + sample->n_frames <= half->n_frames &&
	    are_same(&half->frames[found - 1], frames, sample->n_frames)) {
		sample->first_frame = found - 1;
		return true;
	}
	if (half->n_frames + sample->n_frames > MAX_FRAMES ||
	    (!found && !op_map_add(&half->stacks, hash, half->n_frames + 1)))
		return false;
	sample->first_frame = half->n_frames;
	memcpy(&half->frames[half->n_frames], frames, sample->n_frames * sizeof(*frames));
	half->n_frames += sample->n_frames;
	return true;
}

void jit_recent_add(struct jit_recent *recent, uint32_t process, uint64_t time_ns,
		    const struct odb_sample *sample)
{
	struct jit_recent_sample copy = { .time_ns = time_ns,
					  .values = { sample->values[0], sample->values[1] },
					  .process = process,
					  .metric = sample->metric,
					  .context = sample->context,
					  .n_frames = sample->n_frames,
					  .truncated = sample->truncated };
	struct jit_recent_half *half = &recent->halves[recent->current];

	/* The other half of the frames is for the stacks that revisions make. */
	if (half->n_samples == MAX_SAMPLES || half->n_frames > MAX_FRAMES / 2) {
		jit_recent_turn(recent);
		half = &recent->halves[recent->current];
	}
	if (op_unlikely(!half->samples || !half->frames)) {
		half->samples = half->samples ?: malloc(MAX_SAMPLES * sizeof(*half->samples));
		half->frames = half->frames ?: malloc(MAX_FRAMES * sizeof(*half->frames));
	}
	if (half->samples && half->frames && set_frames(half, &copy, sample->frames))
		half->samples[half->n_samples++] = copy;
	else
		recent->forgotten_ns = time_ns;
}

static bool add_to_store(struct odb_writer *writer, const struct jit_recent_sample *sample,
			 const struct odb_frame *frames, uint64_t sign)
{
	const uint64_t values[] = { sign * sample->values[0], sign * sample->values[1] };

	return odb_writer_add(writer, &(struct odb_sample){ .metric = sample->metric,
							    .context = sample->context,
							    .frames = frames,
							    .n_frames = sample->n_frames,
							    .truncated = sample->truncated,
							    .values = values });
}

static void revise_sample(struct jit_recent_half *half, struct jit_recent_sample *sample,
			  const struct jit_revision *revision, struct odb_frame *revised,
			  struct odb_writer *writer)
{
	const struct odb_frame *old = &half->frames[sample->first_frame];
	bool differs = false;

	for (size_t i = 0; i < sample->n_frames; i++) {
		revised[i] = old[i];
		if (old[i].detail)
			revised[i].detail = revision->detail(
				revision->context,
				old[i].offset - !!(old[i].flags & ODB_FRAME_RETURN),
				sample->time_ns);
		differs |= revised[i].detail != old[i].detail;
	}
	/* Sums wrap around, and the row that is taken from exists, so that needs no room. */
	if (differs && add_to_store(writer, sample, revised, 1) &&
	    !(add_to_store(writer, sample, old, UINT64_MAX) && set_frames(half, sample, revised)))
		sample->process = 0;
}

void jit_recent_revise(struct jit_recent *recent, const struct jit_revision *revision,
		       struct odb_writer *writer)
{
	OP_SCOPED(op_drop_memory) struct odb_frame *revised = NULL;
	size_t capacity = 0;

	for (size_t h = 0; h < OP_COUNT(recent->halves); h++) {
		struct jit_recent_half *half = &recent->halves[h];

		for (size_t i = 0; i < half->n_samples; i++) {
			struct jit_recent_sample *sample = &half->samples[i];

			if (sample->process == revision->process &&
			    sample->time_ns >= revision->since_ns &&
			    op_reserve(revised, capacity, sample->n_frames))
				revise_sample(half, sample, revision, revised, writer);
		}
	}
}
