// SPDX-License-Identifier: GPL-2.0-or-later
/* Reaches into other processes for the code that they run. With counters, this is what needs root.
 */
#pragma once

#include <sys/stat.h>

#include "daemon/record.h"
#include "libutil/binary.h"

/*
 * Opens the very file behind @mapping, as it was at @seen_real_ns, and fills @st. Returns -1 if it
 * is gone, has been overwritten since, or may not be read: never another file at the same path.
 * errno is then ENOENT, or EMFILE if we are out of descriptors. File times are coarse: once the
 * process is gone, a change up to @doubt_ns before that time counts as one after it.
 */
int reach_mapped_file(const struct mapping_report *mapping, uint64_t seen_real_ns,
		      uint64_t doubt_ns, struct stat *st);

/*
 * Opens the file that the debug link in @fd names, as the process sees it, and gives the link's
 * @crc. @st and @id are @fd's. Returns -1 if there is none, or it is in our own /usr/lib/debug.
 */
int reach_debug_file(const struct mapping_report *mapping, int fd, const struct stat *st,
		     const struct op_id *id, uint32_t *crc);

/* Returns a memfd with a copy of the vDSO behind @mapping, or -1. */
int reach_vdso(const struct mapping_report *mapping);
