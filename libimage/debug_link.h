// SPDX-License-Identifier: LGPL-2.1-or-later
/* The link from a stripped binary to its debug file. Files are read, never mapped. */
#pragma once

#include <limits.h>

#include "libutil/cursor.h"

#define IMAGE_DEBUG_DIR "/usr/lib/debug"

struct debug_link {
	char name[NAME_MAX + 1]; /* Without any directory. */
	uint32_t crc;
};

/* From the contents of a .gnu_debuglink section, or from a binary. False if there is none. */
bool debug_link_parse(struct op_cursor section, struct debug_link *ret);
bool debug_link_read(int fd, struct debug_link *ret);

/* Checks a debug file where there is no build ID to go by. That goes first: dwz changes the CRC. */
bool debug_link_has_crc(int fd, uint32_t expected);
