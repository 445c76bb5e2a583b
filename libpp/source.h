// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From a specification to segments, and to the places where their binaries are. Nothing else in
 * libpp knows where samples come from. A source is for one thread at a time.
 */
#pragma once

#include "libdb/segment.h"
#include "libimage/image.h"
#include "libpp/spec.h"

struct pp_source;

/* The session directory of a specification that names none. */
const char *pp_default_session_dir(void);

/*
 * Borrows @spec and @notices until closed. Fails with OP_ERR_NOT_FOUND if a session does not exist,
 * and OP_ERR_PERMISSION if it may not be read; both say what to do.
 */
OP_MUST_USE bool pp_source_open(const struct pp_spec *spec, const struct op_notices *notices,
				struct pp_source **ret, struct op_error *err);
void pp_source_close(struct pp_source *source); /* Accepts NULL. */

/* Segments are numbered from 0, and within a session from the oldest. */
size_t pp_source_count(const struct pp_source *source);
/*
 * Reads one, with odb_read_flags, for the caller to destroy; NULL if it has been removed since.
 * OP_ERR_CORRUPT and OP_ERR_VERSION concern this segment alone.
 */
OP_MUST_USE bool pp_source_read(struct pp_source *source, size_t index, unsigned flags,
				struct odb_segment **ret, struct op_error *err);

/* These last until the source is closed. A name is for messages. */
const char *pp_source_segment_name(const struct pp_source *source, size_t index);
const char *pp_source_name(const struct pp_source *source);
const struct image_search *pp_source_search(const struct pp_source *source);
