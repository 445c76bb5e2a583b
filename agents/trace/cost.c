// SPDX-License-Identifier: LGPL-2.1-or-later
/* Measures what the hooks cost, by running them on a lane whose rows are in no segment. */
#include <stdlib.h>

#include "agents/trace/hooks.h"
#include "libdb/calls.h"

#define BATCH_CALLS 256
/* Enough for the clock to learn its rate. The quickest batch was not interrupted. */
#define N_BATCHES 16

struct trial {
	struct lane lane;
	struct frame frames[2];
	struct path path;
	struct site site;
	uint64_t times[ODB_N_LIVE_CALL_COLUMNS], calls;
	uint32_t used_bytes;
	uint8_t records[BATCH_CALLS * 32];
};

static __attribute__((noinline)) void call_nothing(struct trial *trial)
{
	__cyg_profile_func_enter(trial, NULL);
	__cyg_profile_func_exit(trial, NULL);
	__asm__ volatile("");
}

static bool prepare(struct trial *trial)
{
	struct lane *lane = &trial->lane;

	trial->path = (struct path){ .address = (uintptr_t)trial,
				     .times = trial->times,
				     .calls = &trial->calls };
	trial->site = (struct site){ .address = (uintptr_t)trial, .node = ODB_FIRST_NODE };
	trial->frames[0] = (struct frame){ .call.sp = UINTPTR_MAX, .path = &lane->root };
	*lane = (struct lane){ .epoch = agent_epoch(),
			       .n_commands = tracer.log.count,
			       .n_outside_commands = tracer.n_absorbed,
			       .top = trial->frames,
			       .frames = trial->frames,
			       .last_frame = trial->frames + 1,
			       .is_recording = true,
			       .is_trial = true,
			       .has_timeline = tracer.has_timeline,
			       .chunk = { trial->records, &trial->used_bytes,
					  sizeof(trial->records) },
			       .root.last_callee = &trial->path };
	return op_map_add(&lane->sites, site_key((uintptr_t)trial, 0), (uintptr_t)&trial->site);
}

static uint64_t time_batch(void)
{
	struct trial *trial = calloc(1, sizeof(*trial));
	struct lane *own = trace_lane;
	uint64_t best_ns = UINT64_MAX;

	if (!trial || !prepare(trial)) {
		free(trial);
		return 0;
	}
	trace_lane = &trial->lane;
	for (int batch = 0; batch < N_BATCHES; batch++) {
		uint64_t start_ns = agent_kernel_ns(), took_ns;

		trial->used_bytes = 0;
		for (int i = 0; i < BATCH_CALLS; i++)
			call_nothing(trial);
		took_ns = agent_kernel_ns() - start_ns;
		best_ns = OP_MIN(best_ns, took_ns);
	}
	trace_lane = own;
	/* A command from outside has sent the hooks down another way. */
	if (trial->calls != (uint64_t)N_BATCHES * BATCH_CALLS)
		best_ns = 0;
	op_map_release(&trial->lane.sites);
	free(trial);
	return best_ns;
}

void trace_store_cost(struct odb_writer *writer)
{
	static uint64_t batch_ns;

	batch_ns = batch_ns ?: time_batch();
	if (batch_ns && (!odb_writer_count(writer, 0, ODB_TRACER_TRIAL_NS, batch_ns) ||
			 !odb_writer_count(writer, 0, ODB_TRACER_TRIAL_CALLS, BATCH_CALLS)))
		agent_count(ODB_COUNT_STORE_FULL, 0);
}
