// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the code that other processes run, and has the broker open it. */
#pragma once

#include "broker/broker.h"
#include "daemon/record.h"
#include "libutil/binary.h"

struct reached {
	struct broker_file file;
	uint64_t room_bytes; /* Set it first: the most memory that a copy may take. */
	bool is_copy;	     /* The file system is not to be waited for. */
};

/*
 * Opens the very file behind @mapping, as it was at @seen_real_ns, and fills @ret. Returns -1 if it
 * is gone, has been overwritten since, or may not be read: never another file at the same path.
 * errno is then ENOENT, or else EMFILE, ETIME, EFBIG for want of room, or ENOEXEC if it is not ELF.
 * File times are coarse: once the process is gone, a change up to @doubt_ns before that time counts
 * as one after it.
 */
int reach_mapped_file(const struct mapping_report *mapping, uint64_t seen_real_ns,
		      uint64_t doubt_ns, struct reached *ret);

/*
 * Opens the file that the debug link in @fd names, as the process sees it, and gives the link's
 * @crc. @st and @id are @fd's. Returns -1 if there is none, or it is in our own /usr/lib/debug;
 * errno is ETIME if the search was abandoned.
 */
int reach_debug_file(const struct mapping_report *mapping, int fd, const struct stat *st,
		     const struct op_id *id, uint32_t *crc, struct reached *ret);

/* Returns a memfd with a copy of the vDSO behind @mapping, or -1. */
int reach_vdso(const struct mapping_report *mapping);
