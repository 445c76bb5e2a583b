// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finds out which binary a file is. Needs only libc, maps nothing, and trusts nothing it reads. */
#pragma once

#include "libutil/binary.h"
#include "libutil/error.h"

/*
 * Fills @ret from the file that is open as @fd, with its build ID or else a hash of its contents.
 * Fails with OP_ERR_UNSUPPORTED if it is not ELF, and OP_ERR_CORRUPT if its headers are bad.
 */
OP_MUST_USE bool image_identify(int fd, struct op_binary *ret, struct op_error *err);
/* The same, but fails with OP_ERR_LIMIT rather than hash more than @max_hashed_bytes. */
OP_MUST_USE bool image_identify_within(int fd, uint64_t max_hashed_bytes, struct op_binary *ret,
				       struct op_error *err);

/* Finds the GNU build ID in a run of ELF notes, such as /sys/kernel/notes. */
OP_MUST_USE bool image_id_from_notes(const void *notes, size_t len, struct op_id *ret);
