// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libdb/oprofile_path.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "libutil/text.h"

/* Ends @text before the last @separator, and returns what followed that; "" if there is none. */
static const char *cut_last(char *text, char separator)
{
	char *at = strrchr(text, separator);

	if (!at)
		return "";
	*at = '\0';
	return at + 1;
}

/* A directory of the user's may have the name of a @marker, so a place must follow it. */
static char *cut_at_marker(char *text, const char *marker)
{
	const size_t len = strlen(marker);

	for (char *at = text; (at = strstr(at, marker)); at++) {
		if (op_after_prefix(at + len, OPROFILE_ROOT_DIR "/") ||
		    op_after_prefix(at + len, OPROFILE_KERNEL_DIR "/") ||
		    op_after_prefix(at + len, "{anon:")) {
			*at = '\0';
			return at + len;
		}
	}
	return NULL;
}

static bool parse_number(const char *text, int base, uint64_t max, uint64_t *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, base);
	return isdigit((unsigned char)*text) && !*end && !errno && *ret <= max;
}

static bool parse_anonymous(char *text, struct oprofile_place *ret)
{
	uint64_t tgid;
	char *range = strstr(text, "}/");

	if (!range)
		return false;
	*range = '\0';
	range += 2;
	ret->home = OPROFILE_HOME_ANONYMOUS;
	ret->name = text;
	if (!parse_number(cut_last(range, '.'), 16, UINT64_MAX, &ret->end) ||
	    !parse_number(cut_last(range, '.'), 16, UINT64_MAX, &ret->start) ||
	    !parse_number(range, 10, UINT32_MAX, &tgid))
		return false;
	ret->tgid = (uint32_t)tgid;
	return true;
}

static bool parse_place(char *text, struct oprofile_place *ret)
{
	if (op_after_prefix(text, "{anon:"))
		return parse_anonymous(text + strlen("{anon:"), ret);
	if (op_after_prefix(text, OPROFILE_ROOT_DIR "/"))
		ret->home = OPROFILE_HOME_ROOT;
	else if (op_after_prefix(text, OPROFILE_KERNEL_DIR "/"))
		ret->home = OPROFILE_HOME_KERNEL;
	ret->name = strchr(text, '/');
	return ret->home != OPROFILE_HOME_NONE;
}

static bool parse_label(const char *text, enum odb_label label, uint32_t *labels, uint32_t *ret)
{
	uint64_t value;

	if (!strcmp(text, "all"))
		return true;
	if (!parse_number(text, 10, UINT32_MAX, &value))
		return false;
	*labels |= label;
	*ret = (uint32_t)value;
	return true;
}

static bool parse_leaf(char *leaf, struct oprofile_path *ret)
{
	struct odb_context *context = &ret->context;

	ret->event = leaf;
	return parse_label(cut_last(leaf, '.'), ODB_LABEL_CPU, &context->labels, &context->cpu) &&
	       parse_label(cut_last(leaf, '.'), ODB_LABEL_TID, &context->labels, &context->tid) &&
	       parse_label(cut_last(leaf, '.'), ODB_LABEL_TGID, &context->labels, &context->tgid) &&
	       parse_number(cut_last(leaf, '.'), 10, UINT64_MAX, &ret->unit_mask) &&
	       parse_number(cut_last(leaf, '.'), 10, UINT32_MAX, &ret->count) && *leaf;
}

bool oprofile_path_parse(char *path, struct oprofile_path *ret)
{
	char *slash = strrchr(path, '/'), *code, *callee;

	*ret = (struct oprofile_path){ 0 };
	if (!slash)
		return false;
	*slash = '\0';
	code = cut_at_marker(path, "/{dep}/");
	callee = code ? cut_at_marker(code, "/{cg}/") : NULL;
	return code && parse_leaf(slash + 1, ret) && parse_place(path, &ret->application) &&
	       parse_place(code, &ret->code) && (!callee || parse_place(callee, &ret->callee));
}
