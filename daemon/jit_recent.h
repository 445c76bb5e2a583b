// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The latest samples that have JIT frames. We hear that code was replaced only after the new code
 * has run for a while, and for as long as its runtime buffers its dump. The samples in between are
 * stored at once all the same, and are moved to the right stacks when the news comes.
 */
#pragma once

#include "libdb/writer.h"
#include "libutil/map.h"

/* Samples go into one half; when that is full, the other is emptied and takes over. */
struct jit_recent_half {
	struct jit_recent_sample *samples;
	struct odb_frame *frames;
	size_t n_samples, n_frames;
	struct op_map stacks; /* From a hash of frames to where they start. */
};

/* A zeroed one is empty. It is about one segment. */
struct jit_recent {
	struct jit_recent_half halves[2];
	size_t current;
	uint64_t forgotten_ns; /* The time of the last sample that is no longer here. */
};

void jit_recent_release(struct jit_recent *recent); /* Leaves it empty and usable. */

/* Remembers a stored sample of @process, whose two values add up. */
void jit_recent_add(struct jit_recent *recent, uint32_t process, uint64_t time_ns,
		    const struct odb_sample *sample);
/* Forgets the older half. */
void jit_recent_turn(struct jit_recent *recent);

/* Which samples may have wrong details, and how to put them right. */
struct jit_revision {
	uint32_t process;
	uint64_t since_ns;
	uint32_t (*detail)(void *context, uint64_t address, uint64_t time_ns);
	void *context;
};

/* A sample whose new stack finds no room stays where it was. */
void jit_recent_revise(struct jit_recent *recent, const struct jit_revision *revision,
		       struct odb_writer *writer);
