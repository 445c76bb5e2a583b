// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The names of epochs' files, which repeat what their origins say, so that a reader can choose
 * among thousands without opening them. Needs only libc.
 *
 * Within a series, an epoch ends before the next one starts. Any two files of a series hold either
 * different epochs, or one holds all of the other's and replaces it.
 */
#pragma once

#include "libdb/model.h"

#define ODB_SEGMENT_SUFFIX ".odb"
#define ODB_SEGMENT_NAME_BYTES 72

struct odb_epoch_name {
	uint64_t start_real_ns;
	struct odb_epochs epochs;
};

/* For an @origin that has a series. Names sort by time, a merged file's before its parts'. */
void odb_epoch_format(const struct odb_origin *origin, char name[static ODB_SEGMENT_NAME_BYTES]);
/* False if @name is not an epoch's. */
bool odb_epoch_parse(const char *name, struct odb_epoch_name *ret);

static inline bool odb_epochs_contain(const struct odb_epochs *outer,
				      const struct odb_epochs *inner)
{
	return outer->series == inner->series && outer->first <= inner->first &&
	       inner->last <= outer->last;
}

/* Whether @next starts with the epoch after the last of @epochs. */
static inline bool odb_epochs_precede(const struct odb_epochs *epochs,
				      const struct odb_epochs *next)
{
	return epochs->series == next->series && epochs->last + 1 == next->first;
}

/* Orders by series, then by the first epoch, and then the wider first. */
int odb_epochs_compare(const struct odb_epochs *a, const struct odb_epochs *b);
