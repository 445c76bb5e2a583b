// SPDX-License-Identifier: GPL-2.0-or-later
/* Brings the JIT objects of the session "current" up to date, as the collector would. */
#pragma once

#include <stdint.h>

#include "libutil/error.h"

struct opjitconv_session {
	const char *path;
	/* Only segments that overlap this, and files that were not written after it, count. */
	uint64_t start_s, end_s;
	bool deletes;
	const struct op_notices *notices;
};

OP_MUST_USE bool opjitconv_session_run(const struct opjitconv_session *session,
				       struct op_error *err);
