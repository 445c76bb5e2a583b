// SPDX-License-Identifier: GPL-2.0-or-later
/* Prints single calls. The caller looks for errors on @out. */
#pragma once

#include <stdio.h>

#include "libpp/calls.h"

/* A line for each call, indented under its caller. */
OP_MUST_USE bool pp_write_call_listing(struct pp_calls *calls, FILE *out, struct op_error *err);

/* The @count longest calls of the @functions, which are globs, or of any; and what each called. */
OP_MUST_USE bool pp_write_slowest_calls(struct pp_calls *calls, const struct op_strings *functions,
					size_t count, FILE *out, struct op_error *err);

/* Chrome's trace event format, which Perfetto opens. */
OP_MUST_USE bool pp_write_chrome_trace(struct pp_calls *calls, FILE *out, struct op_error *err);

/* "e FUNCTION SITE TIME" and "x ...". Functions outside the program always go by name. */
OP_MUST_USE bool pp_write_call_records(struct pp_calls *calls, bool by_name, FILE *out,
				       struct op_error *err);
