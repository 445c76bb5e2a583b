// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/blocks.h"

#include <string.h>
#include <strings.h>

#include "libutil/scoped.h"
#include "libutil/strings.h"

static const struct {
	const char *name;
	const char *running;
	const char *measures[ODB_N_MEASURES];
} resources[ODB_N_RESOURCES] = {
	{ "heap",
	  "RUNNING_HEAP",
	  { "ALLOC_BLOCKS", "ALLOC_BYTES", "ALLOC_REALLOCS", "ALLOC_SHORT_LIVED", "ALLOC_LIFESPAN",
	    "PEAK_BYTES", "LEAKED_BYTES", "ALLOC_RELEASES", "ALLOC_SIZES" } },
	{ "pool",
	  "RUNNING_POOL",
	  { "POOL_BLOCKS", "POOL_BYTES", "POOL_REALLOCS", "POOL_SHORT_LIVED", "POOL_LIFESPAN",
	    "POOL_PEAK_BYTES", "POOL_LEAKED_BYTES", "POOL_RELEASES", "POOL_SIZES" } },
	{ "mapping",
	  "RUNNING_MAPPING",
	  { "MAP_BLOCKS", "MAP_BYTES", "MAP_REALLOCS", "MAP_SHORT_LIVED", "MAP_LIFESPAN",
	    "MAP_PEAK_BYTES", "MAP_LEAKED_BYTES", "MAP_RELEASES", "MAP_SIZES" } },
	{ "fd",
	  "RUNNING_FD",
	  { "FD_OPENED", NULL, NULL, "FD_SHORT_LIVED", "FD_LIFESPAN", "FD_PEAK", "FD_LEAKED",
	    "FD_RELEASES", NULL } },
};

const char *odb_resource_name(enum odb_resource resource)
{
	return resources[resource].name;
}

/* "maps", "fds" and so on are understood too. */
static bool is_name_of(const char *word, enum odb_resource resource)
{
	size_t len = strlen(word);

	len -= len > 2 && (word[len - 1] | 0x20) == 's';
	return len >= 2 && !strncasecmp(word, resources[resource].name, len);
}

bool odb_parse_resources(const char *what, const char *list, unsigned *ret, struct op_error *err)
{
	OP_SCOPED(op_strings_release) struct op_strings words = { 0 };
	unsigned all = 0;

	if (!op_strings_split(&words, list))
		return op_fail_memory(err);
	for (size_t i = 0; i < OP_MAX(words.count, 1); i++) {
		const char *word = words.count ? words.items[i] : "";
		unsigned named = strcasecmp(word, "all") ? 0 : ODB_ALL_RESOURCES;

		for (enum odb_resource resource = 0; resource < ODB_N_RESOURCES; resource++)
			named |= (unsigned)is_name_of(word, resource) << resource;
		if (!named)
			return op_fail(err, OP_ERR_INVALID,
				       "%s takes heap, pool, mapping and fd, not \"%.200s\"", what,
				       word);
		all |= named;
	}
	*ret = all;
	return true;
}

const char *odb_measure_name(enum odb_resource resource, enum odb_measure measure)
{
	return resources[resource].measures[measure];
}

bool odb_measure_find(const struct odb_metric *metric, enum odb_resource *resource,
		      enum odb_measure *measure)
{
	for (*resource = 0; *resource < ODB_N_RESOURCES; ++*resource)
		for (*measure = 0; *measure < ODB_N_MEASURES; ++*measure)
			if (!strcmp(odb_measure_name(*resource, *measure) ?: "-", metric->name))
				return true;
	return false;
}

bool odb_metric_is_level(const struct odb_metric *metric)
{
	enum odb_resource resource;
	enum odb_measure measure;

	return odb_measure_find(metric, &resource, &measure) &&
	       (measure == ODB_MEASURE_PEAK || measure == ODB_MEASURE_LEAKED);
}

struct odb_metric odb_running_metric(enum odb_resource resource, uint64_t sample_bytes)
{
	return (struct odb_metric){
		.name = resources[resource].running,
		.description = "Running totals of opmem",
		.count = sample_bytes,
		.n_columns = ODB_N_RUNNING_COLUMNS,
		.columns = { { "blocks", "count", ODB_MERGE_SUM },
			     { "bytes", "bytes", ODB_MERGE_SUM },
			     { "freed", "count", ODB_MERGE_SUM },
			     { "short-lived", "count", ODB_MERGE_SUM },
			     { "lifespan", "ns", ODB_MERGE_SUM },
			     { "held", "bytes", ODB_MERGE_SUM },
			     { "held at peak", "bytes", ODB_MERGE_SUM },
			     { "peak", "count", ODB_MERGE_SUM } },
	};
}

static uint8_t *put_uleb(uint8_t *at, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		*at++ = (uint8_t)value | 0x80;
	*at = (uint8_t)value;
	return at + 1;
}

void odb_block_event_write(struct odb_chunk *chunk, const struct odb_block_event *event,
			   struct odb_block_event *last)
{
	uint8_t *at = chunk->bytes + *chunk->used_bytes;
	uint64_t step = event->address - last->address;

	at = put_uleb(at, 4 * event->resource + event->type);
	at = put_uleb(at, event->time_ns - last->time_ns);
	at = put_uleb(at, step << 1 ^ -(step >> 63));
	at = put_uleb(at, event->bytes);
	at = put_uleb(at, event->node);
	__atomic_store_n(chunk->used_bytes, at - chunk->bytes, __ATOMIC_RELEASE);
	last->time_ns = event->time_ns;
	last->address = event->address;
}

bool odb_block_event_read(struct op_cursor *records, struct odb_block_event *event)
{
	while (op_cursor_left(records)) {
		uint64_t head = op_cursor_uleb(records), step;

		/* After a power loss, a live chunk may end in zeros. */
		if (!(head % 4))
			return false;
		event->type = head % 4;
		event->time_ns += op_cursor_uleb(records);
		step = op_cursor_uleb(records);
		event->address += step >> 1 ^ -(step & 1);
		event->bytes = op_cursor_uleb(records);
		event->node = (uint32_t)op_cursor_uleb(records);
		if (head / 4 < ODB_N_RESOURCES) {
			event->resource = head / 4;
			return !records->failed;
		}
	}
	return false;
}
