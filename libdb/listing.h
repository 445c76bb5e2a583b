// SPDX-License-Identifier: LGPL-2.1-or-later
/* The segment files of a session as they were at one moment, while a daemon merges and removes. */
#pragma once

#include "libdb/epoch.h"
#include "libdb/segment.h"
#include "libutil/strings.h"

struct odb_listed {
	const char *name;
	struct odb_epochs epochs; /* The series is 0 unless the name is an epoch's. */
	struct odb_span bounds;	  /* All that the names tell: its own span lies within. */
	/* The merged file that holds its samples too, so that it must not be read; or NULL. */
	const struct odb_listed *replacement;
};

struct odb_listing {
	struct odb_listed *files; /* Oldest first. */
	size_t count;
	struct op_strings names;
};

/* Fills the zeroed @listing, which must be released whatever the result. */
OP_MUST_USE bool odb_listing_read(struct odb_listing *listing, int dir, const char *path,
				  struct op_error *err);
void odb_listing_release(struct odb_listing *listing); /* Suits OP_SCOPED. */

bool odb_is_segment_name(const char *name);

/* Keeps a file readable after it has been removed. A sealed one takes no descriptor. */
struct odb_pin {
	bool is_open;
	int fd;
	void *bytes;
	size_t len;
};

/* False with errno set; after ENOENT, list the session again. */
OP_MUST_USE bool odb_pin_open(struct odb_pin *pin, int dir, const char *path);
/* As odb_segment_read(). */
OP_MUST_USE bool odb_pin_read(const struct odb_pin *pin, unsigned flags, struct odb_segment **ret,
			      struct op_error *err);
void odb_pin_close(struct odb_pin *pin); /* Accepts a zeroed one. */
