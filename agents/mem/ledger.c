// SPDX-License-Identifier: LGPL-2.1-or-later
#include "agents/mem/ledger.h"

#include "agents/mem/record.h"
#include "agents/mem/rows.h"
#include "agents/mem/sampler.h"
#include "agents/mem/spin.h"

#define FIRST_CHUNK_BYTES (4 * OP_KIB)
#define MAX_CHUNK_BYTES (256 * OP_KIB)

uint32_t filter_counts[N_FILTER_COUNTS];

static bool next_chunk(struct lane *lane)
{
	size_t bytes =
		OP_MIN(OP_MAX(2ULL * lane->chunk.capacity, FIRST_CHUNK_BYTES), MAX_CHUNK_BYTES);
	bool ok;

	if (!agent_lock())
		return false;
	ok = odb_writer_chunk(agent_writer(), ODB_TIMELINE_BLOCKS, lane->number, bytes,
			      &lane->chunk);
	if (ok)
		lane->last_event = (struct odb_block_event){ 0 };
	else
		agent_count(ODB_COUNT_STORE_FULL, 1);
	agent_unlock();
	return ok;
}

static __attribute__((noinline)) void log_event(struct lane *lane, struct odb_block_event event,
						const uint64_t *row)
{
	if (!odb_chunk_has_room(&lane->chunk) && !next_chunk(lane))
		return;
	/* What a signal handler has left is older than what it interrupted. */
	event.time_ns = OP_MAX(event.time_ns, lane->logged_ns);
	lane->logged_ns = event.time_ns;
	event.node = row ? row_node(lane, row) : 0;
	odb_block_event_write(&lane->chunk, &event, &lane->last_event);
}

static void log_begin(struct lane *lane, enum odb_resource resource, const struct block *block)
{
	log_event(lane,
		  (struct odb_block_event){ ODB_BLOCK_BEGIN, resource, block->start_ns,
					    block->address, block->bytes, 0 },
		  block->row);
}

static void log_end(struct release *release, const struct block *block, uint64_t weight)
{
	const struct row_kind kind = { release->resource, ODB_ROLE_RELEASE, NULL };

	if (release->caller)
		release->row = row_for_stack(release->lane, release->caller, &kind);
	release->caller = NULL;
	if (release->row)
		row_add(release->row, ODB_RUNNING_BLOCKS, weight);
	log_event(release->lane,
		  (struct odb_block_event){ ODB_BLOCK_END, release->resource, release->time_ns,
					    block->address, 0, 0 },
		  release->row);
}

/* How many blocks it stands for. */
static inline uint64_t weight_of(enum odb_resource resource, const struct block *block)
{
	if (op_likely(!settings.sample_bytes) || resource > ODB_RESOURCE_POOL)
		return 1;
	return sampler_weight(settings.sample_bytes, block->bytes,
			      block->start_ns ^ block->address);
}

static inline void filter(enum odb_resource resource, const struct block *block, int change)
{
	if (op_unlikely(!records_all_blocks) && resource == ODB_RESOURCE_HEAP)
		__atomic_fetch_add(filter_count(block->address), change, __ATOMIC_RELAXED);
}

/* A row's first change after a peak notes what it held then, so a new peak visits no row. */
static inline void hold(uint64_t *row, uint64_t peak_number, uint64_t change)
{
	if (op_unlikely(peak_number > row[ODB_RUNNING_PEAK])) {
		__atomic_store_n(&row[ODB_RUNNING_HELD_AT_PEAK], row[ODB_RUNNING_HELD],
				 __ATOMIC_RELAXED);
		__atomic_store_n(&row[ODB_RUNNING_PEAK], peak_number, __ATOMIC_RELEASE);
	}
	row_add(row, ODB_RUNNING_HELD, change);
}

/* Returns the lane's row for the block's stack, or NULL. */
static inline uint64_t *give_back(const struct release *release, const struct block *block,
				  uint64_t bytes)
{
	struct lane *lane = release->lane;
	uint64_t *row = row_of_lane(lane, block->row);

	if (op_likely(row))
		hold(row,
		     gauge_subtract(&lane->recording->gauges[release->resource],
				    &lane->shares[release->resource], bytes, release->time_ns),
		     -bytes);
	return row;
}

static inline void count_end(uint64_t *row, uint64_t lifespan_ns, uint64_t weight)
{
	row_add(row, ODB_RUNNING_FREED, weight);
	row_add(row, ODB_RUNNING_SHORT_LIVED, lifespan_ns < ODB_SHORT_LIVED_NS ? weight : 0);
	row_add(row, ODB_RUNNING_LIFESPAN, lifespan_ns * weight);
}

/* Two threads' clocks can be some nanoseconds apart. */
static inline void follow(struct release *release, const struct block *block)
{
	release->time_ns = OP_MAX(release->time_ns, block->start_ns + 1);
}

void ledger_end(struct release *release, const struct block *block)
{
	uint64_t weight = weight_of(release->resource, block), *row;

	follow(release, block);
	filter(release->resource, block, -1);
	row = give_back(release, block, weight * block->bytes);
	if (op_likely(row))
		count_end(row, release->time_ns - block->start_ns, weight);
	if (settings.has_timeline)
		log_end(release, block, weight);
}

