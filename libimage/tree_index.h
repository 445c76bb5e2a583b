// SPDX-License-Identifier: LGPL-2.1-or-later
/* The files under some directories, by base name. A zeroed index is empty. */
#pragma once

#include <limits.h>

#include "libutil/arena.h"
#include "libutil/error.h"
#include "libutil/map.h"

struct tree_index {
	struct op_map paths;
	struct op_arena arena;
};

struct tree_search {
	struct op_map_probe probe;
	char key[NAME_MAX + 1];
};

void tree_index_release(struct tree_index *index);

/* Follows no link to a directory below @dir, and passes over those that cannot be read. */
OP_MUST_USE bool tree_index_add(struct tree_index *index, const char *dir, struct op_error *err);

/* The spellings and compressed forms of a kernel module's name are all one name. */
void tree_index_search(const struct tree_index *index, const char *name,
		       struct tree_search *search);
const char *tree_index_next(struct tree_search *search); /* An absolute path, or NULL. */
