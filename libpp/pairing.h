// SPDX-License-Identifier: GPL-2.0-or-later
/* Which row of a differential's old side is which of its new one. */
#pragma once

#include "libpp/views.h"

/* Sets the @twin of rows in @listing and in its old one. False for want of memory. */
OP_MUST_USE bool pp_pair_rows(struct pp_listing *listing);

/* Mixes the identity of @image's build into @hash. */
uint64_t pp_hash_build(uint64_t hash, const struct pp_image *image);
