// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * What the store holds: a value, under a metric, at a stack, in a context. doc/file-format.md has
 * the bytes. Every enumeration here is stored, so its numbers never change.
 *
 * Metrics, images, contexts, names and nodes are numbered from 1 within one segment; 0 means none.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "libutil/binary.h"

#define ODB_FORMAT_VERSION 1
#define ODB_MAX_COLUMNS 8
#define ODB_MAX_CHUNK_BYTES (16 << 20)
/* A longer string is cut when it is stored. */
#define ODB_MAX_TEXT_BYTES 16384

/* A stretch of CLOCK_REALTIME. */
struct odb_span {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* The epochs that a segment holds: all from @first to @last, which count from 1 in a series. */
struct odb_epochs {
	uint64_t series; /* Random; 0 if the segment is none of a daemon's epochs. */
	uint32_t first;
	uint32_t last;
};

/* Readers merge the threads and processes of this writer's segments, unless some are named. */
#define ODB_WRITER_OPTOP "optop"

/* Who wrote a segment, where and when. */
struct odb_origin {
	const char *writer;  /* "operf", "oprofiled"... */
	const char *command; /* What was profiled, for people. */
	const char *host;
	const char *kernel;  /* As uname -r. */
	const char *machine; /* As uname -m. */
	const char *boot_id;
	const char *cpu_name;
	uint64_t cpu_khz; /* 0 if unknown. */
	uint32_t n_cpus;
	uint64_t start_ns;	/* CLOCK_MONOTONIC. */
	uint64_t start_real_ns; /* The same instant on CLOCK_REALTIME. */
	struct odb_epochs epochs;
	bool is_excerpt; /* A copy with only some of the samples that were recorded. */
};

enum odb_merge {
	ODB_MERGE_SUM = 0,
	ODB_MERGE_MAX = 1,
	ODB_MERGE_LAST = 2, /* Of two segments, the one that started later wins. */
};

struct odb_column {
	const char *name;
	const char *unit; /* "ns", "bytes", "events", "count". */
	enum odb_merge merge;
};

/*
 * Reports rank by a metric's first column. A sampled metric has "weight", the sum of its samples'
 * periods, and then "samples", their number.
 */
#define ODB_COLUMN_WEIGHT "weight"
#define ODB_COLUMN_SAMPLES "samples"

enum odb_shape {
	ODB_SHAPE_STACKS = 0, /* A row's callers are its stack. */
	ODB_SHAPE_FLAT = 1,   /* No callers were recorded. */
	/*
	 * A row is one caller and callee that were adjacent in a stack. These rows are no part of
	 * any total: they go with the flat metric that has the same name, count and unit mask.
	 */
	ODB_SHAPE_ARCS = 2,
};

struct odb_metric {
	const char *name;
	const char *description;
	uint64_t count;	       /* Events per sample; 0 where a rate was asked for. */
	uint64_t frequency_hz; /* That rate, or 0. */
	uint64_t unit_mask;
	const char *unit_mask_description;
	bool excludes_kernel;
	bool excludes_user;
	enum odb_shape shape;
	bool is_minor; /* Reports leave it out unless they are asked for it. */
	uint32_t n_columns;
	struct odb_column columns[ODB_MAX_COLUMNS];
};

/* A derived figure: @scale_milli / 1000 times one metric's first column over another's. */
struct odb_ratio {
	const char *name;
	const char *description;
	const char *unit; /* "%", or "". */
	uint32_t numerator;
	uint32_t denominator;
	uint64_t scale_milli;
};

/* Each kind says what a frame's offset means. */
enum odb_image_kind {
	ODB_IMAGE_UNKNOWN = 0,	 /* Code of which only the label is known; offset 0. */
	ODB_IMAGE_FILE = 1,	 /* A file offset. */
	ODB_IMAGE_VDSO = 2,	 /* A file offset. */
	ODB_IMAGE_KERNEL = 3,	 /* From _stext. Without an ID, addresses were hidden: offset 0. */
	ODB_IMAGE_MODULE = 4,	 /* From the start of the module's text. */
	ODB_IMAGE_BPF = 5,	 /* From the start of @symbol, which is all of the image. */
	ODB_IMAGE_ANONYMOUS = 6, /* The address in process @tgid. */
	ODB_IMAGE_NAMED = 7,	 /* The number of an odb_name. */
};

struct odb_image {
	enum odb_image_kind kind;
	/* The path it ran under, or "vmlinux", "[vdso]", "anon", "[heap]" or a module's name. */
	const char *path;
	struct op_binary binary;
	const char *symbol;	/* ODB_IMAGE_BPF. */
	const char *debug_path; /* A file with its symbols that the user named: --vmlinux. */
	/* ODB_IMAGE_ANONYMOUS: whose mapping it was, and where. */
	uint32_t tgid;
	uint64_t process_start_ns;
	uint64_t start;
	uint64_t end;
	/*
	 * ODB_IMAGE_ANONYMOUS, if it has an ID: that of the kept object with the process's JIT
	 * code, which exists only if a dump was found. A frame's detail then counts from
	 * @time_base_ns.
	 */
	const char *program; /* The base name. */
	uint64_t time_base_ns;
};

#define ODB_DETAIL_NS 10000ULL

/* A frame that has no machine address: an interpreter's function, or a marker. */
struct odb_name {
	const char *name;
	const char *file;
	uint32_t line; /* Of its definition. */
};

enum odb_label {
	ODB_LABEL_TGID = 1 << 0,
	ODB_LABEL_TID = 1 << 1,
	ODB_LABEL_CPU = 1 << 2,
};

#define ODB_WALL_TIME "WALL_TIME"
#define ODB_OFF_CPU_TIME "OFF_CPU_TIME"

/* A thread's states. */
#define ODB_STATE_RUNNING "running"
#define ODB_STATE_RUNNABLE "runnable"
#define ODB_STATE_BLOCKED "blocked"

/* Text labels are absent when NULL or empty; a reader gives "". */
struct odb_context {
	/* The image that the samples are filed under; 0 files each under its own image. */
	uint32_t application;
	/* The process's program, whatever the separation; 0 if unknown. */
	uint32_t program;
	uint32_t labels; /* Which of the next three are set. */
	uint32_t tgid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t process_start_ns; /* With @tgid, tells apart two uses of one pid. */
	const char *comm;
	const char *cgroup;
	const char *state;
};

enum odb_frame_flag {
	/* A return address: the call is the instruction before. Otherwise it was interrupted. */
	ODB_FRAME_RETURN = 1 << 0,
};

struct odb_frame {
	uint64_t offset;
	uint32_t image;
	/*
	 * Anonymous: a time, in ODB_DETAIL_NS, at which the address held the code that was sampled.
	 * Named: the current line. 0 if unknown.
	 */
	uint32_t detail;
	uint32_t flags;
};

/* Node 0 is the root of complete stacks. Node 1 is [truncated], the root of all others. */
#define ODB_NODE_ROOT 0
#define ODB_NODE_TRUNCATED 1
#define ODB_FIRST_NODE 2

/* A parent's number is lower than its child's. */
struct odb_node {
	uint64_t offset;
	uint32_t parent;
	uint32_t image;
	uint32_t detail;
	uint32_t flags;
};

static inline struct odb_frame odb_node_frame(const struct odb_node *node)
{
	return (struct odb_frame){ node->offset, node->image, node->detail, node->flags };
}

/* Where a sample fell in its table's image. */
struct odb_row {
	uint64_t offset;
	uint32_t context;
	uint32_t caller;
	uint32_t detail;
	uint32_t flags;
};

static inline struct odb_frame odb_row_frame(const struct odb_row *row, uint32_t image)
{
	return (struct odb_frame){ row->offset, image, row->detail, row->flags };
}

/* What the records of a timeline are. */
enum odb_timeline_kind {
	ODB_TIMELINE_CALLS = 1,
	ODB_TIMELINE_BLOCKS = 2, /* Lifetimes of memory and other resources. */
};

/* A tally about a metric, or about the whole segment if @metric is 0. See counters.h. */
struct odb_counter {
	const char *name;
	uint32_t metric;
	uint64_t value;
};
