// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/allocations.h"

#include <string.h>

#include "libutil/array.h"
#include "libutil/map.h"
#include "libutil/scoped.h"

#define NO_MEASURE ODB_N_MEASURES

struct gathering {
	struct pp_allocations *all;
	size_t capacity;
	struct op_map index;
	enum odb_measure *measures; /* By class. */
	uint64_t *node_hashes;
};

static void release_gathering(struct gathering *gathering)
{
	op_map_release(&gathering->index);
	free(gathering->measures);
	free(gathering->node_hashes);
}

unsigned pp_profile_resources(const struct pp_profile *profile)
{
	enum odb_resource resource;
	enum odb_measure measure;
	unsigned found = 0;

	for (size_t c = 0; c < profile->n_classes; c++)
		if (odb_measure_find(&profile->classes[c].metric, &resource, &measure))
			found |= 1U << resource;
	return found;
}

const struct pp_frame *pp_next_frame(const struct pp_profile *profile, struct pp_frame_walk *walk)
{
	if (walk->n_seen == profile->places[walk->place].n_frames) {
		if (walk->caller < ODB_FIRST_NODE)
			return NULL;
		*walk = (struct pp_frame_walk){ profile->nodes[walk->caller].place,
						profile->nodes[walk->caller].parent, 0 };
	}
	return pp_place_frame(profile, walk->place) - walk->n_seen++;
}

static uint64_t hash_of_line(uint64_t hash, const struct pp_frame *frame)
{
	return op_hash_mix(op_hash_mix(hash, frame->symbol->index), frame->line ?: ~frame->address);
}

static uint64_t hash_of_place(const struct pp_profile *profile, uint64_t hash, uint32_t index)
{
	const struct pp_place *place = &profile->places[index];

	for (size_t f = 0; f < place->n_frames; f++)
		hash = hash_of_line(hash, &profile->frames[place->first_frame + f]);
	return hash;
}

static void add_item(struct pp_allocation *to, const struct pp_allocation *item)
{
	for (size_t i = 0; i < PP_N_FIGURES; i++)
		to->figures[i] += item->figures[i];
	to->lifespans_ns += item->lifespans_ns;
	if (to->figures[PP_FIGURE_FREED])
		to->figures[PP_FIGURE_LIFESPAN] = (uint64_t)OP_MIN(
			to->lifespans_ns / (double)to->figures[PP_FIGURE_FREED], 0x1p63);
}

static struct pp_allocation item_of(const struct pp_allocations *all, const struct pp_entry *entry,
				    enum odb_measure measure)
{
	static const enum pp_figure figures[] = {
		[ODB_MEASURE_BLOCKS] = PP_FIGURE_BLOCKS,
		[ODB_MEASURE_BYTES] = PP_FIGURE_BYTES,
		[ODB_MEASURE_REALLOCATIONS] = PP_FIGURE_REALLOCATIONS,
		[ODB_MEASURE_SHORT_LIVED] = PP_FIGURE_SHORT_LIVED,
		[ODB_MEASURE_LIFESPAN] = PP_FIGURE_FREED,
		[ODB_MEASURE_PEAK] = PP_FIGURE_PEAK,
		[ODB_MEASURE_LEAKED] = PP_FIGURE_LEAKED,
	};
	const uint64_t *values = &all->profile->values[entry->first_value];
	uint64_t second = pp_entry_class(all->profile, entry)->metric.n_columns > 1 ? values[1] : 0;
	struct pp_allocation item = { 0 };

	item.figures[figures[measure]] = measure == ODB_MEASURE_LIFESPAN ? second : values[0];
	if (measure == ODB_MEASURE_LIFESPAN)
		item.lifespans_ns = (double)values[0];
	if (measure == ODB_MEASURE_LEAKED)
		item.figures[PP_FIGURE_LEAKED_BLOCKS] = second;
	return item;
}

static bool add_entry(struct gathering *gathering, const struct pp_entry *entry,
		      enum odb_measure measure)
{
	struct pp_allocations *all = gathering->all;
	uint64_t hash =
		hash_of_place(all->profile, gathering->node_hashes[entry->caller], entry->place);
	uintptr_t found = op_map_get(&gathering->index, hash);
	struct pp_allocation item = item_of(all, entry, measure);

	if (!found) {
		found = all->count + 1;
		if (!op_reserve(all->items, gathering->capacity, found) ||
		    !op_map_add(&gathering->index, hash, found))
			return false;
		all->items[all->count++] =
			(struct pp_allocation){ .place = entry->place, .caller = entry->caller };
	}
	add_item(&all->items[found - 1], &item);
	add_item(&all->total, &item);
	return true;
}

static void add_size(struct pp_allocations *all, const struct pp_entry *entry)
{
	const struct pp_profile *profile = all->profile;
	const struct pp_place *place = &profile->places[entry->place];
	const uint64_t *values = &profile->values[entry->first_value];
	uint32_t bin;

	if (profile->images[place->image]->record.kind != ODB_IMAGE_NAMED ||
	    pp_entry_class(profile, entry)->metric.n_columns <= ODB_SIZE_LARGEST)
		return;
	bin = OP_MIN(profile->names[place->offset].line, ODB_N_SIZE_BINS - 1);
	all->sizes[bin].blocks += values[0];
	all->sizes[bin].bytes += values[1];
	all->sizes[bin].most = OP_MAX(all->sizes[bin].most, values[ODB_SIZE_LARGEST]);
}

