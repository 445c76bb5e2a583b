// SPDX-License-Identifier: GPL-2.0-or-later
/* One binary's samples and arcs in the format that gprof reads. */
#pragma once

#include "libpp/profile.h"
#include "libutil/buffer.h"

/* Load the profile with these, and with all merged that can be. */
#define PP_GMON_WANTS (PP_WANT_SYMBOLS | PP_WANT_CALLERS)

/*
 * Adds the file's contents to @out. The binary is the one program with samples of its own, or else
 * the one sampled image; the error for any other number lists them. Symbols below @threshold
 * percent of the binary are left out of the histogram.
 */
OP_MUST_USE bool pp_make_gmon(struct pp_profile *profile, double threshold, struct op_buffer *out,
			      struct op_error *err);
