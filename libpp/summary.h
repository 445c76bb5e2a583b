// SPDX-License-Identifier: GPL-2.0-or-later
/* Private to libpp: the image summary through a pipe, whose layout is unlike any other. */
#pragma once

#include "libpp/render.h"

OP_MUST_USE bool pp_write_classic_summary(const struct pp_report *report, FILE *out);
