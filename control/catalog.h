// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What housekeeping needs to know of each segment, so that it reads a sealed file only once. It is
 * for one thread at a time. A zeroed one is empty.
 */
#pragma once

#include <sys/stat.h>

#include "libdb/model.h"
#include "libutil/map.h"

struct segment_facts {
	uint64_t disk_bytes, file_bytes;
	bool is_damaged, is_forbidden; /* With either, nothing below is known. */
	bool is_sealed;
	struct odb_span span;
	uint64_t end_ns;   /* CLOCK_MONOTONIC. */
	uint64_t boot_key; /* op_hash_text() of the boot's ID. */

	/* Private. */
	struct timespec modified;
	bool is_wanted;

	size_t n_images;
	uint64_t image_keys[]; /* See kept_key(). */
};

struct catalog {
	struct op_map by_file;
};

void catalog_release(struct catalog *catalog); /* Suits OP_SCOPED. */

/* Valid until the catalog is swept, or asked about that file again. NULL if it cannot be read. */
const struct segment_facts *catalog_look(struct catalog *catalog, int dir, const char *name);
/* Forgets the files that have not been asked about since the last sweep. */
void catalog_sweep(struct catalog *catalog);

/* The same for an image's ID as text, and for the name of each file that is kept of it. */
uint64_t kept_key(const char *name);
