// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/jit_follow.h"

#include <stdlib.h>

#include "libutil/array.h"
#include "libutil/clock.h"

#define RECORDS_AT_ONCE 65536
#define MAX_SIZES 500000

void jit_follower_release(struct jit_follower *follower)
{
	free(follower->changes);
	op_map_release(&follower->sizes);
}

/* Returns the size of what was at the address. */
static uint64_t swap_size(struct op_map *sizes, uint64_t address, uint64_t size)
{
	uintptr_t old = op_map_get(sizes, address);

	if (old)
		op_map_remove(sizes, address, old);
	if (size && (sizes->count >= MAX_SIZES || !op_map_add(sizes, address, size)))
		op_map_release(sizes);
	return old;
}

/*
 * A record in whole seconds was written after our last reading, which is usually a closer bound.
 * Any time within the second leads a report to the same code.
 */
static uint64_t refine(const struct jit_follower *follower, uint64_t second_ns)
{
	return follower->read_ns - second_ns < OP_NS_PER_S ? follower->read_ns : second_ns;
}

static void note(struct jit_follower *follower, const struct jit_dump *dump,
		 const struct jit_record *record)
{
	struct jit_change change = { record->address, record->size, record->time_ns };

	if (dump->has_whole_seconds) {
		change.time_ns = refine(follower, change.time_ns);
	} else if (dump->format == JIT_FORMAT_AGENT) {
		uint64_t old = swap_size(&follower->sizes, record->address, record->size);

		change.size = record->type == JIT_UNLOAD ? old : change.size;
	}
	if (change.size && change.time_ns > follower->since_ns &&
	    op_reserve(follower->changes, follower->changes_capacity, follower->n_changes + 1))
		follower->changes[follower->n_changes++] = change;
}

/* False once the dump can tell nothing more. Its conversion will say what is wrong with it. */
static bool read_dump(struct jit_follower *follower, struct jit_dump *dump)
{
	enum jit_progress progress = JIT_GOT_RECORD;
	struct jit_record record;
	struct op_error ignored;

	for (size_t i = 0; i < RECORDS_AT_ONCE && progress == JIT_GOT_RECORD; i++) {
		progress = jit_dump_next(dump, &record, &ignored);
		if (progress == JIT_GOT_RECORD)
			note(follower, dump, &record);
	}
	jit_dump_release(dump);
	follower->has_more |= progress == JIT_GOT_RECORD;
	if (progress == JIT_FAILED || dump->format == JIT_FORMAT_MAP)
		return false;
	follower->has_times = true;
	follower->lags |= dump->offset != dump->len || !dump->format || dump->is_from_v8;
	return true;
}

void jit_follower_read(struct jit_follower *follower, const struct jit_files *files,
		       uint64_t now_ns)
{
	follower->n_changes = 0;
	follower->has_more = follower->has_times = follower->lags = false;
	for (size_t i = 0; i < files->count; i++) {
		struct jit_dump *dump = &follower->dumps[i];
		struct stat st;

		if (follower->has_failed[i] || fstat(files->items[i].fd, &st) < 0)
			continue;
		if (!dump->format || (uint64_t)st.st_size < dump->len)
			*dump = (struct jit_dump){ .clock = files->clock,
						   .fd = files->items[i].fd,
						   .skims = true };
		if (dump->clock.latest_ns || !dump->format)
			dump->clock.latest_ns = now_ns + OP_NS_PER_S;
		dump->len = st.st_size;
		follower->has_failed[i] = !read_dump(follower, dump);
	}
	follower->read_ns = now_ns;
}
