// SPDX-License-Identifier: LGPL-2.1-or-later
/* From an agent's running totals to the measures. */
#include <string.h>

#include "libdb/blocks.h"
#include "libutil/array.h"
#include "libutil/map.h"
#include "libutil/scoped.h"

#define MAX_MEASURE_COLUMNS 3

static const struct {
	const char *description;
	const char *of_descriptors;
	struct odb_column columns[MAX_MEASURE_COLUMNS];
} measures[ODB_N_MEASURES] = {
	{ "Blocks allocated", "Descriptors opened", { { "blocks", "count", ODB_MERGE_SUM } } },
	{ "Bytes allocated", NULL, { { "bytes", "bytes", ODB_MERGE_SUM } } },
	{ "Blocks that replaced another", NULL, { { "blocks", "count", ODB_MERGE_SUM } } },
	{ "Blocks freed within 1 ms",
	  "Descriptors closed within 1 ms",
	  { { "blocks", "count", ODB_MERGE_SUM } } },
	{ "Lifespans of freed blocks",
	  "Lifespans of closed descriptors",
	  { { "lifespan", "ns", ODB_MERGE_SUM }, { "blocks", "count", ODB_MERGE_SUM } } },
	{ "Bytes in use at the peak",
	  "Descriptors open at the peak",
	  { { "bytes", "bytes", ODB_MERGE_SUM } } },
	{ "Bytes never freed",
	  "Descriptors never closed",
	  { { "bytes", "bytes", ODB_MERGE_SUM }, { "blocks", "count", ODB_MERGE_SUM } } },
	{ "Blocks, where they were freed",
	  "Descriptors, where they were closed",
	  { { "blocks", "count", ODB_MERGE_SUM } } },
	{ "Blocks by size",
	  NULL,
	  { { "blocks", "count", ODB_MERGE_SUM },
	    { "bytes", "bytes", ODB_MERGE_SUM },
	    { "largest", "bytes", ODB_MERGE_MAX } } },
};

/* All lanes and roles of one stack. */
struct sums {
	struct odb_row row;
	uint64_t values[ODB_N_MEASURES][MAX_MEASURE_COLUMNS];
};

struct settling {
	struct odb_segment *segment;
	enum odb_resource resource;
	uint32_t running;
	bool keeps_zeros;
	uint32_t metrics[ODB_N_MEASURES];
	uint64_t peak_number, peak_ns;
	struct op_map by_stack;
	struct sums *sums;
	size_t n_sums, capacity;
};

static void release_settling(struct settling *settling)
{
	op_map_release(&settling->by_stack);
	free(settling->sums);
}

static bool grow_by_one(void *items_pointer, size_t count, size_t item_bytes)
{
	void *items = reallocarray(*(void **)items_pointer, count + 1, item_bytes);

	if (items)
		*(void **)items_pointer = items;
	return items;
}

static bool is_main_measure(enum odb_resource resource, enum odb_measure measure)
{
	return resource == ODB_RESOURCE_HEAP &&
	       (measure <= ODB_MEASURE_BYTES || measure == ODB_MEASURE_PEAK ||
		measure == ODB_MEASURE_LEAKED);
}

static bool define_measures(struct settling *settling)
{
	struct odb_segment *segment = settling->segment;
	bool is_descriptor = settling->resource == ODB_RESOURCE_DESCRIPTOR;
	uint64_t sample_bytes = segment->metrics[settling->running].count;

	for (enum odb_measure m = 0; m < ODB_N_MEASURES; m++) {
		struct odb_metric metric = {
			.name = odb_measure_name(settling->resource, m),
			.description = is_descriptor ? measures[m].of_descriptors
						     : measures[m].description,
			.count = sample_bytes,
			.unit_mask_description = "",
			.shape = m == ODB_MEASURE_SIZES ? ODB_SHAPE_FLAT : ODB_SHAPE_STACKS,
			.is_minor = !is_main_measure(settling->resource, m),
		};

		if (!metric.name)
			continue;
		for (size_t c = 0; c < MAX_MEASURE_COLUMNS && measures[m].columns[c].name; c++) {
			metric.columns[metric.n_columns++] = measures[m].columns[c];
			if (is_descriptor && strcmp(metric.columns[c].unit, "ns") != 0)
				metric.columns[c] =
					(struct odb_column){ .name = c ? "blocks" : "fds",
							     .unit = "count" };
		}
		/* The first takes the place of the running totals. */
		if (m && !grow_by_one(&segment->metrics, segment->n_metrics, sizeof(metric)))
			return false;
		settling->metrics[m] = m ? segment->n_metrics++ : settling->running;
		segment->metrics[settling->metrics[m]] = metric;
	}
	return true;
}

