// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes glue code out of stacks. What a hidden function costs by itself goes to its caller. */
#pragma once

#include <stdint.h>

#include "libutil/strings.h"

/* The lists hold names or globs. A zeroed one hides nothing. */
struct pp_hiding {
	struct op_strings functions;
	struct op_strings only_functions; /* Unless it is empty, all others are hidden. */
	struct op_strings images;	  /* By path or by base name. */
	struct op_strings only_images;
	bool builtins;	/* Named functions without a file, such as an interpreter's C functions. */
	uint64_t depth; /* The most frames to leave in a stack, from its root; 0 for all. */
};

void pp_hiding_release(struct pp_hiding *hiding); /* Suits OP_SCOPED. */

/* The pp_wants that applying it takes; 0 if it hides nothing. */
unsigned pp_hiding_wants(const struct pp_hiding *hiding);

/*
 * Whether @globs has a function: by its @name in the binary, or as @shown with or without "(...)".
 */
bool pp_globs_have_function(const struct op_strings *globs, const char *name, const char *shown);
/* Whether the lists hide it. */
bool pp_hiding_hides(const struct pp_hiding *hiding, const char *image_path, const char *name,
		     const char *shown);
