// SPDX-License-Identifier: GPL-2.0-or-later
/* The options that hide frames, which reports share with the tracer. */
#pragma once

#include <popt.h>

#include "libpp/hiding.h"
#include "libutil/error.h"

/* For POPT_ARG_INCLUDE_TABLE: --hide, --only, --hide-image, --only-image and --depth. */
extern struct poptOption cli_hiding_options[];

bool cli_is_hiding_option(int code);
OP_MUST_USE bool cli_take_hiding_option(struct pp_hiding *hiding, int code, const char *value,
					struct op_error *err);