static void find_peak(struct settling *settling, const struct odb_table *table)
{
	for (size_t i = 0; i < table->n_rows; i++) {
		const uint64_t *values = &table->values[i * ODB_N_RUNNING_COLUMNS];

		if (table->rows[i].detail % ODB_N_ROLES != ODB_ROLE_PEAK)
			continue;
		settling->peak_number = values[ODB_PEAK_NUMBER];
		settling->peak_ns = values[ODB_PEAK_TIME];
	}
}

static struct sums *sums_of(struct settling *settling, struct odb_row row)
{
	uint64_t hash = op_hash_mix(op_hash_mix(row.offset, row.caller), row.context);
	struct op_map_probe probe = op_map_probe(&settling->by_stack, hash);

	row.detail = 0;
	for (uintptr_t found; (found = op_map_next(&probe));)
		if (!memcmp(&settling->sums[found - 1].row, &row, sizeof(row)))
			return &settling->sums[found - 1];
	if (!op_reserve(settling->sums, settling->capacity, settling->n_sums + 1) ||
	    !op_map_add(&settling->by_stack, hash, settling->n_sums + 1))
		return NULL;
	settling->sums[settling->n_sums] = (struct sums){ .row = row };
	return &settling->sums[settling->n_sums++];
}

static void add_running(struct sums *sums, enum odb_role role, const uint64_t *values,
			uint64_t peak_number)
{
	uint64_t(*to)[MAX_MEASURE_COLUMNS] = sums->values, blocks = values[ODB_RUNNING_BLOCKS];

	if (role == ODB_ROLE_RELEASE)
		to[ODB_MEASURE_RELEASES][0] += blocks;
	if (role == ODB_ROLE_SIZE) {
		uint64_t *size = to[ODB_MEASURE_SIZES];

		size[0] += blocks;
		size[1] += values[ODB_RUNNING_BYTES];
		size[ODB_SIZE_LARGEST] = OP_MAX(size[ODB_SIZE_LARGEST], values[ODB_SIZE_LARGEST]);
	}
	if (role > ODB_ROLE_REALLOCATION)
		return;
	to[ODB_MEASURE_BLOCKS][0] += blocks;
	to[ODB_MEASURE_BYTES][0] += values[ODB_RUNNING_BYTES];
	to[ODB_MEASURE_REALLOCATIONS][0] += role == ODB_ROLE_REALLOCATION ? blocks : 0;
	to[ODB_MEASURE_SHORT_LIVED][0] += values[ODB_RUNNING_SHORT_LIVED];
	to[ODB_MEASURE_LIFESPAN][0] += values[ODB_RUNNING_LIFESPAN];
	to[ODB_MEASURE_LIFESPAN][1] += values[ODB_RUNNING_FREED];
	to[ODB_MEASURE_PEAK][0] += values[ODB_RUNNING_PEAK] >= peak_number
					   ? values[ODB_RUNNING_HELD_AT_PEAK]
					   : values[ODB_RUNNING_HELD];
	to[ODB_MEASURE_LEAKED][0] += values[ODB_RUNNING_HELD];
	to[ODB_MEASURE_LEAKED][1] += blocks - values[ODB_RUNNING_FREED];
}

/* A reader may see one lane free a block before it sees another allocate it. */
static void clamp(uint64_t *value)
{
	if (*value > INT64_MAX)
		*value = 0;
}

static bool is_kept(const struct settling *settling,
		    const uint64_t values[static MAX_MEASURE_COLUMNS])
{
	return settling->keeps_zeros || values[0] || values[1];
}