static void pack_sizes(struct pp_allocations *all)
{
	for (unsigned bin = 0; bin < ODB_N_SIZE_BINS; bin++) {
		struct pp_size size = all->sizes[bin];

		size.least =
			size.bytes == size.blocks * size.most ? size.most : odb_size_bin_start(bin);
		if (size.blocks)
			all->sizes[all->n_sizes++] = size;
	}
}

static void note_classes(struct gathering *gathering)
{
	struct pp_allocations *all = gathering->all;
	const struct pp_profile *profile = all->profile;
	char name[64];

	for (size_t c = 0; c < profile->n_classes; c++) {
		const struct odb_metric *metric = &profile->classes[c].metric;
		enum odb_resource resource;

		if (odb_measure_find(metric, &resource, &gathering->measures[c]) &&
		    resource == all->resource)
			all->sample_bytes = OP_MAX(all->sample_bytes, metric->count);
		else
			gathering->measures[c] = NO_MEASURE;
	}
	snprintf(name, sizeof(name), ODB_COUNTER_PROCESSES "%s", odb_resource_name(all->resource));
	all->n_processes = pp_profile_tally(profile, name);
	snprintf(name, sizeof(name), ODB_COUNTER_PEAK_NS "%s", odb_resource_name(all->resource));
	all->peak_ns = pp_profile_tally(profile, name);
}

bool pp_allocations_gather(struct pp_allocations *all, struct pp_profile *profile,
			   enum odb_resource resource)
{
	OP_SCOPED(release_gathering) struct gathering gathering = { .all = all };

	all->profile = profile;
	all->resource = resource;
	all->sizes = calloc(ODB_N_SIZE_BINS, sizeof(*all->sizes));
	gathering.measures = calloc(profile->n_classes, sizeof(*gathering.measures));
	gathering.node_hashes = calloc(profile->n_nodes, sizeof(*gathering.node_hashes));
	if (!all->sizes || !gathering.measures || !gathering.node_hashes)
		return false;
	note_classes(&gathering);
	gathering.node_hashes[ODB_NODE_TRUNCATED] = op_hash_mix(0, UINT32_MAX);
	for (size_t i = ODB_FIRST_NODE; i < profile->n_nodes; i++)
		gathering.node_hashes[i] =
			hash_of_place(profile, gathering.node_hashes[profile->nodes[i].parent],
				      profile->nodes[i].place);
	for (size_t i = 0; i < profile->n_entries; i++) {
		const struct pp_entry *entry = &profile->entries[i];
		enum odb_measure measure =
			gathering.measures[profile->contexts[entry->context].class_index];

		if (measure == ODB_MEASURE_SIZES)
			add_size(all, entry);
		if (measure <= ODB_MEASURE_LEAKED && !add_entry(&gathering, entry, measure))
			return false;
	}
	pack_sizes(all);
	return true;
}

bool pp_allocations_by_allocator(struct pp_allocations *all, const struct pp_wrappers *wrappers,
				 bool by_line)
{
	OP_SCOPED(op_drop_memory) bool *is_wrapper = pp_find_wrappers(all->profile, wrappers);
	OP_SCOPED(op_map_release) struct op_map index = { 0 };
	size_t n_stacks = all->count;

	if (!is_wrapper)
		return false;
	all->count = 0;
	for (size_t i = 0; i < n_stacks; i++) {
		struct pp_allocation stack = all->items[i], *item;
		const struct pp_frame *frame =
			pp_allocator_frame(all->profile, is_wrapper, stack.place, stack.caller);
		uint64_t key = by_line ? hash_of_line(0, frame) : frame->symbol->index;
		uintptr_t found = op_map_get(&index, key);

		if (!found && !op_map_add(&index, key, all->count + 1))
			return false;
		item = &all->items[found ? found - 1 : all->count++];
		if (!found)
			*item = (struct pp_allocation){ .name = pp_symbol_name(all->profile,
									       frame->symbol) };
		add_item(item, &stack);
		if (found && stack.figures[PP_FIGURE_BLOCKS] <= item->stack_blocks)
			continue;
		item->stack_blocks = stack.figures[PP_FIGURE_BLOCKS];
		item->place = stack.place;
		item->caller = stack.caller;
		item->frame = frame;
	}
	return true;
}

struct order {
	enum pp_figure figure;
	bool reverse;
};

static int compare_items(const void *left, const void *right, void *context)
{
	const struct order *order = context;
	const struct pp_allocation *a = order->reverse ? right : left,
				   *b = order->reverse ? left : right;
	int by_key = order->figure == PP_N_FIGURES
			     ? strcmp(a->name ?: "", b->name ?: "")
			     : OP_COMPARE(b->figures[order->figure], a->figures[order->figure]);

	for (enum pp_figure figure = 0; !by_key && figure <= PP_FIGURE_BYTES; figure++)
		by_key = OP_COMPARE(b->figures[figure], a->figures[figure]);
	return by_key ?: strcmp(a->name ?: "", b->name ?: "") ?: OP_COMPARE(a->place, b->place) ?:
		       OP_COMPARE(a->caller, b->caller);
}

void pp_allocations_sort(struct pp_allocations *all, enum pp_figure figure, bool reverse)
{
	if (all->count)
		qsort_r(all->items, all->count, sizeof(*all->items), compare_items,
			&(struct order){ figure, reverse });
}

void pp_allocations_release(struct pp_allocations *all)
{
	free(all->items);
	free(all->sizes);
	*all = (struct pp_allocations){ 0 };
}
