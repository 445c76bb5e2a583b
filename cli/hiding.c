// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/hiding.h"

#include <stddef.h>

#include "libutil/text.h"

enum {
	HIDE = 0x2000,
	ONLY,
	HIDE_IMAGE,
	ONLY_IMAGE,
	DEPTH,
};

struct poptOption cli_hiding_options[] = {
	{ "hide", 0, POPT_ARG_STRING, NULL, HIDE, "these functions, such as 'std::*,xmalloc'",
	  "GLOBS" },
	{ "only", 0, POPT_ARG_STRING, NULL, ONLY, "all functions but these", "GLOBS" },
	{ "hide-image", 0, POPT_ARG_STRING, NULL, HIDE_IMAGE, "the functions of these binaries",
	  "GLOBS" },
	{ "only-image", 0, POPT_ARG_STRING, NULL, ONLY_IMAGE, "those of all other binaries",
	  "GLOBS" },
	{ "depth", 0, POPT_ARG_STRING, NULL, DEPTH, "what is more than N calls deep", "N" },
	POPT_TABLEEND
};

bool cli_is_hiding_option(int code)
{
	return code >= HIDE && code <= DEPTH;
}

bool cli_take_hiding_option(struct pp_hiding *hiding, int code, const char *value,
			    struct op_error *err)
{
	struct op_strings *const lists[] = { &hiding->functions, &hiding->only_functions,
					     &hiding->images, &hiding->only_images };
	size_t count;

	if (code == DEPTH)
		return op_parse_number("--depth", value, 1, INT32_MAX, &hiding->depth, err);
	count = lists[code - HIDE]->count;
	if (!op_strings_split_names(lists[code - HIDE], value))
		return op_fail_memory(err);
	return lists[code - HIDE]->count > count ||
	       op_fail(err, OP_ERR_INVALID, "--%s needs a name, or a pattern such as 'lib*'",
		       cli_hiding_options[code - HIDE].longName);
}
