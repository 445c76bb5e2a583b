// SPDX-License-Identifier: GPL-2.0-or-later
/* Who may read the daemon's session directory: root, and the members of --group. */
#pragma once

#include <sys/types.h>

#include "libutil/error.h"

#define ACCESS_NO_GROUP ((gid_t)-1)

/* Takes a name or a number. NULL gives ACCESS_NO_GROUP. */
OP_MUST_USE bool access_find_group(const char *name, gid_t *ret, struct op_error *err);

/*
 * Lets @group, and no other, use the socket and read the settings and samples in the session
 * directory @dir, and what is made there under access_umask(). Only root's own files change. No
 * link is followed, except to "samples" and "images" as approach_open() does. False with errno set.
 */
OP_MUST_USE bool access_grant(int dir, gid_t group);

static inline mode_t access_umask(gid_t group)
{
	return group == ACCESS_NO_GROUP ? 077 : 027;
}
