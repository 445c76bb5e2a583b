// SPDX-License-Identifier: GPL-2.0-or-later
#include "libpp/heap_map.h"

#include <stdlib.h>

#include "libutil/array.h"
#include "libutil/text.h"

#define MAX_HEADER_BYTES 31
/* A gap up to this is a hole wherever it is. */
#define NEAR_BYTES (64 * OP_KIB)
/* The C library aligns the arenas of threads to their size, and maps large blocks one by one. */
#define ARENA_BYTES (64 * OP_MIB)
#define MAPPED_FROM_BYTES (128 * OP_KIB - PP_PAGE_BYTES)
/* Nothing else is mapped this close above the first arena, which grows by brk(). */
#define ABOVE_BREAK_BYTES (1024 * OP_GIB)
/* Nor has the heap other blocks this close below, where the program's own data is. */
#define BELOW_BREAK_BYTES OP_GIB

struct arena {
	uint64_t start, end;
};

/* The peak is after so many of a resource's events; times alone can be equal. */
struct search {
	struct pp_heap_map *maps;
	struct {
		uint64_t n_events, held, peak, peak_event;
	} of[ODB_N_RESOURCES];
};

static bool add_block(void *maps, struct pp_block *block)
{
	struct pp_heap_map *map = (struct pp_heap_map *)maps + block->resource;

	if (!op_reserve(map->blocks, map->capacity, map->n_blocks + 1))
		return false;
	map->blocks[map->n_blocks++] = (struct pp_extent){ block->address, block->bytes };
	return true;
}

static bool rise(void *context, struct pp_block *block)
{
	struct search *search = context;
	__auto_type own = &search->of[block->resource];

	own->n_events++;
	own->held += block->bytes;
	if (own->held > own->peak) {
		own->peak = own->held;
		own->peak_event = own->n_events;
		search->maps[block->resource].time_ns = block->start_ns;
	}
	return true;
}

static bool fall(void *context, const struct pp_block *block)
{
	((struct search *)context)->of[block->resource].held -= block->bytes;
	return true;
}

static bool mark_if_before(void *context, struct pp_block *block)
{
	__auto_type own = &((struct search *)context)->of[block->resource];

	block->row = ++own->n_events <= own->peak_event;
	return true;
}

static bool keep_if_after(void *context, const struct pp_block *block)
{
	struct search *search = context;
	struct pp_block copy = *block;

	return !block->row ||
	       search->of[block->resource].n_events < search->of[block->resource].peak_event ||
	       add_block(search->maps, &copy);
}

static bool find_peaks(struct pp_heap_map *maps, struct pp_block_log *log, struct op_error *err)
{
	struct search search = { .maps = maps };

	if (!pp_block_log_replay(log, &(struct pp_block_visitor){ rise, fall, &search }, err))
		return false;
	for (size_t i = 0; i < ODB_N_RESOURCES; i++)
		search.of[i].n_events = 0;
	return pp_block_log_replay(
		log, &(struct pp_block_visitor){ mark_if_before, keep_if_after, &search }, err);
}

static int compare_addresses(const void *a, const void *b)
{
	return OP_COMPARE(((const struct pp_extent *)a)->address,
			  ((const struct pp_extent *)b)->address);
}

static bool is_mapped_alone(const struct pp_extent *block)
{
	return block->bytes >= MAPPED_FROM_BYTES &&
	       block->address % PP_PAGE_BYTES <= 2 * sizeof(uint64_t);
}

/* Empty if its start was not recorded, and blocks of @resource may be in the program's data. */
static struct arena first_arena(const struct odb_segment *segment, enum odb_resource resource)
{
	uint64_t start = odb_segment_counter(segment, 0, ODB_COUNTER_FIRST_BREAK);
	uint64_t inside = odb_segment_counter(segment, 0, ODB_COUNTER_BREAK);

	if (!start && resource != ODB_RESOURCE_HEAP)
		return (struct arena){ 0 };
	return (struct arena){ start ?: inside - OP_MIN(inside, BELOW_BREAK_BYTES),
			       inside + ABOVE_BREAK_BYTES };
}

