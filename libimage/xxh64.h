// SPDX-License-Identifier: LGPL-2.1-or-later
/* XXH64 with seed 0, as published by the xxHash project. It is stored, so it never changes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "libutil/compiler.h"

uint64_t xxh64_bytes(const void *bytes, size_t len);
/* Hashes the first @len bytes of a file. False with errno set. */
OP_MUST_USE bool xxh64_file(int fd, uint64_t len, uint64_t *ret);
