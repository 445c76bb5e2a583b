// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The session directory:
 *
 *	samples/current/, samples/NAME/		a session: one file, NAME.odb, for each segment
 *	images/					kept files, named by op_id_format()
 */
#pragma once

#include <sys/types.h>

#include "libdb/listing.h"

#define ODB_SYSTEM_DIR "/var/lib/oprofile"
#define ODB_LOCAL_DIR "oprofile_data"
#define ODB_SAMPLES_DIR "samples"
#define ODB_IMAGES_DIR "images"
#define ODB_CURRENT "current"

/* Adds the names of the segment files that make up the session @path, oldest first. */
OP_MUST_USE bool odb_session_list(int dir, const char *path, struct op_strings *names,
				  struct op_error *err);

/* Opens and reads one of them. Errors name @path. */
OP_MUST_USE bool odb_session_read(int dir, const char *path, unsigned flags,
				  struct odb_segment **ret, struct op_error *err);

/* A live segment's file, which is locked for as long as it is open. */
struct odb_live {
	struct odb_writer *writer;
	int dir;
	int fd;
	char name[ODB_SEGMENT_NAME_BYTES];
};

/* Starts a segment in the session that is open as @dir. Readers see it only once it is valid. */
OP_MUST_USE bool odb_live_create(struct odb_live *live, int dir, mode_t mode,
				 const struct odb_origin *origin, struct op_error *err);
/* Makes the file and its name survive a power loss. May run beside the writer. */
OP_MUST_USE bool odb_live_sync(const struct odb_live *live, struct op_error *err);
/*
 * Replaces the file by its sealed form, durably and in one step. Nothing may be added afterwards.
 * On failure the live file stays, as readable as before.
 */
OP_MUST_USE bool odb_live_seal(const struct odb_live *live, struct op_error *err);
void odb_live_close(struct odb_live *live); /* Accepts a zeroed one. */

/*
 * Seals the segments in @dir whose writers have died, and completes their merges. What cannot be
 * sealed stays as it is.
 */
void odb_session_recover(int dir, const struct op_notices *notices);
/* The same for one. It ends at @end_ns, if that is not 0 and its writer has recorded no end. */
void odb_session_seal(int dir, const char *name, uint64_t end_ns, const struct op_notices *notices);
/* Whether a writer has the segment @name. */
bool odb_session_is_written(int dir, const char *name);
