// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes JIT code look like compiled code to the rest of libpp, and to a fleet. */
#pragma once

#include "libpp/loader.h"

/* For printf: the name that the JIT code of a stored anonymous image goes by. */
#define PP_JIT_NAME(image) "%s [jit]", *(image)->program ? (image)->program : "anon"

/*
 * Turns each anonymous image that has a kept object into a file image such as "java [jit]", and its
 * addresses and times into offsets in that. Two nodes or rows may then be equal, if @changed is
 * set.
 */
OP_MUST_USE bool pp_jit_resolve(struct image_finder *finder, struct odb_segment *segment,
				bool *changed, struct op_error *err);

/* Makes one image of those that have one name, and one function of a method's compilations. */
OP_MUST_USE bool pp_jit_pool(struct pp_profile *profile);

/* Says which flag a runtime needs, where JIT code lacks names or callers. */
void pp_jit_advise(const struct pp_profile *profile);
