// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The places where files are looked for. Every name that comes from a session or a binary is
 * resolved here, so that this is the one place that keeps them inside an archive. Thread-safe.
 */
#pragma once

#include "libimage/debug_link.h"
#include "libimage/image.h"
#include "libimage/keep.h"
#include "libimage/server.h"

/* In an archive's kept directory: a split unit under its own ID, and a package. */
#define FINDER_KEPT_DWO ".dwo"
#define FINDER_KEPT_DWP ".dwp"

const struct op_notices *finder_notices(const struct image_finder *finder);
struct server *finder_server(struct image_finder *finder); /* NULL if there is none to ask. */

/* Each of these adds the paths of existing files to @found, with links resolved, and each once. */

/* The path that @format gives: in the archive and under the root, or as it is if neither is set. */
void finder_find(struct image_finder *finder, struct op_strings *found, const char *format, ...)
	OP_PRINTF(3, 4);
/* The same for a file that will be checked by its ID; the host's serves beside a root's. */
void finder_find_checked(struct image_finder *finder, struct op_strings *found, const char *format,
			 ...) OP_PRINTF(3, 4);
/* The relative path that @format gives, from the directory of @file, which was found here. */
void finder_find_beside(struct image_finder *finder, struct op_strings *found, const char *file,
			const char *format, ...) OP_PRINTF(4, 5);
void finder_find_by_build_id(struct image_finder *finder, struct op_strings *found,
			     const struct op_id *id, const char *suffix);
void finder_find_kept(struct image_finder *finder, struct op_strings *found, const struct op_id *id,
		      const char *suffix);
/* By base name, in the search trees. "a_b.ko" also finds "a-b.ko", "a,b.ko" and "a_b.ko.xz". */
void finder_find_in_trees(struct image_finder *finder, struct op_strings *found, const char *name);
