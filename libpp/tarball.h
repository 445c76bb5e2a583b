// SPDX-License-Identifier: GPL-2.0-or-later
/* Archives in one file. libarchive is loaded on first use: it would slow every command's start. */
#pragma once

#include <stdint.h>

#include "libutil/error.h"

#define PP_TARBALL_SUFFIX ".tar.zst"
#define PP_TARBALL_MAX_ENTRIES 500000
#define PP_TARBALL_MAX_BYTES (32 * OP_GIB)

/*
 * Unpacks the tar file @path, compressed or not, into the empty private directory @dir. Nothing is
 * written or followed outside it: a name with ".." is an error, and devices and FIFOs are left out
 * with a warning. Fails with OP_ERR_UNSUPPORTED if libarchive is missing.
 */
OP_MUST_USE bool pp_tarball_unpack(const char *path, const char *dir,
				   const struct op_notices *notices, struct op_error *err);

/* Writes the regular files under @dir to @fd, in order of name and compressed with zstd. */
OP_MUST_USE bool pp_tarball_pack(const char *dir, int fd, struct op_error *err);

/* Fails as those would without libarchive. */
OP_MUST_USE bool pp_tarball_check(struct op_error *err);
