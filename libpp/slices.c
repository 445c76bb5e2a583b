// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/slices.h"

#include "libpp/source.h"
#include "libutil/array.h"
#include "libutil/scoped.h"
#include "libutil/times.h"

/* Steps start at round local times. */
static uint64_t step_start(uint64_t real_ns, uint64_t step_ns)
{
	return real_ns - (real_ns + (uint64_t)op_zone_offset_ns(real_ns)) % step_ns;
}

static uint64_t next_step(uint64_t step_ns)
{
	static const unsigned seconds[] = { 1,	 2,    5,    10,   30,	  60,	 120,	300,
					    600, 1800, 3600, 7200, 10800, 21600, 43200, 86400 };

	for (size_t i = 0; i < OP_COUNT(seconds); i++)
		if (seconds[i] * OP_NS_PER_S > step_ns)
			return seconds[i] * OP_NS_PER_S;
	return 2 * step_ns;
}

static int compare_times(const void *a, const void *b)
{
	return OP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Only steps with a segment count, so that a stray one from 1970 does not coarsen the rest. */
static bool are_few_enough(const uint64_t *starts, size_t count, uint64_t step_ns, size_t max)
{
	uint64_t end_ns = 0;

	for (size_t i = 0, n_steps = 0; i < count; i++) {
		if (starts[i] < end_ns)
			continue;
		if (++n_steps > max)
			return false;
		end_ns = step_start(starts[i], step_ns) + step_ns;
	}
	return true;
}

bool pp_slices_plan(struct pp_loader *loader)
{
	const struct pp_slicing *slicing = &loader->profile->options.slicing;
	struct pp_source *source = loader->profile->source;
	OP_SCOPED(op_drop_memory) uint64_t *starts = NULL;
	size_t count = 0;

	if (!slicing->max_slices || (slicing->needs_epochs && !pp_source_has_epochs(source)))
		return true;
	loader->step_ns = slicing->step_ns;
	if (loader->step_ns)
		return true;
	starts = calloc(pp_source_count(source) + 1, sizeof(*starts));
	if (!starts)
		return false;
	for (size_t i = 0; i < pp_source_count(source); i++)
		count += pp_source_start(source, i, &starts[count]);
	op_sort(starts, count, sizeof(*starts), compare_times);
	do
		loader->step_ns = next_step(loader->step_ns);
	while (loader->step_ns < UINT64_MAX / 4 &&
	       !are_few_enough(starts, count, loader->step_ns, slicing->max_slices));
	return true;
}

bool pp_slices_enter(struct pp_loader *loader, const struct odb_segment *segment)
{
	struct pp_profile *profile = loader->profile;
	const struct odb_span span = odb_segment_span(segment);
	uint64_t key;

	if (!loader->step_ns)
		return true;
	key = step_start(span.start_ns, loader->step_ns);
	loader->slice = (uint32_t)op_map_get(&loader->slices.map, key) - 1;
	if (loader->slice == PP_NO_INDEX) {
		loader->slice = profile->n_slices;
		if (!op_reserve(profile->slices, loader->slices.capacity, profile->n_slices + 1) ||
		    !op_map_add(&loader->slices.map, key, profile->n_slices + 1))
			return false;
		profile->slices[profile->n_slices++] = (struct pp_coverage){ 0 };
	}
	pp_coverage_take(&profile->slices[loader->slice], span);
	return true;
}

struct numbered {
	struct pp_coverage slice;
	uint32_t index;
};

static int compare_slices(const void *a, const void *b)
{
	return compare_times(&((const struct numbered *)a)->slice.span.start_ns,
			     &((const struct numbered *)b)->slice.span.start_ns);
}

bool pp_slices_finish(struct pp_profile *profile)
{
	const size_t count = profile->n_slices;
	OP_SCOPED(op_drop_memory) struct numbered *order = calloc(count + 1, sizeof(*order));
	OP_SCOPED(op_drop_memory) uint32_t *places = calloc(count + 1, sizeof(*places));

	if (!order || !places)
		return false;
	for (size_t i = 0; i < count; i++)
		order[i] = (struct numbered){ profile->slices[i], i };
	op_sort(order, count, sizeof(*order), compare_slices);
	for (size_t i = 0; i < count; i++) {
		profile->slices[i] = order[i].slice;
		places[order[i].index] = i;
	}
	for (size_t i = 0; i < profile->n_contexts; i++)
		profile->contexts[i].slice = places[profile->contexts[i].slice];
	return true;
}
