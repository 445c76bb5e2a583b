// SPDX-License-Identifier: LGPL-2.1-or-later
/* Adds samples and calls to a profiler's results. */
#include <sys/mman.h>

#include "agents/vm/profiler.h"

#define COUNTERS_STEP 4096

/* NULL for want of memory. */
static struct vm_tally *tally_of(struct vm_results *results, uint32_t id)
{
	struct vm_tally *tally = op_map_get_pointer(&results->tallies, id);
	struct vm_code *code;

	if (tally)
		return tally;
	code = vm_code_hold(id);
	tally = op_map_get_pointer(&results->tallies, code->id);
	if (!tally) {
		tally = op_arena_array(&results->arena, 1, sizeof(*tally));
		if (tally && op_map_add(&results->tallies, code->id, (uintptr_t)tally)) {
			tally->code = code;
			return tally;
		}
		tally = NULL;
	}
	vm_code_release(code);
	return tally;
}

static struct vm_site *site_of(struct vm_results *results, struct vm_tally *tally, uint32_t pc)
{
	uint64_t key = (uint64_t)tally->code->id << 32 | pc;
	struct vm_site *site = op_map_get_pointer(&results->sites, key);

	if (site)
		return site;
	site = op_arena_array(&results->arena, 1, sizeof(*site));
	if (!site || !op_map_add(&results->sites, key, (uintptr_t)site))
		return NULL;
	*site = (struct vm_site){ { .pc = pc, .line = vm_code_line(tally->code, pc) },
				  tally->sites };
	tally->sites = site;
	tally->n_sites++;
	return site;
}

void vm_tally_loss(struct vm_profiler *vm, enum vm_loss loss, uint64_t n_samples)
{
	vm->results.losses[loss] += n_samples;
	vm_session_count(vm);
}

static bool add_sample(struct vm_profiler *vm, const struct opvm_frame *frames, size_t depth,
		       uint64_t ns)
{
	struct vm_results *results = &vm->results;
	struct vm_tally *leaf = tally_of(results, frames[0].code);
	struct vm_site *site = leaf ? site_of(results, leaf, frames[0].pc) : NULL;
	uint64_t n_samples = vm_samples_in(vm, ns), stack = ++results->n_stacks;
	bool is_named = true;

	if (!site)
		return false;
	for (size_t i = 0; i < OP_MIN(depth, vm->options.max_depth); i++) {
		struct vm_tally *tally = tally_of(results, frames[i].code);

		if (!tally)
			return false;
		if (tally->last_stack != stack) {
			tally->last_stack = stack;
			tally->total_samples += n_samples;
			tally->total_ns += ns;
		}
		is_named &= vm_session_name(vm, tally);
		vm->stored_frames[i] = tally->frame;
		vm->stored_frames[i].detail = vm_code_line(tally->code, frames[i].pc);
	}
	site->place.samples += n_samples;
	site->place.ns += ns;
	results->samples += n_samples;
	results->ns += ns;
	if (!is_named || !vm_session_sample(vm, depth, ns))
		results->losses[VM_LOSS_STORE] += n_samples;
	return true;
}

void vm_tally_sample(struct vm_profiler *vm, const struct opvm_frame *frames, size_t depth,
		     uint64_t ns)
{
	if (!add_sample(vm, frames, depth, ns))
		vm->results.losses[VM_LOSS_MEMORY] += vm_samples_in(vm, ns);
	vm_session_count(vm);
}

/*
 * The counters point into the session's file. A child gets them zeroed, however it was forked, and
 * so comes here before it can add to its parent's rows.
 */
static bool reserve_counters(struct opvm *shared, size_t needed)
{
	size_t count = OP_ROUND_UP(OP_MAX(needed, 2 * shared->n_counters), COUNTERS_STEP);
	size_t each = sizeof(*shared->counters);
	void *counters;

	if (needed <= shared->n_counters)
		return true;
	if (shared->counters)
		counters = mremap(shared->counters, shared->n_counters * each, count * each,
				  MREMAP_MAYMOVE);
	else
		counters = mmap(NULL, count * each, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (counters == MAP_FAILED)
		return false;
	madvise(counters, count * each, MADV_WIPEONFORK);
	shared->counters = counters;
	shared->n_counters = count;
	return true;
}

/* The call is counted here, because it may belong to the counter of "[unknown]". */
AGENT_EXPORT void opvm_count_first_(struct opvm *shared, uint32_t code, int is_tail)
{
	struct vm_profiler *vm = (struct vm_profiler *)shared;
	struct vm_tally *tally;

	if (!vm_lock())
		return;
	tally = tally_of(&vm->results, code);
	if (tally && reserve_counters(shared, tally->code->id + 1)) {
		struct opvm_counter *counter = &shared->counters[tally->code->id];

		counter->stored = counter->stored ?: vm_session_counter(vm, tally);
		opvm_add_call_(counter, is_tail);
	} else {
		vm->results.lost_calls++;
	}
	vm_unlock();
}

void vm_tally_release(struct vm_profiler *vm)
{
	struct vm_results *results = &vm->results;
	struct opvm *shared = &vm->shared;

	op_map_for_each(slot, &results->tallies)
		vm_code_release(((struct vm_tally *)slot->value)->code);
	op_map_release(&results->tallies);
	op_map_release(&results->sites);
	op_map_release(&results->shares);
	op_arena_release(&results->arena);
	*results = (struct vm_results){ 0 };
	if (shared->counters)
		munmap(shared->counters, shared->n_counters * sizeof(*shared->counters));
	shared->counters = NULL;
	shared->n_counters = 0;
}
