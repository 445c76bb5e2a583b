// SPDX-License-Identifier: LGPL-2.1-or-later
/* Snapshots of a profiler's results. */
#include <errno.h>
#include <stdlib.h>

#include "agents/vm/profiler.h"
#include "libutil/array.h"

struct snapshot {
	struct opvm_result result;
	struct op_arena arena;
};

static bool copy_places(struct op_arena *arena, const struct vm_tally *tally,
			struct opvm_entry *entry)
{
	struct opvm_place *places = op_arena_array(arena, tally->n_sites + 1, sizeof(*places));

	entry->places = op_arena_array(arena, tally->n_sites + 1, sizeof(void *));
	if (!places || !entry->places)
		return false;
	for (const struct vm_site *site = tally->sites; site; site = site->next) {
		*places = site->place;
		entry->places[entry->n_places++] = places++;
		entry->samples += site->place.samples;
		entry->ns += site->place.ns;
	}
	return true;
}

static struct opvm_entry *make_entry(struct op_arena *arena, const struct opvm *shared,
				     const struct vm_tally *tally)
{
	struct opvm_entry *entry = op_arena_array(arena, 1, sizeof(*entry));
	const struct opvm_code_info *info = &tally->code->info;

	if (!entry)
		return NULL;
	*entry = (struct opvm_entry){ .code = tally->code->id,
				      .line = info->line,
				      .name = op_arena_text(arena, info->name),
				      .file = info->file ? op_arena_text(arena, info->file) : NULL,
				      .object = info->object,
				      .total_samples = tally->total_samples,
				      .total_ns = tally->total_ns };
	if (entry->code < shared->n_counters) {
		const struct opvm_counter *counter = &shared->counters[entry->code];

		entry->tail_calls = __atomic_load_n(&counter->tail_calls, __ATOMIC_RELAXED);
		entry->calls = entry->tail_calls +
			       __atomic_load_n(&counter->plain_calls, __ATOMIC_RELAXED);
	}
	if (!entry->name || (info->file && !entry->file) || !copy_places(arena, tally, entry))
		return NULL;
	return entry;
}

static bool fill(struct snapshot *snapshot, struct vm_profiler *vm)
{
	const struct vm_results *results = &vm->results;
	struct opvm_result *result = &snapshot->result;

	vm_sampler_drain(vm);
	*result = (struct opvm_result){
		.entries = op_arena_array(&snapshot->arena, results->tallies.count + 1,
					  sizeof(void *)),
		.samples = results->samples,
		.ns = results->ns,
		.idle_samples = __atomic_load_n(&vm->idle_samples, __ATOMIC_RELAXED),
		.lost_samples = vm_untallied_samples(results),
		.lost_calls = results->lost_calls,
	};
	if (!result->entries)
		return false;
	op_map_for_each(slot, &results->tallies) {
		struct opvm_entry *entry =
			make_entry(&snapshot->arena, &vm->shared, (struct vm_tally *)slot->value);

		if (!entry)
			return false;
		result->entries[result->n_entries++] = entry;
		result->calls += entry->calls;
	}
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct opvm_entry *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->ns != b->ns)
		return OP_COMPARE(b->ns, a->ns);
	if (a->calls != b->calls)
		return OP_COMPARE(b->calls, a->calls);
	return OP_COMPARE(b->total_ns, a->total_ns) ?: OP_COMPARE(a->code, b->code);
}

static int compare_places(const void *left, const void *right)
{
	const struct opvm_place *a = *(void *const *)left, *b = *(void *const *)right;

	return OP_COMPARE(a->pc, b->pc);
}

static void sort(struct opvm_result *result)
{
	int saved = errno;

	op_sort(result->entries, result->n_entries, sizeof(void *), compare_entries);
	for (size_t i = 0; i < result->n_entries; i++)
		op_sort(result->entries[i]->places, result->entries[i]->n_places, sizeof(void *),
			compare_places);
	errno = saved;
}

AGENT_EXPORT int opvm_result(struct opvm *shared, struct opvm_result **ret)
{
	struct snapshot *snapshot;
	bool is_filled;

	if (!shared || !ret)
		return OPVM_ERR_ARGUMENT;
	if (!vm_lock())
		return OPVM_ERR_MEMORY;
	snapshot = calloc(1, sizeof(*snapshot));
	is_filled = snapshot && fill(snapshot, (struct vm_profiler *)shared);
	vm_unlock();
	if (!is_filled) {
		opvm_result_free((struct opvm_result *)snapshot);
		return OPVM_ERR_MEMORY;
	}
	sort(&snapshot->result);
	*ret = &snapshot->result;
	return OPVM_OK;
}

AGENT_EXPORT void opvm_result_free(struct opvm_result *result)
{
	struct snapshot *snapshot = (struct snapshot *)result;

	if (snapshot)
		op_arena_release(&snapshot->arena);
	free(snapshot);
}