/* Which addresses the allocator owns is not recorded, so this goes by what allocators do. */
static bool are_neighbours(const struct pp_extent *low, const struct pp_extent *high,
			   struct arena first)
{
	uint64_t end = low->address + low->bytes;

	if (low->address < first.start && high->address >= first.start)
		return false;
	if (high->address <= end + NEAR_BYTES ||
	    (low->address >= first.start && high->address < first.end))
		return true;
	return end / ARENA_BYTES == high->address / ARENA_BYTES && !is_mapped_alone(low) &&
	       !is_mapped_alone(high);
}

/* Blocks of pools may lie within each other. */
static void count_block(struct pp_waste *waste, const struct pp_extent *block, uint64_t reached,
			bool is_first)
{
	uint64_t start = OP_MAX(block->address, reached),
		 end = OP_MAX(block->address + block->bytes, start);
	uint64_t gap = is_first ? 0 : start - reached;
	uint64_t first_page =
		OP_MAX(start / PP_PAGE_BYTES * PP_PAGE_BYTES, OP_ROUND_UP(reached, PP_PAGE_BYTES));

	waste->n_blocks++;
	waste->used_bytes += end - start;
	waste->span_bytes += gap + end - start;
	waste->page_bytes += OP_MAX(OP_ROUND_UP(end, PP_PAGE_BYTES), first_page) - first_page;
	if (gap > MAX_HEADER_BYTES) {
		waste->n_holes++;
		waste->largest_hole_bytes = OP_MAX(waste->largest_hole_bytes, gap);
	}
}

static bool find_regions(struct pp_heap_map *map, struct arena first)
{
	uint64_t reached = 0;
	size_t capacity = 0;

	op_sort(map->blocks, map->n_blocks, sizeof(*map->blocks), compare_addresses);
	for (size_t i = 0; i < map->n_blocks; i++) {
		const struct pp_extent *block = &map->blocks[i];
		bool is_first = !i || (block->address > reached &&
				       !are_neighbours(block - 1, block, first));

		if (is_first) {
			if (!op_reserve(map->regions, capacity, map->n_regions + 1))
				return false;
			map->regions[map->n_regions++] = (struct pp_region){ .first = i };
		}
		count_block(&map->regions[map->n_regions - 1].waste, block, reached, is_first);
		count_block(&map->total, block, reached, is_first);
		reached = OP_MAX(reached, block->address + block->bytes);
	}
	return true;
}

bool pp_heap_maps_build(struct pp_heap_map maps[static ODB_N_RESOURCES], struct pp_block_log *log,
			size_t snapshot, struct op_error *err)
{
	const struct pp_block_visitor adder = { add_block, NULL, maps };

	if (snapshot ? !pp_block_log_replay_snapshot(log, snapshot - 1, &adder, err)
		     : !find_peaks(maps, log, err))
		return false;
	for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++) {
		maps[resource].resource = resource;
		maps[resource].snapshot = snapshot;
		if (snapshot)
			maps[resource].time_ns = log->snapshots[snapshot - 1].time_ns;
		if (!find_regions(&maps[resource], first_arena(log->segment, resource)))
			return op_fail_memory(err);
	}
	return true;
}

void pp_heap_maps_release(struct pp_heap_map (*maps)[ODB_N_RESOURCES])
{
	for (size_t i = 0; i < ODB_N_RESOURCES; i++) {
		free((*maps)[i].blocks);
		free((*maps)[i].regions);
		(*maps)[i] = (struct pp_heap_map){ 0 };
	}
}

void pp_add_moment(struct op_buffer *out, const struct pp_heap_map *map)
{
	if (map->snapshot)
		op_buffer_printf(out, "at snapshot %zu", map->snapshot);
	else
		op_buffer_add_text(out, "at the peak");
	op_buffer_printf(out, ", after %s", op_format_duration(map->time_ns, (char[24]){ 0 }));
}
