// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * A session that OProfile wrote, on its way to becoming a segment: load it, adjust its images by
 * what their binaries say, and write it. Each event becomes a flat metric and, if it has call
 * graphs, an ODB_SHAPE_ARCS one. For one thread at a time.
 */
#pragma once

#include "libdb/model.h"
#include "libdb/oprofile_file.h"
#include "libutil/arena.h"
#include "libutil/map.h"

#define OPROFILE_WRITER "OProfile"
#define OPROFILE_STATS_DIR "stats"
#define OPROFILE_KALLSYMS "/proc/kallsyms"

struct oprofile_image {
	/* As it will be written. A kernel whose symbols are not known is an ODB_IMAGE_UNKNOWN. */
	struct odb_image record;
	uint64_t shift; /* Added to each of its offsets when they are written. */
	/* It is a PID.jo in the session: its path is that file's, and its offsets are addresses. */
	bool is_jit;
	bool has_offsets;      /* Otherwise it is only an application. */
	struct op_map sampled; /* Sets of offsets. */
	struct op_map returns;

	unsigned certainty; /* The rest is private. */
	uint32_t number;
};

struct oprofile_session {
	struct odb_origin origin;
	enum oprofile_version version; /* The highest of any file. */
	struct oprofile_image **images;
	size_t n_images;
	size_t n_skipped; /* Damaged files. */

	struct oprofile_table *tables; /* The rest is private. */
	size_t n_tables, tables_capacity, images_capacity;
	struct odb_counter *counters;
	size_t n_counters, counters_capacity;
	uint64_t last_real_ns;
	struct op_map by_name;
	struct op_arena arena;
};

/* Whether the session @path has any of OProfile's trees of sample files. */
bool oprofile_is_session(const char *path);

/*
 * Fills a zeroed @session, which must be released even on failure. @abi may be NULL. No link below
 * @path is followed. A damaged file is named in a warning and skipped; if all are, this fails with
 * OP_ERR_CORRUPT.
 */
OP_MUST_USE bool oprofile_session_load(struct oprofile_session *session, const char *path,
				       const struct oprofile_abi *abi,
				       const struct op_notices *notices, struct op_error *err);
/* Adds the losses in the directory @stats, if there is one. Fails only for want of memory. */
OP_MUST_USE bool oprofile_session_load_stats(struct oprofile_session *session, const char *stats);
/* Adds to a counter. Fails only for want of memory. */
OP_MUST_USE bool oprofile_session_count(struct oprofile_session *session, const char *name,
					uint64_t value);
/* Writes a live segment to the empty file @fd. */
OP_MUST_USE bool oprofile_session_write(struct oprofile_session *session, int fd,
					struct op_error *err);
void oprofile_session_release(struct oprofile_session *session); /* Suits OP_SCOPED. */
