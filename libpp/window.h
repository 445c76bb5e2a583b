// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The last few seconds of a session that is being written. The store has only totals, so a window
 * compares each live segment with what it held one step before. Give it to pp_source_options, and
 * load one profile after each step. It is for one thread at a time.
 */
#pragma once

#include "libdb/segment.h"
#include "libutil/strings.h"

struct pp_window {
	/* Set these, and zero the rest. */
	const char *session; /* Its path, which is borrowed and need not exist. */
	uint64_t length_ns;
	/* Segments are read whole. That may change at any time: the comparing goes on. */
	bool is_wide_open;

	/* These are as of the last step. */
	uint64_t span_ns; /* What the window covers: about @length_ns, once it has filled. */
	bool has_writer;
	struct op_strings metrics; /* Those that are being written, once a profile was loaded. */

	/* Private. */
	struct pp_track **tracks;
	size_t n_tracks, tracks_capacity;
	uint64_t *steps; /* Their times. What came before the first is out of the window. */
	size_t n_steps, steps_capacity;
	uint64_t first_step_ns;
};

/* Whether a metric says how much there is, and not how much has happened. */
bool pp_window_is_level(const struct odb_metric *metric);

/* Moves the window up to now. Sets *@has_news unless a profile would be as after the last step. */
OP_MUST_USE bool pp_window_step(struct pp_window *window, bool *has_news, struct op_error *err);
void pp_window_release(struct pp_window *window); /* Suits OP_SCOPED. */

/*
 * For a source: reads the session's segment at @path, with only the rows that grew within the
 * window, and by how much. Levels, and columns that are not sums, have their present values. *@ret
 * is NULL if nothing of the segment can be in the window.
 */
OP_MUST_USE bool pp_window_read(struct pp_window *window, const char *path, unsigned flags,
				struct odb_segment **ret, struct op_error *err);