/* In the timeline, what is left of a mapping is a new block. */
static void keep_part(struct release *release, struct range part, uint64_t start, uint64_t end)
{
	part.block.address = start;
	part.block.bytes = end - start;
	if (start >= end)
		return;
	if (!ranges_put(&release->lane->recording->mappings, &part))
		lane_count_loss(ODB_COUNT_NO_MEMORY);
	part.block.start_ns = release->time_ns;
	if (settings.has_timeline)
		log_begin(release->lane, ODB_RESOURCE_MAPPING, &part.block);
}

/* Their list cannot be mended, so no handler may run meanwhile. They cost a system call anyway. */
static void lock_mappings(struct ranges *mappings, sigset_t *signals)
{
	agent_block_signals(signals);
	spin_lock(&mappings->lock);
}

static void unlock_mappings(struct ranges *mappings, const sigset_t *signals)
{
	spin_unlock(&mappings->lock);
	pthread_sigmask(SIG_SETMASK, signals, NULL);
}

/* The mappings must be locked. */
static bool unmap(struct release *release, uint64_t start, uint64_t end, uint64_t latest_ns)
{
	struct range range;
	bool found = false;

	while (ranges_take(&release->lane->recording->mappings, start, end, latest_ns, &range)) {
		uint64_t low = range.block.address, high = low + range.block.bytes, *row;
		bool is_last = low >= start && high <= end && !range.is_offcut;

		follow(release, &range.block);
		row = give_back(release, &range.block, OP_MIN(high, end) - OP_MAX(low, start));
		if (row && is_last)
			count_end(row, release->time_ns - range.block.start_ns, 1);
		if (settings.has_timeline)
			log_end(release, &range.block, is_last);
		keep_part(release, range, low, start);
		range.is_offcut |= low < start;
		keep_part(release, range, end, high);
		found = true;
	}
	return found;
}

static __attribute__((noinline)) bool put_mapping(struct lane *lane, const struct block *block)
{
	struct release unseen = { lane, ODB_RESOURCE_MAPPING, block->start_ns, NULL, NULL };
	struct ranges *mappings = &lane->recording->mappings;
	sigset_t signals;
	bool ok;

	lock_mappings(mappings, &signals);
	unmap(&unseen, block->address, block->address + block->bytes, UINT64_MAX);
	ok = ranges_put(mappings, &(struct range){ *block, false });
	unlock_mappings(mappings, &signals);
	return ok;
}

static inline void count_size(struct lane *lane, enum odb_resource resource, uint64_t bytes,
			      uint64_t weight)
{
	uint64_t *row = row_for_size(lane, resource, bytes);

	if (op_unlikely(!row))
		return;
	row_add(row, ODB_RUNNING_BLOCKS, weight);
	row_add(row, ODB_RUNNING_BYTES, weight * bytes);
	if (op_unlikely(bytes > row[ODB_SIZE_LARGEST]))
		__atomic_store_n(&row[ODB_SIZE_LARGEST], bytes, __ATOMIC_RELAXED);
}

void ledger_begin(struct lane *lane, enum odb_resource resource, const struct block *block)
{
	uint64_t weight = weight_of(resource, block), bytes = weight * block->bytes;
	struct recording *recording = lane->recording;
	struct block displaced = { 0 };

	if (op_unlikely(resource == ODB_RESOURCE_MAPPING
				? !put_mapping(lane, block)
				: !table_put(&recording->tables[resource], block, &displaced))) {
		lane_count_loss(ODB_COUNT_NO_MEMORY);
		return;
	}
	filter(resource, block, 1);
	if (op_unlikely(displaced.address))
		ledger_end(&(struct release){ lane, resource, block->start_ns, NULL, NULL },
			   &displaced);
	row_add(block->row, ODB_RUNNING_BLOCKS, weight);
	row_add(block->row, ODB_RUNNING_BYTES, bytes);
	hold(block->row,
	     gauge_add(&recording->gauges[resource], &lane->shares[resource], bytes,
		       block->start_ns),
	     bytes);
	if (op_likely(resource != ODB_RESOURCE_DESCRIPTOR))
		count_size(lane, resource, block->bytes, weight);
	if (settings.has_timeline)
		log_begin(lane, resource, block);
}

static void end_taken(void *release, const struct block *block)
{
	ledger_end(release, block);
}

static __attribute__((noinline)) bool release_range(struct release *release, uint64_t start,
						    uint64_t end, uint64_t latest_ns)
{
	struct recording *recording = release->lane->recording;
	bool found = true;
	sigset_t signals;

	if (release->resource != ODB_RESOURCE_MAPPING) {
		table_take_range(&recording->tables[release->resource], start, end, end_taken,
				 release);
		return found;
	}
	lock_mappings(&recording->mappings, &signals);
	found = unmap(release, start, end, latest_ns);
	unlock_mappings(&recording->mappings, &signals);
	return found;
}

bool ledger_release(struct release *release, uint64_t address, uint64_t bytes, uint64_t latest_ns)
{
	struct block block;

	if (op_unlikely(bytes))
		return release_range(release, address, address + OP_MIN(bytes, ~address),
				     latest_ns);
	if (!table_take(&release->lane->recording->tables[release->resource], address, latest_ns,
			&block))
		return false;
	ledger_end(release, &block);
	return true;
}

void ledger_recover(struct lane *lane)
{
	for (size_t i = 0; i < OP_COUNT(lane->recording->gauges); i++)
		gauge_recover(&lane->recording->gauges[i]);
	table_recover();
	/* Each event is stored as a difference from the last, which may be half noted. */
	lane->chunk.capacity = 0;
}