static bool add_table(struct settling *settling, uint32_t image, enum odb_measure measure)
{
	struct odb_segment *segment = settling->segment;
	struct odb_table table = { .image = image, .metric = settling->metrics[measure] };
	size_t n_columns = segment->metrics[table.metric].n_columns, count = 0;

	for (size_t i = 0; table.metric && i < settling->n_sums; i++)
		count += is_kept(settling, settling->sums[i].values[measure]);
	if (!count)
		return true;
	table.rows = op_arena_array(&segment->arena, count, sizeof(*table.rows));
	table.values = op_arena_array(&segment->arena, count, n_columns * sizeof(*table.values));
	if (!table.rows || !table.values ||
	    !grow_by_one(&segment->tables, segment->n_tables, sizeof(table)))
		return false;
	for (const struct sums *sums = settling->sums; table.n_rows < count; sums++) {
		if (!is_kept(settling, sums->values[measure]))
			continue;
		for (size_t c = 0; c < n_columns; c++)
			table.values[table.n_rows * n_columns + c] = sums->values[measure][c];
		table.rows[table.n_rows++] = sums->row;
	}
	segment->tables[segment->n_tables++] = table;
	return true;
}

static bool settle_table(struct settling *settling, struct odb_table table)
{
	op_map_release(&settling->by_stack);
	settling->n_sums = 0;
	for (size_t i = 0; i < table.n_rows; i++) {
		struct sums *sums = sums_of(settling, table.rows[i]);

		if (!sums)
			return false;
		add_running(sums, table.rows[i].detail % ODB_N_ROLES,
			    &table.values[i * ODB_N_RUNNING_COLUMNS], settling->peak_number);
	}
	for (size_t i = 0; i < settling->n_sums; i++) {
		clamp(&settling->sums[i].values[ODB_MEASURE_PEAK][0]);
		clamp(&settling->sums[i].values[ODB_MEASURE_LEAKED][0]);
		clamp(&settling->sums[i].values[ODB_MEASURE_LEAKED][1]);
	}
	for (enum odb_measure measure = 0; measure < ODB_N_MEASURES; measure++)
		if (!add_table(settling, table.image, measure))
			return false;
	return true;
}

static bool add_counter(const struct settling *settling, const char *prefix, uint64_t value)
{
	struct odb_segment *segment = settling->segment;
	const char *name = op_arena_printf(&segment->arena, "%s%s", prefix,
					   odb_resource_name(settling->resource));

	if (!name ||
	    !grow_by_one(&segment->counters, segment->n_counters, sizeof(*segment->counters)))
		return false;
	segment->counters[segment->n_counters++] = (struct odb_counter){ name, 0, value };
	return true;
}

static bool settle(struct odb_segment *segment, enum odb_resource resource, uint32_t running,
		   bool keeps_zeros)
{
	OP_SCOPED(release_settling)
	struct settling settling = { .segment = segment,
				     .resource = resource,
				     .running = running,
				     .keeps_zeros = keeps_zeros };
	size_t n_old = segment->n_tables, n_kept = 0;

	for (size_t i = 0; i < n_old; i++)
		if (segment->tables[i].metric == running)
			find_peak(&settling, &segment->tables[i]);
	if (!define_measures(&settling))
		return false;
	for (size_t i = 0; i < n_old; i++)
		if (segment->tables[i].metric == running &&
		    !settle_table(&settling, segment->tables[i]))
			return false;
	for (size_t i = 0; i < segment->n_tables; i++)
		if (i >= n_old || segment->tables[i].metric != running)
			segment->tables[n_kept++] = segment->tables[i];
	segment->n_tables = n_kept;
	return add_counter(&settling, ODB_COUNTER_PROCESSES, 1) &&
	       add_counter(&settling, ODB_COUNTER_PEAK_NS,
			   settling.peak_ns - OP_MIN(settling.peak_ns, segment->origin.start_ns));
}

bool odb_settle_blocks(struct odb_segment *segment, bool keeps_zeros)
{
	for (uint32_t i = 1; i < segment->n_metrics; i++)
		for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++)
			if (segment->metrics[i].n_columns == ODB_N_RUNNING_COLUMNS &&
			    !strcmp(segment->metrics[i].name,
				    odb_running_metric(resource, 0).name) &&
			    !settle(segment, resource, i, keeps_zeros))
				return false;
	return true;
}
