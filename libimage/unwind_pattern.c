// SPDX-License-Identifier: LGPL-2.1-or-later
/* Recognizes short runs of machine code. */
#include <assert.h>

#include "libimage/unwind_arch.h"

static unsigned hex_digit(char digit)
{
	return (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
}

static bool fits(const char *pattern, const struct unwind_code *code)
{
	/* Each byte takes two digits and a space. */
	size_t at = UNWIND_CODE_REACH - strcspn(pattern, "|") / 3;

	for (; *pattern; pattern++) {
		if (*pattern == ' ' || *pattern == '|')
			continue;
		assert(at < sizeof(code->bytes));
		if (*pattern != '?' &&
		    code->bytes[at] != (hex_digit(pattern[0]) << 4 | hex_digit(pattern[1])))
			return false;
		pattern++;
		at++;
	}
	return true;
}

const struct unwind_pattern *unwind_pattern_find(const struct unwind_pattern *patterns,
						 const struct unwind_code *code)
{
	for (; patterns && patterns->code; patterns++)
		if (fits(patterns->code, code))
			return patterns;
	return NULL;
}
