// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a segment of a session that OProfile wrote, with the help of the sampled binaries. */
#pragma once

#include "libdb/oprofile_session.h"
#include "libimage/image.h"
#include "libutil/scratch.h"

/* What a user binary's keys are. operf before 1.4 left out the mapping's offset in the file. */
enum pp_old_keys {
	PP_OLD_KEYS_UNKNOWN,
	PP_OLD_KEYS_FILE,
	PP_OLD_KEYS_MAPPING,
};

/* What the user knows better than the files. */
struct pp_old_options {
	const struct oprofile_abi *abi; /* May be NULL. */
	enum pp_old_keys keys;
};

struct pp_old_session {
	const char *path;
	const char *stats; /* The directory of its loss statistics, or NULL. */
	struct pp_old_options options;
	enum pp_old_keys usual_keys; /* For format 0x12, by the log that is beside it. */
	bool counts_damage; /* In ODB_COUNT_DAMAGED, for readers who will not see the warnings. */
	const struct image_search *search;
	/* Made on need, and then added to the search's kept directories, which @kept_dirs is. */
	struct op_scratch *scratch;
	struct op_strings *kept_dirs;
};

/* Writes a live segment to the empty file @fd. */
OP_MUST_USE bool pp_convert_old_session(const struct pp_old_session *from, int fd,
					struct op_error *err);

/*
 * Sets the shift of each user binary that needs one. A binary for which that cannot be told becomes
 * an ODB_IMAGE_UNKNOWN, with a warning. Fails only for want of memory.
 */
OP_MUST_USE bool pp_settle_old_keys(const struct pp_old_session *from,
				    struct oprofile_session *session, struct image_finder *finder,
				    struct op_error *err);
