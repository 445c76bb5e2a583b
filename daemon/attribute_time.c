// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/attribute_time.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/jits.h"
#include "libutil/array.h"

/* How far past the switch the code of schedule() may lie. */
#define SCHEDULER_BYTES (6 * OP_KIB)

void trace_release(struct trace *trace)
{
	free(trace->frames);
	*trace = (struct trace){ 0 };
}

/*
 * They would be the leaf of every wait. A chain starts in schedule(), or in __schedule() before it.
 */
static size_t count_scheduler_frames(const struct sample *sample)
{
	const uint64_t *chain = sample->kernel_chain;

	return sample->kernel_chain_len < 3 ? 0 : 1 + (chain[1] - chain[0] < SCHEDULER_BYTES);
}

void attribute_trace(struct attributor *attributor, struct sample *sample, struct trace *trace)
{
	const size_t depth = OP_MIN(OP_MAX(attributor->settings->depth, 1), SETTINGS_MAX_DEPTH);
	size_t skipped = count_scheduler_frames(sample);
	size_t n_kernel = OP_MIN(sample->kernel_chain_len - skipped, depth), n_user;

	attributor_begin(attributor, sample->pid, sample->tid, sample->time_ns);
	n_user = attributor_unwind(attributor, sample, depth - n_kernel, &trace->is_complete);
	trace->n_frames = trace->n_kernel_frames = 0;
	trace->time_ns = sample->time_ns;
	if (!op_reserve(trace->frames, trace->capacity, n_kernel + n_user))
		return;
	trace->n_kernel_frames = n_kernel;
	for (size_t i = skipped; i < skipped + n_kernel; i++)
		trace->frames[trace->n_frames++] =
			(struct trace_frame){ sample->kernel_chain[i], i };
	for (size_t i = 0; i < n_user; i++)
		trace->frames[trace->n_frames++] =
			(struct trace_frame){ attributor->unwound[i].address,
					      attributor->unwound[i].is_return };
}

static struct mapping *mapping_of(struct attributor *attributor, const struct trace *trace,
				  size_t i)
{
	uint64_t inside = trace->frames[i].address - trace->frames[i].is_return;

	if (i < trace->n_kernel_frames)
		return kernel_find(attributor->kernel, inside);
	return attributor->process ? attributor_find_user(attributor, inside) : NULL;
}

static bool push_trace(struct attributor *attributor, const struct trace *trace)
{
	struct mapping *mapping, *callee = NULL;

	for (size_t i = 0; i < trace->n_frames; i++, callee = mapping) {
		mapping = mapping_of(attributor, trace, i);
		if (!mapping)
			return true;
		/* A run of frames that cannot be told apart is one frame. */
		if ((mapping->range.end || mapping != callee) &&
		    !attributor_push(attributor, mapping, trace->frames[i].address,
				     trace->frames[i].is_return))
			return false;
	}
	attributor->is_complete = trace->is_complete;
	return true;
}

/* Makes @name the leaf. */
static bool put_marker(struct attributor *attributor, const char *name)
{
	static const struct odb_image home = { .kind = ODB_IMAGE_NAMED, .path = "[scheduler]" };
	struct odb_writer *writer = attributor->store->live.writer;
	size_t depth = OP_MIN(OP_MAX(attributor->settings->depth, 1), SETTINGS_MAX_DEPTH);
	size_t n_callers = OP_MIN(attributor->n_frames, depth - 1);
	struct odb_frame *frames = attributor->frames;

	attributor->is_complete &= n_callers == attributor->n_frames;
	memmove(frames + 1, frames, n_callers * sizeof(*frames));
	attributor->n_frames = n_callers + 1;
	frames[0] = (struct odb_frame){
		.image = odb_writer_image(writer, &home),
		.offset = odb_writer_name(writer, &(struct odb_name){ .name = name }),
	};
	return frames[0].image && frames[0].offset;
}

static bool add(struct attributor *attributor, const struct odb_sample *stored)
{
	if (!odb_writer_add(attributor->store->live.writer, stored))
		return false;
	if (attributor->tasks->jits->in_hand)
		jits_note_sample(attributor->tasks->jits, stored, attributor->time_ns);
	return true;
}

static bool store_time(struct attributor *attributor, const struct spender *spender,
		       enum thread_state state, uint64_t ns)
{
	const struct sample who = { .pid = spender->pid,
				    .tid = spender->tid,
				    .cgroup_id = spender->cgroup_id };
	const uint64_t values[] = { ns, 0 };
	struct odb_sample stored = { .metric = attributor->store->wall_metric,
				     .frames = attributor->frames,
				     .values = values };

	if (state == THREAD_RUNNABLE
		    ? !put_marker(attributor, "[runnable]")
		    : !attributor->n_frames &&
			      !put_marker(attributor, state == THREAD_RUNNING ? "[not sampled]"
									      : "[stack unknown]"))
		return false;
	stored.context = attributor_context(attributor, &who, spender->cpu, state);
	stored.n_frames = attributor->n_frames;
	stored.truncated = attributor->settings->depth && !attributor->is_complete;
	if (!stored.context || !add(attributor, &stored))
		return false;
	stored.metric = attributor->store->off_cpu_metric;
	return state == THREAD_RUNNING || state == THREAD_ANY_STATE || add(attributor, &stored);
}

void attribute_time(struct attributor *attributor, const struct spender *spender,
		    const struct trace *trace, enum thread_state state, uint64_t ns)
{
	const bool has_stack = trace && trace->n_frames;
	struct mapping *leaf;

	if (!ns)
		return;
	attributor_begin(attributor, spender->pid, spender->tid, has_stack ? trace->time_ns : 0);
	leaf = has_stack ? mapping_of(attributor, trace, 0) : NULL;
	if (!attributor_admits(attributor, (leaf ?: &attributor->unknown)->code))
		return;
	if (!attributor->store->live.writer || (has_stack && !push_trace(attributor, trace)) ||
	    !store_time(attributor, spender, state, ns))
		attributor->store->tallies[0].counts[ODB_COUNT_TIME_LOST] += ns;
}

void attribute_time_again(struct attributor *attributor, const struct spender *spender,
			  enum thread_state state, uint64_t ns)
{
	if (ns && !store_time(attributor, spender, state, ns))
		attributor->store->tallies[0].counts[ODB_COUNT_TIME_LOST] += ns;
}
