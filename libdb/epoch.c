// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/epoch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libutil/compiler.h"

void odb_epoch_format(const struct odb_origin *origin, char name[static ODB_SEGMENT_NAME_BYTES])
{
	const struct odb_epochs *epochs = &origin->epochs;

	snprintf(name, ODB_SEGMENT_NAME_BYTES,
		 "%019" PRIu64 "-%016" PRIx64 "-%" PRIu32 "-%" PRIu32 ODB_SEGMENT_SUFFIX,
		 origin->start_real_ns - (epochs->last - epochs->first), epochs->series,
		 epochs->first, epochs->last);
}

/* Reads a number of @min_digits to @max_digits, and the @separator after it. */
static bool take_part(const char **at, int base, size_t min_digits, size_t max_digits,
		      char separator, uint64_t *ret)
{
	size_t len = strspn(*at, base == 16 ? "0123456789abcdef" : "0123456789");

	if (len < min_digits || len > max_digits || (*at)[len] != separator)
		return false;
	*ret = strtoull(*at, NULL, base);
	*at += len + 1;
	return true;
}

bool odb_epoch_parse(const char *name, struct odb_epoch_name *ret)
{
	uint64_t start, series, first, last;

	if (!take_part(&name, 10, 19, 19, '-', &start) ||
	    !take_part(&name, 16, 16, 16, '-', &series) ||
	    !take_part(&name, 10, 1, 10, '-', &first) || !take_part(&name, 10, 1, 10, '.', &last) ||
	    strcmp(name - 1, ODB_SEGMENT_SUFFIX) != 0 || !series || !first || first > last ||
	    last > UINT32_MAX)
		return false;
	*ret = (struct odb_epoch_name){ start + (last - first), { series, first, last } };
	return true;
}

int odb_epochs_compare(const struct odb_epochs *a, const struct odb_epochs *b)
{
	return OP_COMPARE(a->series, b->series)	   ?:
		       OP_COMPARE(a->first, b->first) ?:
						      OP_COMPARE(b->last, a->last);
}
