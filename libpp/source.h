// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From a specification to segments, and to the places where their binaries are. Nothing else in
 * libpp knows where samples come from. A source is for one thread at a time.
 */
#pragma once

#include "libdb/segment.h"
#include "libimage/image.h"
#include "libpp/oprofile.h"
#include "libpp/spec.h"

struct pp_source;

struct pp_source_options {
	struct pp_old_options old;
	bool takes_all_sessions; /* If the specification names none. */
	/* A live segment reads the same each time, and a counter tells of what was damaged. */
	bool is_for_copy;
	struct pp_window *window; /* Segments are read through it. May be NULL. */
};

/* The session directory of a specification that names none. */
const char *pp_default_session_dir(void);

/*
 * Borrows @spec, @notices and what @options, which may be NULL, point to. Fails with
 * OP_ERR_NOT_FOUND if a session does not exist, and OP_ERR_PERMISSION if it may not be read; both
 * say what to do.
 */
OP_MUST_USE bool pp_source_open(const struct pp_spec *spec, const struct pp_source_options *options,
				const struct op_notices *notices, struct pp_source **ret,
				struct op_error *err);
void pp_source_close(struct pp_source *source); /* Accepts NULL. */

/* Segments are numbered from 0, and within a session from the oldest. OProfile's session is one. */
size_t pp_source_count(const struct pp_source *source);
/*
 * Reads one, with odb_read_flags, for the caller to destroy; NULL if it has been removed since, or
 * lies outside since: and until:. OP_ERR_CORRUPT and OP_ERR_VERSION concern this segment alone.
 */
OP_MUST_USE bool pp_source_read(struct pp_source *source, size_t index, unsigned flags,
				struct odb_segment **ret, struct op_error *err);

/* Whether the next is of any use. A source for which it is may be read on any thread. */
bool pp_source_reads_ahead(const struct pp_source *source);
/*
 * Does the work of reading a small epoch now. It may run beside any call that concerns other
 * segments. A failure is left for pp_source_read() to meet again.
 */
void pp_source_read_ahead(struct pp_source *source, size_t index, unsigned flags);

/* A descriptor for the file of a segment that has been read, for its timeline; or -1. */
int pp_source_open_segment(const struct pp_source *source, size_t index, struct op_error *err);
/* False if a segment's timeline is damaged, of which it warns once. Its totals may be good. */
bool pp_source_timeline_is_sound(struct pp_source *source, size_t index,
				 const struct op_notices *notices);
/* When one starts, at little cost. False if it is sure to give no samples. */
bool pp_source_start(struct pp_source *source, size_t index, uint64_t *ret_real_ns);
bool pp_source_has_epochs(const struct pp_source *source);
/* The time of the segments that have been read. */
const struct pp_coverage *pp_source_coverage(const struct pp_source *source);

/* These last until the source is closed. A name is for messages. */
const char *pp_source_segment_name(const struct pp_source *source, size_t index);
const char *pp_source_name(const struct pp_source *source);
const struct op_strings *pp_source_sessions(const struct pp_source *source); /* Their paths. */
const struct image_search *pp_source_search(const struct pp_source *source);

struct pp_segment_home {
	const char *path;	  /* Of its file, or of OProfile's session. */
	const char *session_name; /* One component of a path. */
};

struct pp_segment_home pp_source_home(const struct pp_source *source, size_t index);

/* The path of the file @name in the session directory, on the heap; NULL if there is none. */
char *pp_source_file(const struct pp_source *source, const char *name);
