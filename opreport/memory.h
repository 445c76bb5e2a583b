// SPDX-License-Identifier: GPL-2.0-or-later
/* opreport's options for what opmem has recorded. */
#pragma once

#include "opreport/options.h"

/* Their codes are this and above. */
#define FIRST_MEMORY_CODE 0x400

extern struct poptOption memory_options[];

OP_MUST_USE bool memory_take_option(struct pp_memory_view *view, int code, const char *value,
				    struct op_error *err);

bool memory_is_asked(const struct pp_memory_view *view);

/* What the general options say. */
struct memory_choices {
	const char *sort; /* Or NULL. */
	bool has_format, has_other_view, has_threshold, no_inline;
};

/* Call it last. If a view of memory was asked for, it sets the format and what is loaded. */
OP_MUST_USE bool memory_choose(struct options *options, const struct memory_choices *choices,
			       struct op_error *err);
