// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Blocks of memory and other resources: their metrics, and the records of their timeline. An agent
 * keeps running totals, from which reading a segment derives the metrics that reports show.
 */
#pragma once

#include "libdb/segment.h"
#include "libdb/writer.h"
#include "libutil/cursor.h"

enum odb_resource {
	ODB_RESOURCE_HEAP,
	ODB_RESOURCE_POOL,
	ODB_RESOURCE_MAPPING,
	ODB_RESOURCE_DESCRIPTOR, /* Each is a block of one byte, whose address is its number + 1. */
	ODB_N_RESOURCES,
};

#define ODB_ALL_RESOURCES ((1U << ODB_N_RESOURCES) - 1)

/* Each resource has a metric for each of these. */
enum odb_measure {
	ODB_MEASURE_BLOCKS,
	ODB_MEASURE_BYTES,
	ODB_MEASURE_REALLOCATIONS, /* The blocks that replaced another. */
	ODB_MEASURE_SHORT_LIVED,
	ODB_MEASURE_LIFESPAN, /* Of the blocks that were freed; then their number. */
	ODB_MEASURE_PEAK,     /* Bytes when the process had the most. */
	ODB_MEASURE_LEAKED,   /* Bytes, then blocks. */
	ODB_MEASURE_RELEASES, /* Blocks by the stack that freed them; only beside a timeline. */
	/* Blocks, bytes and the largest size. A row's frame is a name, whose line is a bin. */
	ODB_MEASURE_SIZES,
	ODB_N_MEASURES,
};

#define ODB_SHORT_LIVED_NS 1000000

#define ODB_COUNTER_PID "opmem.pid"
/* An address in the arena that grows by brk(). */
#define ODB_COUNTER_BREAK "opmem.break"
/* Where that arena begins; 0 if that is not known. */
#define ODB_COUNTER_FIRST_BREAK "opmem.first_break"
/* 1 if some of the heap's blocks were left out. */
#define ODB_COUNTER_PARTIAL "opmem.partial"
/* The segment is a snapshot, of the process with this ID. */
#define ODB_COUNTER_SNAPSHOT "opmem.snapshot"
/* These two go on with a resource's name. */
#define ODB_COUNTER_PROCESSES "opmem.processes." /* 1 */
#define ODB_COUNTER_PEAK_NS "opmem.peak_ns."	 /* From the segment's start; 0 if at its end. */

const char *odb_resource_name(enum odb_resource resource); /* "heap", "pool"... */
/* Gives a bit for each name in a comma list. Errors name @what. */
OP_MUST_USE bool odb_parse_resources(const char *what, const char *list, unsigned *ret,
				     struct op_error *err);
/* NULL for what is not recorded, such as the bytes of descriptors. */
const char *odb_measure_name(enum odb_resource resource, enum odb_measure measure);
/* False if @metric is none of these. */
bool odb_measure_find(const struct odb_metric *metric, enum odb_resource *resource,
		      enum odb_measure *measure);
/* Whether it tells how much is held, and so can go down while a segment is live. */
bool odb_metric_is_level(const struct odb_metric *metric);

/* Sizes up to this have a bin each. Above it, there are eight for each power of two. */
#define ODB_EXACT_SIZES 1024
#define ODB_N_SIZE_BINS (ODB_EXACT_SIZES + 1 + 8 * 54)

static inline unsigned odb_size_bin(uint64_t bytes)
{
	unsigned power;

	if (op_likely(bytes <= ODB_EXACT_SIZES))
		return bytes;
	power = 63 - __builtin_clzll(bytes - 1);
	return ODB_EXACT_SIZES + 1 + 8 * (power - 10) + ((bytes - 1) >> (power - 3) & 7);
}

/* The least size in @bin. */
static inline uint64_t odb_size_bin_start(unsigned bin)
{
	unsigned step = bin - ODB_EXACT_SIZES - 1;

	return bin <= ODB_EXACT_SIZES ? bin : ((8ULL + step % 8) << (7 + step / 8)) + 1;
}

/*
 * The running totals. Each row has one writer, a lane, so a stack has a row for each lane that
 * allocates or frees its blocks. They add up modulo 2^64.
 */
enum odb_running_column {
	ODB_RUNNING_BLOCKS,
	ODB_RUNNING_BYTES,
	ODB_RUNNING_FREED,
	ODB_RUNNING_SHORT_LIVED,
	ODB_RUNNING_LIFESPAN,
	ODB_RUNNING_HELD,
	/* Only if the next is the latest peak's number; otherwise that is what is held now. */
	ODB_RUNNING_HELD_AT_PEAK,
	ODB_RUNNING_PEAK,
	ODB_N_RUNNING_COLUMNS,
};

/* A running row's detail is its lane times ODB_N_ROLES, plus one of these. */
enum odb_role {
	ODB_ROLE_ALLOCATION,
	ODB_ROLE_REALLOCATION,
	ODB_ROLE_RELEASE, /* Has only blocks. */
	ODB_ROLE_SIZE,	  /* Has blocks, bytes and the largest size. */
	ODB_ROLE_PEAK,	  /* The one row with the latest peak. */
	ODB_N_ROLES = 8,
};

enum {
	ODB_SIZE_LARGEST = 2,
	ODB_PEAK_NUMBER = 0,
	ODB_PEAK_TIME = 1, /* On CLOCK_MONOTONIC; 0 while it is still rising. */
};

/* @sample_bytes is the mean distance between samples, or 0 if every block is recorded. */
struct odb_metric odb_running_metric(enum odb_resource resource, uint64_t sample_bytes);

/* Turns running totals into the measures. Fails only for want of memory. */
OP_MUST_USE bool odb_settle_blocks(struct odb_segment *segment, bool keeps_zeros);

/*
 * A record of an ODB_TIMELINE_BLOCKS stream is five ulebs: 4 times the resource plus its type;
 * the changes since the chunk's last record in time, and in address (2n, or -2n - 1 if n is
 * negative); and two that depend on the type. Each END follows its BEGIN, in some stream.
 */
enum odb_block_record {
	ODB_BLOCK_BEGIN = 1, /* Its size, and the node of its stack. */
	ODB_BLOCK_END = 2,   /* 0, and the node of the release's stack, or 0. */
	ODB_BLOCK_SEEN = 3,  /* In a snapshot: its size, and 0. */
};

#define ODB_MAX_BLOCK_RECORD_BYTES 48

struct odb_block_event {
	enum odb_block_record type;
	enum odb_resource resource;
	uint64_t time_ns;
	uint64_t address;
	uint64_t bytes;
	uint32_t node;
};

static inline bool odb_chunk_has_room(const struct odb_chunk *chunk)
{
	return chunk->bytes && *chunk->used_bytes + ODB_MAX_BLOCK_RECORD_BYTES <= chunk->capacity;
}

/* @last is the chunk's last record, or zeroed, and becomes this one. Time must not go back. */
void odb_block_event_write(struct odb_chunk *chunk, const struct odb_block_event *event,
			   struct odb_block_event *last);
/* Replaces @event, which is the last or zeroed, by the next. False at the end, or on damage. */
bool odb_block_event_read(struct op_cursor *records, struct odb_block_event *event);
