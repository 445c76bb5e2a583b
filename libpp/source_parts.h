// SPDX-License-Identifier: GPL-2.0-or-later
/* The inside of a source: source.c finds its segments, and source_read.c reads them. */
#pragma once

#include "libdb/listing.h"
#include "libpp/archive.h"
#include "libpp/source.h"

struct pp_source_entry {
	const char *path; /* Of a segment, or of a session of OProfile's. */
	const char *name; /* For messages. */
	const char *session_name;
	bool is_old;
	int held; /* What the first read gave, if that must not be done again; otherwise -1. */
	struct odb_pin pin; /* An epoch, which a daemon may merge or remove before it is read. */
	struct odb_span bounds;
	struct odb_segment *ahead; /* Read before it was asked for, with @ahead_flags; or NULL. */
	unsigned ahead_flags;
	bool is_placed; /* In the coverage. */
	bool is_timeline_checked, is_timeline_damaged;
};

struct pp_source {
	struct pp_archive archive;
	const char *archive_name;
	char *dir;
	struct op_strings sessions; /* Their paths. */
	struct pp_source_entry *entries;
	size_t n_entries, capacity;
	struct op_strings kept_dirs;
	struct op_scratch made; /* Kept files that come from old sessions. */
	struct pp_source_options options;
	struct pp_range range;
	struct pp_coverage coverage;
	bool has_epochs, has_lost_files;
	struct op_strings trees;
	struct op_buffer name;
	struct image_search search;
	struct op_arena arena;
};

/* Fails, saying who may read @path. */
OP_MUST_USE bool pp_source_fail_permission(const char *path, struct op_error *err);
